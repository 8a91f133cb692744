import io
from string import Formatter
from typing import get_args

import pytest

import omni_config
from omni_config.diagnosis.advice import ADVISERS
from omni_config.diagnosis.signatures import recognise, signatures
from omni_config.logs.reader import read_starts
from omni_config.model.rule_names import RuleName
from omni_config.releases.defects import defects

SIGNATURES = signatures()


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_example_is_recognised_and_worded(name):
    signature = SIGNATURES[name]
    (start,) = read_starts(io.StringIO(signature.example))
    assert recognise(start.events[-1]).signature is signature
    if signature.role == "cause" and not signature.example.startswith("Value error"):
        (diagnosis,) = omni_config.diagnose([io.StringIO(signature.example)])
        assert (diagnosis.finding.rule, diagnosis.finding.severity) == (signature.rule, "error")
        assert diagnosis.finding.help


def test_every_wording_has_what_its_words_need():
    for signature in SIGNATURES.values():
        needed = {name for text in (signature.message, signature.help) for _, name, _, _ in Formatter().parse(text)}
        offered = [wording.names for wording in signature.says] + ([[]] if signature.raises else [])
        assert offered
        for names in offered:
            assert needed <= {*names, None, "text", "whole_text", "model"}, signature.name


def test_the_names_in_the_data_exist():
    explained = {name for signature in SIGNATURES.values() for name in signature.explains if not name.endswith("Error")}
    assert explained | {name for defect in defects() for name in defect.signatures} <= SIGNATURES.keys()
    assert {signature.advice for signature in SIGNATURES.values()} == {None, *ADVISERS}
    assert {signature.rule for signature in SIGNATURES.values()} <= set(get_args(RuleName))
