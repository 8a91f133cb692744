"""The rules' examples, and whether the engine starts with each."""

from pathlib import Path

from omni_config.releases.selection import select_release
from omni_config.rules.catalogue import catalogue
from tests.engine.rules.start_up import start_up, starved_stages
from tests.omni_config.rules.examples import load_cases

ABOUT_THE_ENGINE = ("keys", "flags", "no_effect", "devices", "connectors", "stages", "weight_store")

EXAMPLES = {name: case["input"] for name, case in load_cases().items()} | {
    f"{rule.name}-{kind}": getattr(rule, kind)
    for rule in catalogue().values()
    for kind in ("bad", "good")
    if rule.family in ABOUT_THE_ENGINE and "--place" not in rule.bad.text
}


def text_for(example, target):
    """A release that lacks the examples' usual diffusion pipeline gets another of one stage."""
    has_it = "wan2_2_ti2v" in select_release(target)[0].info["registry"]
    return example.text if has_it else example.text.replace("wan2_2_ti2v", "hunyuan_image3_dit")


def failure(model, flags, platform):
    """Why the deployment would not serve, if it would not."""
    try:
        starved = starved_stages(start_up(model, flags, platform))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return f"stages {starved} take no chunks" if starved else None


def failure_of(run):
    file = ["--deploy-config", Path(run.file).absolute()] if run.file else []
    return failure(run.model, [*file, *run.flags], run.platform)
