"""Advice from what the releases have: their packages, models, flags and keys."""

import re

from omni_config.checkpoint.model_files import well_known
from omni_config.diagnosis.advice.case import Advice, Case
from omni_config.releases.history import has_the_model
from omni_config.releases.release import Release
from omni_config.releases.renames import RENAMED_STAGE_KEYS
from omni_config.releases.selection import all_releases, sorts_before
from omni_config.text.wording import closest

# Where a module has another name than the package that brings it.
_PACKAGES = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
    "stepaudio2": "stepaudio2-minicpmo",
    "whisper": "openai-whisper",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}
_SUCCESSORS = {
    "--stage-configs-path": "convert the file with `omni-config migrate`, and pass it with `--deploy-config`"
}


def missing_package(case: Case) -> str | None:
    module = case.fields.get("module")
    return module and _PACKAGES.get(module, module.replace("_", "-").lower())


def package(case: Case) -> Advice:
    name, release = missing_package(case), _release_of(case)
    if name == "vllm":
        return Advice("`pip install vllm`, with the minor version of `vllm-omni`, which does not install it")
    help = f"`pip install {name}` in the engine's environment or image"
    tables = {it.version: table for it in all_releases().values() if (table := it.optional_table("packages"))}
    own = tables.get(release.version) if release else None
    if release is None or own is None:
        return Advice(help)
    if name in own["required"]:
        return Advice(f"{help}; vllm-omni {release.version} requires it, so `pip check` may show more")
    if extra := next((extra for extra, names in own["extras"].items() if name in names and extra != "dev"), None):
        return Advice(f"{help}, or install the extra `vllm-omni[{extra}]`")
    if later := [it.version for it in _after(case) if it.version in tables and name in tables[it.version]["required"]]:
        return Advice(f"{help}, or upgrade to {later[0]}, which requires it")
    return Advice(f"{help}; vllm-omni does not require it, so the official image lacks it too")


def versions(case: Case) -> Advice:
    omni, vllm = case.start.omni_version, case.start.vllm_version
    if not (omni and vllm):
        return Advice()
    minor = ".".join(omni.split(".")[:2])
    return Advice(f"`pip install 'vllm=={minor}.*'`, or the vllm-omni that matches {vllm}", f": {vllm} and {omni}")


def newer_model(case: Case) -> Advice:
    """The model is known by its hub id, by the type or class in the error, or by the name of its folder."""
    names = re.findall(r"model type `(\w+)`|Model class (\w+)|architectures \['(\w+)'", case.text)
    names = [name for found in names for name in found if name]
    if case.model:
        names += [*(well_known(case.model) or {}).values(), _squeezed(case.model.rstrip("/").rpartition("/")[2])]
    for name in names:
        own = _release_of(case)
        if own and _has(own, name):
            return Advice(f"{own.version} supports {name}, so check that the folder has the model's own config files")
        if release := next((release for release in _after(case) if _has(release, name)), None):
            return Advice(
                f"upgrade to {release.version} or newer, the first release with {name}; editing the config is no cure"
            )
    return Advice()


def flag(case: Case) -> Advice:
    name = case.fields["flag"].partition("=")[0]
    if not name.startswith("-"):
        return Advice("quote a value that has spaces in it, and check the backslashes at the ends of the lines")
    spelling = name[:2] + name[2:].replace("_", "-")
    flags = {
        it.version: {name for flag in it.flags.values() for name in flag["names"]} for it in all_releases().values()
    }
    having = [version for version, names in flags.items() if spelling in names]
    if not having:
        meant = closest(spelling, set().union(*flags.values()))
        return Advice(
            f"did you mean `{meant}`?" if meant else "remove it; a stage's setting goes in `--stage-overrides`"
        )
    if having[-1] != list(flags)[-1]:
        return Advice(f"the last release with it is {having[-1]}; {_SUCCESSORS.get(spelling, 'remove it')}")
    if having[0] != next(iter(flags)):
        return Advice(f"it was added in {having[0]}, so upgrade or remove it; vLLM-Omni's own flags also need `--omni`")
    return Advice("vLLM-Omni's own flags need `--omni`, and vllm-omni installed")


def renamed(case: Case) -> Advice:
    names = re.findall(r"\w+", case.fields["names"])
    changes = [f"rename `{name}` to `{RENAMED_STAGE_KEYS[name]}`" for name in names if name in RENAMED_STAGE_KEYS]
    return Advice(", and ".join(changes) or None, settings=[(case.stage, name) for name in names[:3]])


def _release_of(case: Case) -> Release | None:
    return all_releases().get(case.release or "")


def _after(case: Case) -> list[Release]:
    """All of them, where the release that ran is not known."""
    return [it for it in all_releases().values() if not case.release or sorts_before(case.release, it.version)]


def _has(release: Release, name: str) -> bool:
    models = release.table("models")
    names = [*map(_squeezed, release.info["registry"]), *models["diffusion_classes"], *models.get("architectures", ())]
    return name in names or bool(has_the_model(release, name))


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
