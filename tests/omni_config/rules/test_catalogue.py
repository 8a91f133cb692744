import json
import re
from pathlib import Path

import pytest

import omni_config
from omni_config.diagnosis.signatures import signatures
from omni_config.releases import selection
from omni_config.rules.catalogue import NAMES_FILE, as_markdown, catalogue, names_module
from tests.omni_config.rules.examples import findings_of, invoke, run_example

RULES = catalogue()
PACKAGE = Path(omni_config.__file__).parent
BAD_USAGE = ("unknown-release", "invalid-settings")


@pytest.fixture(params=[name for name, rule in RULES.items() if rule.bad.arguments[0] == "check"])
def rule(request, monkeypatch):
    installed = "0.30.1" if request.param == "nearest-release" else None
    monkeypatch.setattr(selection, "installed_version", lambda: installed)
    return RULES[request.param]


def others_than_notes(findings, rule):
    return [(it["rule"], it["severity"]) for it in findings if it["severity"] != "note" or it["rule"] == rule.name]


def test_bad_example_gives_that_one_finding(rule, tmp_path):
    result = run_example(tmp_path, rule.bad, "--format=json")
    if rule.name in BAD_USAGE:
        assert (result.exit_code, result.stderr.split(":")[0]) == (2, f"error[{rule.name}]")
    else:
        assert others_than_notes(findings_of(result), rule) == [(rule.name, rule.severity)]


def test_good_example_is_clean(rule, tmp_path):
    assert others_than_notes(findings_of(run_example(tmp_path, rule.good, "--format=json")), rule) == []


@pytest.mark.parametrize("name", [name for name, rule in RULES.items() if rule.bad.arguments[0] != "check"])
def test_examples_of_other_commands(name, tmp_path):
    bad, good = (run_example(tmp_path, example) for example in (RULES[name].bad, RULES[name].good))
    assert (f"[{name}]" in bad.output, f"[{name}]" in good.output, good.exit_code) == (True, False, 0)


def test_fix_is_as_declared(rule, tmp_path):
    def plan():
        return invoke(tmp_path, "render", "deploy.yaml", "--format=json").stdout

    def is_mended(*options):
        return rule.name not in run_example(tmp_path, rule.bad, "--fix", *options).output

    if rule.fix is None:
        assert not is_mended("--unsafe-fixes")
        return
    run_example(tmp_path, rule.bad)
    before = plan()
    assert is_mended() == (rule.fix == "safe")
    assert plan() == before
    assert is_mended("--unsafe-fixes")
    assert invoke(tmp_path, "check", "deploy.yaml", "--strict").exit_code == 0


def test_the_names_that_the_type_checker_knows_are_up_to_date():
    assert NAMES_FILE.read_text() == names_module(), "run: make generate"


def test_no_code_asks_for_a_rule_by_name():
    asking = re.compile(r"""\.rule (==|!=|in|not in) [("{]""")
    sources = [*PACKAGE.rglob("*.py"), *(PACKAGE.parent / "launcher").rglob("*.py")]
    assert [path.name for path in sources if asking.search(path.read_text())] == []


def test_every_rule_in_the_catalogue_is_raised_somewhere():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py") if path != NAMES_FILE)
    source += "".join(path.read_text() for path in (PACKAGE.parent / "launcher").rglob("*.py"))
    diagnosed = {signature.rule for signature in signatures().values()}
    assert [name for name in RULES if f'"{name}"' not in source and name not in diagnosed] == []


def test_the_page_is_up_to_date():
    page = PACKAGE.parent / "docs" / "rules.md"
    assert page.read_text() == as_markdown(), "run: omni-config rules --format markdown > docs/rules.md"


def test_rules_command_lists_and_explains(tmp_path):
    listed = invoke(tmp_path, "rules").stdout
    assert [name for name in RULES if f"  {name} " not in listed] == []
    assert "max_batch_size: 8" in invoke(tmp_path, "rules", "renamed-key").stdout
    (described,) = json.loads(invoke(tmp_path, "rules", "renamed-key", "--format=json").stdout)["rules"]
    assert (described["severity"], described["fix"]) == ("error", "unsafe")
    misspelt = invoke(tmp_path, "rules", "renamed-keys")
    assert (misspelt.exit_code, "did you mean `renamed-key`?" in misspelt.stderr) == (2, True)
