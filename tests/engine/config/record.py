"""Writes what the installed engine makes of our own inputs, for tests/recorded to replay. `make record` runs it."""

import contextlib
import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from omni_config import compile_plan
from omni_config.rules.catalogue import Example
from tests.engine.config.oracle import BUNDLED, RefusedError, engine_config
from tests.engine.rules.verdicts import EXAMPLES, failure_of, text_for
from tests.generated_inputs import generate
from tests.omni_config.rules.examples import write_files
from tests.recorded.inputs import ExampleRun, model_for

RECORDINGS = Path(__file__).parents[2] / "recorded"
SEEDS = range(60)


def merges(target, folder):
    for case in (generate(seed, target) for seed in SEEDS):
        case.write(folder)
        inputs = {"pipeline": case.pipeline, "platform": case.platform, "files": case.files, "flags": case.flags}
        model = model_for(folder, case.pipeline)
        try:
            config = engine_config(model, case.flags, case.platform)
        except RefusedError:
            yield {"name": case.name, **inputs, "engine": None}
        else:
            plan = compile_plan(model=model, serve_flags=case.flags, platform=case.platform, target=target)
            listed = {key for stage in plan.stages for key in stage.engine_args}
            yield {"name": case.name, **inputs, "engine": _stored(config, listed)}


def _stored(config, listed):
    """Of the engine's arguments, only those that a plan has: the others are hundreds of defaults."""
    stages = [
        stage | {"engine_args": {key: value for key, value in stage["engine_args"].items() if key in listed}}
        for stage in config["stages"]
    ]
    return config | {"stages": stages, "links": [[*ends, connector] for ends, connector in config["links"].items()]}


def examples(target, folder):
    for name, example in EXAMPLES.items():
        text, own = text_for(example, target), folder / "examples" / name
        own.mkdir(parents=True)
        write_files(own, Example(text).files)
        with contextlib.chdir(own):
            yield {"name": name, "text": text, "fails": failure_of(ExampleRun.of(text, folder)) is not None}


def main():
    target = version("vllm-omni")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        folder = Path(shutil.copytree(BUNDLED, scratch, dirs_exist_ok=True))
        for record in (merges, examples):
            lines = [json.dumps(case, default=lambda choice: choice.value) for case in record(target, folder)]
            (RECORDINGS / f"{record.__name__}-{target}.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
