import pytest

from tests.omni_config.rules.examples import TARGETS, expected, findings_of, load_cases, run_example

CASES = load_cases()


def in_brief(finding):
    place = f" {finding['file']}:{finding['line']}".replace("deploy.yaml", "") if finding["line"] else ""
    return f"{finding['severity']} {finding['rule']} {finding['key']}{place}"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_case_gives_exactly_its_findings(name, target, tmp_path):
    case = CASES[name]
    result = run_example(tmp_path, case["input"], "--format=json", f"--target={target}")
    findings = [finding for finding in findings_of(result) if finding["rule"] != "lost-defaults"]

    assert [in_brief(finding) for finding in findings] == expected(case, target)
    assert result.exit_code == any(finding["severity"] == "error" for finding in findings)
    if target not in case:
        said = " ".join(f"{finding['message']} {finding['help']}" for finding in findings)
        assert [words for words in case.get("says", ()) if words not in said] == []
        lines = {place["line"] for finding in findings for place in finding["related"]}
        assert lines >= set(case.get("related", ()))
