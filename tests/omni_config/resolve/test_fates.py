"""Every written setting has one fate, and the fate is true of the plan."""

import contextlib
import os

import pytest

from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from omni_config.text.yaml_output import to_yaml
from tests.generated_inputs import generate
from tests.omni_config.rules.examples import TARGETS, write_files

SEEDS = range(int(os.environ.get("FATE_SEEDS", "400")))


def resolutions(folder, target, seeds=SEEDS):
    write_files(folder, {name: to_yaml(values) for name, values in select_release(target)[0].bundled.items()})
    with contextlib.chdir(folder):
        for seed in seeds:
            case = generate(seed, target)
            case.write(folder)
            inputs = Inputs(pipeline=case.pipeline, platform=case.platform, target=target, serve_flags=case.flags)
            yield case, resolve(inputs)


@pytest.mark.parametrize("target", TARGETS)
def test_every_written_setting_has_exactly_one_fate(tmp_path, target):
    seen = set()
    for case, run in resolutions(tmp_path, target):
        fates = list(run.fates())
        assert [setting for setting, _ in fates] == list(run.written()), str(case)
        assert len({setting for setting, _ in fates}) == len(fates), str(case)
        for setting, fate in fates:
            seen.add(fate.status)
            context = f"{setting.key} at {setting.location} in {case}"
            if fate.status == "refused":
                assert any(finding.severity == "error" for finding in run.ledger.findings), context
            if fate.status in ("ignored", "overridden"):
                assert fate.reason, context
                assert fate.detail, context
            if fate.status == "overridden":
                assert fate.by not in (None, setting), context
    assert seen == {"in-force", "overridden", "ignored", "refused"}


@pytest.mark.parametrize("target", TARGETS)
def test_what_a_stage_runs_with_is_in_force(tmp_path, target):
    checked = 0
    for case, run in resolutions(tmp_path, target):
        if any(finding.severity == "error" for finding in run.ledger.findings):
            continue
        written = set(run.written())
        for stage in run.stages:
            for node in [*stage.nodes.values(), *stage.sampling.values()]:
                for setting in written.intersection(node.settings()):
                    if setting.plain() not in (None, {}):
                        fate = run.ledger.fate(setting)
                        assert fate.status == "in-force" or fate in run.ledger.unread, f"{setting.key} in {case}"
                        checked += 1
    assert checked > 10 * len(SEEDS)


def test_a_null_that_keeps_a_base_out_of_a_platforms_mapping_is_in_force(tmp_path):
    platform = "platforms: {cuda: {stages: [{stage_id: 0, env: {A: '1'}}]}}"
    (tmp_path / "base.yaml").write_text(f"pipeline: voxcpm2\nstages: [{{stage_id: 0, env: {{B: '2'}}}}]\n{platform}\n")
    (tmp_path / "own.yaml").write_text("base_config: base.yaml\nstages: [{stage_id: 0, env: null}]\n")
    resolution = resolve(Inputs(tmp_path / "own.yaml"))
    assert resolution.plan.stages[0].env == {"A": "1"}
    assert [fate.status for setting, fate in resolution.fates() if setting.is_null] == ["in-force"]
