import io
import json
import re

import pytest

import omni_config
from tests.omni_config.diagnosis.expected import EXPECTED, assert_as_expected
from tests.omni_config.diagnosis.logs import RECORDED

WRAPPINGS = {
    "plain": lambda line: line,
    "windows": lambda line: f"{line}\r",
    "pasted": lambda line: line.replace("\x1b", ""),
    "docker": lambda line: f"2026-11-03T09:14:02.032762546Z {line}",
    "docker-file": lambda line: json.dumps({"log": f"{line}\n", "stream": "stdout"}),
    "compose": lambda line: f"\x1b[36mspeech-1    | \x1b[0m{line}",
    "kubectl": lambda line: f"[pod/speech-6c9d/vllm] 2026-11-03T09:14:02.03Z {line}",
    "containerd": lambda line: f"2026-11-03T09:14:02.03+01:00 stderr F {line}",
    "journal": lambda line: "Nov  3 09:14:02 gpu-box vllm[4120]: " + re.sub("\x1b.*?m", "", line),
    "journal-iso": lambda line: f"2026-11-03T09:14:02+0100 gpu-box vllm[4120]: {line}",
    "srun": lambda line: f" 0: {line}",
}


def recorded(name):
    return (RECORDED / f"{name}.log").read_bytes().decode()


@pytest.mark.parametrize("name", EXPECTED)
def test_the_real_engines_log_however_it_is_wrapped(name):
    text = recorded(name)
    plain = omni_config.diagnose([io.StringIO(text, newline="")])
    assert_as_expected(name, plain, text)
    for kind, wrap in WRAPPINGS.items():
        wrapped = omni_config.diagnose([io.StringIO("\n".join(map(wrap, text.split("\n"))), newline="")])
        said = [[(it.finding.line, it.finding.message, it.finding.help) for it in found] for found in (wrapped, plain)]
        assert said[0] == said[1], kind


@pytest.mark.parametrize("name", ["batch-on-serial-pipeline", "small-shared-memory", "killed-while-starting"])
def test_a_tail_that_repeats_the_cause_is_enough(name):
    tail = "\n".join(recorded(name).split("\n")[-6:])
    assert omni_config.diagnose([io.StringIO(tail)])[0].finding.rule == EXPECTED[name][0]


def test_a_tail_without_the_cause_says_so():
    (diagnosis,) = omni_config.diagnose([io.StringIO("\n".join(recorded("no-weights").split("\n")[-6:]))])
    assert (diagnosis.finding.rule, diagnosis.has_cause) == ("unknown-failure", False)


def test_what_cannot_pass_by_itself():
    recurring = {name for name in EXPECTED for it in omni_config.diagnose([RECORDED / f"{name}.log"]) if it.will_recur}
    assert {"no-weights", "truncated-weights", "small-cache", "unknown-flag"} <= recurring
    assert recurring.isdisjoint({"port-in-use", "short-timeout", "killed-while-starting", "hub-refuses-connections"})
