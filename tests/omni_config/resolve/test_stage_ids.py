import json

import pytest

from omni_config import check
from tests.omni_config.rules.examples import TARGETS, write_files

MODEL = "Qwen/Qwen3-Omni-30B-A3B-Instruct"
MASTER = ["--omni-master-address", "127.0.0.1", "--omni-master-port", "26000"]
IDS = "0 (thinker), 1 (talker) and 2 (code2wav)"

pytestmark = pytest.mark.parametrize("target", TARGETS)


def problems(target, *flags, file=None):
    findings = check(file, model=MODEL, target=target, serve_flags=flags).findings
    return [finding for finding in findings if finding.severity != "note"]


@pytest.mark.parametrize("stage_id", ["0", "2", "none", "None", "NONE"])
def test_flag_takes_an_id_or_none(target, stage_id):
    assert problems(target, "--stage-id", stage_id, *MASTER) == []


@pytest.mark.parametrize("stage_id", ["-1", "3", "999", "1.5", "²", "", "thinker"])
def test_flag_refuses_anything_else_and_lists_the_ids(target, stage_id):
    (finding,) = problems(target, "--stage-id", stage_id, *MASTER)
    assert (finding.rule, finding.severity) == ("invalid-stage-id", "error")
    assert IDS in finding.message


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--stage-id", "none", "--headless", *MASTER], "cannot be `none` with `--headless`"),
        (["--stage-id", "1", *MASTER[:2]], "needs both"),
        (["--stage-id", "none", *MASTER[2:]], "needs both"),
        (["--headless"], "needs `--stage-id`"),
    ],
)
def test_flags_that_go_with_it(target, flags, says):
    (finding,) = problems(target, *flags)
    assert finding.rule == "conflicting-flags"
    assert says in finding.message


@pytest.mark.parametrize(
    ("stage_id", "severity"), [("-1", "error"), ("1.5", "error"), ("²", "error"), ("999", "warning")]
)
def test_in_stage_overrides(target, stage_id, severity):
    (finding,) = problems(target, "--stage-overrides", json.dumps({stage_id: {"max_num_seqs": 1}}))
    assert finding.severity == severity
    assert IDS in f"{finding.message} {finding.help}"


@pytest.mark.parametrize("stage_id", ["-1", "999", "1.5", "²", '"0"'])
def test_in_a_file_the_engine_drops_the_entry(target, stage_id, tmp_path):
    entries = "".join(f"  - {{stage_id: {it}, gpu_memory_utilization: 0.1}}\n" for it in (0, 1, 2, stage_id))
    write_files(tmp_path, {"a.yaml": f"stages:\n{entries}"})
    (finding,) = problems(target, file=tmp_path / "a.yaml")
    assert (finding.rule, finding.line) == ("unknown-stage", 5)
    assert IDS in finding.message
