"""Plants a marker in each spelling of a credential, and looks for it in what every command prints."""

import json
import re

import pytest
import yaml
from click.testing import CliRunner

from omni_launch.cli import main as launch
from tests.credential_spellings import HARMLESS, MARKER, NAMES, UNMARKED, VALUES
from tests.omni_config.rules.examples import invoke, write_files

MODEL = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
CHECKS = [["check", "--format", form] for form in ("text", "json", "github", "sarif")]
CHECKS += [["check", "--fix", "--unsafe-fixes", "--diff"]]
READERS = [*CHECKS, *(["render", "--format", form] for form in ("text", "json", "yaml"))]
READERS += [["explain", key] for key in ("env", "extra", "stage_overrides", "api_key", "tok")]
DIFFS = [["--format", form] for form in ("text", "json", "markdown")]
LAUNCHES = [["serve", "--dry-run", "--layout", "split", "--format", form] for form in ("text", "json")]
LAUNCHES += [["export", "kubernetes", "--image", "omni:1"]]


def spellings(marker=MARKER):
    planted = dict.fromkeys(NAMES, MARKER) | {f"PLAIN_{number}": value for number, value in enumerate(VALUES)}
    return {name: value.replace(MARKER, marker) for name, value in planted.items()}


def variables(marker=MARKER):
    return spellings(marker) | {name: value.replace(MARKER, marker) for name, value in UNMARKED.items()}


def deploy(first=(), extra=(), **top):
    stages = [
        {"stage_id": 0, "output_connectors": {"to_stage_1": "link"}, **dict(first)},
        {"stage_id": 1, "devices": "1", "input_connectors": {"from_stage_0": "link"}},
    ]
    connectors = {"link": {"name": "SharedMemoryConnector", "extra": dict(extra)}}
    return {"pipeline": "qwen3_tts", "connectors": connectors, "stages": stages, **top}


def sound(marker=MARKER):
    return deploy(
        {"env": variables(marker) | HARMLESS}, spellings(marker) | {"peers": list(spellings(marker).values())[-3:]}
    )


def mistakes():
    """Files whose findings quote the credential."""
    pairs = [f"{name}={value}" for name, value in variables().items()]
    named = [{"name": name, "value": value} for name, value in spellings().items()]
    yield from (deploy({"env": env}) for env in (pairs, named, pairs[0], dict.fromkeys(pairs[: len(NAMES)])))
    yield deploy({"env": variables(), "max_num_seqs": "many"})
    yield deploy(env=variables())
    yield deploy({"runtime": {"env": variables()}, "env": UNMARKED})
    yield deploy(spellings())
    yield deploy(**spellings())
    yield deploy({"max_num_seqs": VALUES[0], "devices": VALUES[6], "dtype": VALUES[9]}, pipeline=VALUES[2])
    yield deploy({"max_num_seqs": VALUES[0], "devices": VALUES[6], "dtype": VALUES[9]})
    yield deploy({"env": {"HF_TOKEN": f"${{{MARKER}", "DB_PASS": f"${{oc.env:UNSET}}{MARKER}"}})
    yield deploy({"env": {"HF_TOKEN": "${tok}", "PLAIN": "${tok}"}}, tok="${oc.env:T}")
    yield deploy({"env": {"VLLM_PLAIN": "${oc.env:REGISTRY_AUTH}"}}, {"code": "x-${oc.env:REGISTRY_AUTH}"})
    yield deploy({"dtype": "${oc.env:REGISTRY_AUTH}", "output_connectors": {"to_stage_1": "${oc.env:REGISTRY_AUTH}"}})
    yield deploy({"hf_config_name": "${oc.env:REGISTRY_AUTH}", "tokenizer": "${oc.env:REGISTRY_AUTH}"})
    yield deploy(pipeline="${oc.env:REGISTRY_AUTH}")
    yield deploy({"tokenizer": "x-${oc.env:REGISTRY_AUTH}", "served_model_name": ["${oc.env:REGISTRY_AUTH}"]})


@pytest.fixture(autouse=True)
def planted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMNI_LAUNCH_HOME", str(tmp_path))
    for name, value in {"T": MARKER, "REGISTRY_AUTH": MARKER, "HF_ENDPOINT": VALUES[2], "VLLM_API_KEY": MARKER}.items():
        monkeypatch.setenv(name, value)


def everything_shown(folder, *flags):
    write_files(folder, {"plain.yaml": yaml.safe_dump(deploy())})
    for command in READERS:
        yield command, invoke(folder, *command, "a.yaml", "--", *flags).output
    for form in DIFFS:
        yield form, invoke(folder, "diff", "plain.yaml", "a.yaml", *form, "--", *flags).output
    for command in LAUNCHES:
        arguments = [*command, MODEL, "--deploy-config", "a.yaml", *flags]
        yield command, CliRunner().invoke(launch, arguments, catch_exceptions=False).output


def leaks(shown):
    return [(*command, text) for command, output in shown for text in re.findall(f".{{0,70}}{MARKER[:9]}", output)]


def test_in_a_sound_file(tmp_path):
    write_files(tmp_path, {"a.yaml": yaml.safe_dump(sound())})
    shown = list(everything_shown(tmp_path))
    assert leaks(shown) == []
    for command, output in shown:
        if command[0] in ("render", "export") or command[-1] == "env":
            assert [value for value in HARMLESS.values() if value not in output] == [], command


@pytest.mark.parametrize("flow", [False, True])
@pytest.mark.parametrize("number", range(len(list(mistakes()))))
def test_in_a_file_with_a_mistake(tmp_path, number, flow):
    write_files(tmp_path, {"a.yaml": yaml.safe_dump(list(mistakes())[number], default_flow_style=flow, width=10**6)})
    assert leaks(everything_shown(tmp_path)) == []


@pytest.mark.parametrize("end", ["}}}", "}"])
def test_in_flags(tmp_path, end):
    write_files(tmp_path, {"a.yaml": yaml.safe_dump(deploy())})
    overrides = json.dumps({"0": {"env": variables()}}).removesuffix("}}}") + end
    flags = ["--api-key", MARKER, f"--hf-token={MARKER}", "--stage-overrides", overrides, "--tokenizer", VALUES[6]]
    assert leaks(everything_shown(tmp_path, *flags)) == []


def test_in_a_dotted_flag(tmp_path):
    write_files(tmp_path, {"a.yaml": yaml.safe_dump(deploy())})
    assert leaks(everything_shown(tmp_path, "--stage-overrides.0.env.LICENCE", MARKER)) == []


def test_in_the_report_of_a_merge(tmp_path):
    versions = {f"{name}.yaml": yaml.safe_dump(sound(MARKER + name)) for name in ("base", "ours", "theirs")}
    write_files(tmp_path, versions)
    result = invoke(tmp_path, "merge", *versions, "-o", "merged.yaml")
    assert (result.exit_code, leaks([("merge", result.output)])) == (1, [])
    assert MARKER in (tmp_path / "merged.yaml").read_text()


@pytest.mark.parametrize("reference", ["${password}", "${oc.env:DB_PASS}", "${middle}"])
def test_a_short_credential_is_masked_inside_other_text(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASS", "s3cr")
    stage = {"stage_id": 0, "served_model_name": f"x-{reference}-y", "tokenizer": "a-${unused}"}
    file = {"pipeline": "voxcpm2", "password": "s3cr", "middle": "m${password}", "unused": "1", "api_key": "a"}
    write_files(tmp_path, {"a.yaml": yaml.safe_dump(file | {"stages": [stage]})})
    shown = invoke(tmp_path, "render", "a.yaml").output + invoke(tmp_path, "render", "a.yaml", "--format=json").output
    assert "s3cr" not in shown
    assert "a-1" in shown
