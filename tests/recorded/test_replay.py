"""The compiler against what the engines that CI does not install made of the same inputs."""

import json
from pathlib import Path

import pytest

from omni_config import check
from omni_config.releases.selection import known_releases
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from omni_config.rules.catalogue import Example
from omni_config.text.yaml_output import to_yaml
from tests.omni_config.rules.examples import write_files
from tests.recorded.inputs import ExampleRun, model_for, start_up_can_show
from tests.recorded.plans import plan_differences

OLDER = [version for version, release in known_releases().items() if not release.switches.typed_stages]


def recording(kind, target):
    return [json.loads(line) for line in Path(__file__).with_name(f"{kind}-{target}.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("target", OLDER)
def test_generated_inputs_resolve_as_in_the_engine(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = recording("merges", target)
    write_files(tmp_path, {name: to_yaml(values) for name, values in known_releases()[target].bundled.items()})
    for case in cases:
        write_files(tmp_path, case["files"])
        model = model_for(tmp_path, case["pipeline"])
        resolution = resolve(Inputs(model=model, serve_flags=case["flags"], platform=case["platform"], target=target))
        errors = [finding.message for finding in resolution.ledger.findings if finding.severity == "error"]
        assert bool(errors) == (case["engine"] is None), (case["name"], errors)
        if config := case["engine"]:
            links = {(source, consumer): connector for source, consumer, connector in config["links"]}
            assert list(plan_differences(resolution, config | {"links": links})) == [], case["name"]
    assert 0.4 < sum(case["engine"] is not None for case in cases) / len(cases) < 0.9


@pytest.mark.parametrize("target", OLDER)
def test_an_example_has_an_error_where_the_engine_failed(target, tmp_path, monkeypatch):
    for case in recording("examples", target):
        folder = tmp_path / "examples" / case["name"]
        folder.mkdir(parents=True)
        monkeypatch.chdir(folder)
        write_files(folder, Example(case["text"]).files)
        errors = ExampleRun.of(case["text"], tmp_path).errors(target)
        if start_up_can_show(errors, target):
            assert bool(errors) == case["fails"], (case["name"], errors)


@pytest.mark.parametrize("target", OLDER)
def test_no_bundled_file_has_an_error(target):
    files = [name for name in known_releases()[target].bundled if "forced_aligner" not in name]
    assert [name for name in files if not check(name, target=target).ok] == []
