"""Fills in what `serve` was not told from the machine and the engine that is installed on it."""

import os
from collections.abc import Callable
from dataclasses import replace

from omni_config import CheckResult, check, format_findings
from omni_config.model import nvml
from omni_config.model.replicas import devices_used
from omni_launch.contracts.errors import LaunchError
from omni_launch.launch.request import ServeRequest
from omni_launch.machine.installation import Installation, detect_platform


def check_here(
    request: ServeRequest, say: Callable[[str], None], *, will_run: bool, needs_stages: bool
) -> tuple[ServeRequest, CheckResult]:
    """The request with its platform and release filled in, and its check. What is checked must be what runs."""
    # On CPU, the stages decide which variables the engine needs in order to start at all.
    request = replace(request, guess=needs_stages or (request.platform or "").lower() == "cpu")
    installation = Installation.find()
    installed = installation.version("vllm-omni") if installation else None
    release = check(target=installed, pipelines=request.pipelines).release if installed else None
    if request.plan_file is None and not request.platform:
        request = replace(request, platform=_platform(installation, say))
    if request.plan_file is None and request.target is None and release and release.version == installed:
        request = replace(request, target=installed)

    has_data = installed is None or (release is not None and release.version == installed)
    checked = request.check(say, is_certain=has_data or needs_stages)
    assert checked.release is not None
    target = checked.release.version
    if will_run and installation and installed not in (None, target):
        mismatch = f"This was checked for vllm-omni {target}, but {installed} is installed for {installation.program}"
        if has_data:
            raise LaunchError(f"{mismatch}: install {target}, or pass --target {installed}.")
        if release is None or release.version != target:  # Otherwise the check has said so.
            say(f"warning: {mismatch}; `omni-config sync` extracts the data of that release.")
    return request, checked


def check_against_own_gpus(checked: CheckResult, say: Callable[[str], None]) -> None:
    """As `--gpus` would, for a deployment that runs here. Raises `LaunchError` if the weights cannot fit."""
    if checked.inputs.platform != "cuda" or checked.inputs.gpus or not checked.plan or not checked.ok:
        return
    try:
        sizes = [gpu.total_bytes or 0 for gpu in nvml.visible_gpus(os.environ.get("CUDA_VISIBLE_DEVICES"))]
    except nvml.DriverError:
        return
    # The preflight speaks of drivers and of devices that are not there.
    if not (sizes and all(sizes) and {*devices_used(checked.replicas)} <= {*map(str, range(len(sizes)))}):
        return
    sized = checked.again(gpus=",".join(f"{size / 2**30:.2f}" for size in sizes))
    known = {(finding.rule, finding.line) for finding in checked.findings}
    if news := [it for it in sized.findings if it.severity != "note" and (it.rule, it.line) not in known]:
        say(format_findings(news).rstrip("\n"))
    if not sized.ok:
        raise LaunchError("This does not fit the GPUs here, so nothing was started; --no-preflight tries it anyway.")


def _platform(installation: Installation | None, say: Callable[[str], None]) -> str:
    if found := detect_platform(installation):
        say(f"Found the platform {found}.")
    else:
        say("Found no accelerator, so this is checked for cuda; --platform chooses another.")
    return found or "cuda"
