"""The `run:` steps of a GitHub workflow."""

import re
from dataclasses import replace

from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Filesystem
from omni_config.project.readers.images import Image
from omni_config.project.readers.manifests import ManifestEntry
from omni_config.project.readers.shell import after_script, read_script
from omni_config.project.words import Text, Variables

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
_POSIX_SHELL = re.compile(r"(\S*/)?(ba)?sh\b")


def read_workflow(workflow: ManifestEntry, host: Filesystem) -> list[Command]:
    return [command for job in workflow["jobs"].mapping.values() for command in _read_job(job, workflow, host)]


def _read_job(job: ManifestEntry, workflow: ManifestEntry, host: Filesystem) -> list[Command]:
    # Steps start in the checkout, to which any action may have added files.
    around = Surroundings(replace(host, folders=(host.tree.root,), may_have_grown=True))
    if image := job["container"]["image"].text or job["container"].text:
        inside = Image.named(image.with_holes(_EXPRESSION), host).surroundings
        around = replace(
            around, pin=inside.pin, vllm=inside.vllm, platform=inside.platform, has_own_engine=inside.pin is not None
        )
    if any(step["with"]["path"] or step["with"]["repository"] or step["with"]["ref"] for step in _checkouts(job)):
        around = replace(around, files=around.files.container())
    shared, commands = _variables(workflow) | _variables(job), []
    for step in job["steps"].items:
        script = step["run"].text.with_holes(_EXPRESSION)
        if script and _runs_in_a_posix_shell(step, job, workflow):
            here = replace(around, environment=shared | _variables(step))
            if folder := _setting("working-directory", step, job, workflow):
                here = replace(here, files=here.files.entering(folder.with_holes(_EXPRESSION)))
            commands += read_script(script, here).commands
            after = after_script(script, here)
            around = replace(
                around,
                pin=after.pin,
                vllm=after.vllm,
                has_a_clone=after.has_a_clone,
                files=replace(around.files, mounts=after.files.mounts),
            )
        if "GITHUB_ENV" in script.value:
            for name in re.findall(r"\b([A-Za-z_]\w*)(?:=|<<)", script.value):
                shared[name] = script.as_unknown(f"${name}")
    return commands


def _checkouts(job: ManifestEntry) -> list[ManifestEntry]:
    return [step for step in job["steps"].items if step["uses"].plain.startswith("actions/checkout")]


def _variables(holder: ManifestEntry) -> Variables:
    return {name: value.text.with_holes(_EXPRESSION) for name, value in holder["env"].mapping.items()}


def _setting(name: str, step: ManifestEntry, job: ManifestEntry, workflow: ManifestEntry) -> Text:
    return (step[name] or job["defaults"]["run"][name] or workflow["defaults"]["run"][name]).text


def _runs_in_a_posix_shell(step: ManifestEntry, job: ManifestEntry, workflow: ManifestEntry) -> bool:
    if shell := _setting("shell", step, job, workflow):
        return bool(_POSIX_SHELL.match(shell.value))
    return "windows" not in job["runs-on"].written.value.lower()
