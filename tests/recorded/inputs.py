"""Deployments as the engine's tests and the replay of their recordings both set them up."""

import json
import re
from typing import NamedTuple

from omni_config import check, release_switches
from omni_config.cli import check as check_command
from omni_config.rules.catalogue import Example
from tests.omni_config.memory.stubs import token_weights

# Only a device, another host or loaded weights would show these.
NEEDS_MORE = {
    "does-not-fit",
    "invalid-extra",
    "invalid-device-id",
    "repeated-device",
    "unsupported-by-model",
    "unsupported-host-weights",
    "host-weights-conflict",
}
DIFFUSERS_INDEX = {"_class_name": "QwenImagePipeline", "_diffusers_version": "0.35.0"}


def start_up_can_show(errors, target):
    # A release that skips an unknown pipeline takes the stub for a diffusion model, and fails only when it loads that.
    is_skipped = "unknown-pipeline" in errors and release_switches(target)["unknown_pipeline_is_skipped"]
    return not (is_skipped or errors & NEEDS_MORE)


def stub_model(folder, model_type=None, **files):
    """A folder that the engine's detection takes for a model. `files` maps a JSON file's stem to its content."""
    folder.mkdir(parents=True, exist_ok=True)
    for stem, content in ({"config": {"model_type": model_type}} if model_type else files).items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    if model_type:
        token_weights(folder, model_type)
    return str(folder)


def model_for(folder, pipeline):
    if pipeline == "generic_diffusion":
        return stub_model(folder / "models" / "plain", model_index=DIFFUSERS_INDEX)
    return stub_model(folder / "models" / pipeline, pipeline)


class ExampleRun(NamedTuple):
    """An example of a rule. Its files are expected in the working directory."""

    file: str | None
    model: str
    pipeline: str | None
    platform: str
    flags: list

    @classmethod
    def of(cls, text, models):
        options = check_command.command.make_context("check", Example(text).arguments[1:]).params
        named = re.findall(r"pipeline:? (\w+)", text)
        model = model_for(models, named[-1] if named else "generic_diffusion")
        file = next(iter(options["names"]), None)
        return cls(file, model, options["pipeline"], options["platform"] or "cuda", list(options["serve_flags"]))

    def errors(self, target):
        given = {"model": self.model, "pipeline": self.pipeline, "platform": self.platform, "serve_flags": self.flags}
        return {it.rule for it in check(self.file, target=target, **given).findings if it.severity == "error"}
