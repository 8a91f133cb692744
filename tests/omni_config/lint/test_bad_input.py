"""Whatever is in a file or a flag, the answer is located findings and never a traceback."""

import copy
import json
import os
import random

import pytest
import yaml

from omni_config import check, compile_plan, format_findings
from omni_config.releases.selection import select_release
from omni_config.report import machine
from omni_config.rules.catalogue import catalogue
from tests.omni_config.rules.examples import TARGETS, findings_of, invoke, load_cases, write_files

GOOD = 'pipeline: voxcpm2\nstages:\n  - stage_id: 0\n    devices: "0"\n    max_num_seqs: 8\n'
SEEDS = range(int(os.environ.get("MUTATIONS", 300)))
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
ODD_VALUES = [
    *(None, True, False, 0, -1, 2, 1.5, 10**30, float("inf"), float("nan"), "", " ", "None", "0,0", "0-1", "²", "$X"),
    *([], [None], [[]], [1, 2], [{}], [{"stage_id": 0}], {}, {1: 2}, {"name": None}, {"name": [1]}, {"a": {"b": []}}),
]
ODD_TEXT = ["\t", ": ", "- ", "[", "}", '"', "&a ", "*a", "!!x ", "\0", "\n", "<<: ", "# omni-config: ignore[", "\x85"]


@pytest.mark.parametrize(
    ("content", "rule", "line", "says"),
    [
        (GOOD + "    env: {A: [}\n", "invalid-yaml", 6, "not valid YAML"),
        (GOOD.replace("    max", "\tmax"), "invalid-yaml", 5, "indent with spaces"),
        (GOOD.replace("devices: ", "devices:\xa0"), "invalid-yaml", 4, "no-break space"),
        (f"```yaml\n{GOOD}```\n", "invalid-yaml", 1, "code fence"),
        (GOOD + "    max_num_seqs: 4\n", "duplicate-key", 6, "written twice"),
        (GOOD + "---\n" + GOOD, "invalid-yaml", 6, "second YAML document"),
        ("- stage_id: 0\n", "invalid-structure", 1, "goes under `stages:`"),
        (b"\x89PNG\r\n\x1a\n\0\0", "unreadable-file", 1, "binary"),
        (GOOD.encode("utf-16"), "unreadable-file", 1, "save it as UTF-8"),
        (GOOD.encode() + "# für\n".encode("latin-1"), "unreadable-file", 6, "save the file as UTF-8"),
        (GOOD.replace('"0"', "0"), "invalid-value", 4, 'devices: "0"'),
        (GOOD + "base_config: absent.yaml\n", "missing-base", 6, "does not exist"),
        (GOOD + "base_config: a.yaml\n", "cyclic-base", 6, "circle"),
        (GOOD + "#" * 2**21, "limit-exceeded", 1, "2 MiB"),
        ("a: " + "[" * 5000, "limit-exceeded", 1, "64 levels"),
        (BOMB, "limit-exceeded", 15, "100,000 nodes"),
        (GOOD + "    num_replicas: 4097\n", "limit-exceeded", 6, "4,096 replicas"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_file_gets_one_located_error(tmp_path, content, rule, line, says):
    write_files(tmp_path, {"a.yaml": content})
    result = invoke(tmp_path, "check", "a.yaml", "--format=json")
    (finding,) = [it for it in findings_of(result) if it["severity"] != "note"]
    assert (result.exit_code, finding["rule"], finding["file"], finding["line"]) == (1, rule, "a.yaml", line)
    assert says in invoke(tmp_path, "check", "a.yaml", "--fix").stdout


def test_empty_file_is_located(tmp_path):
    write_files(tmp_path, {"a.yaml": "# nothing yet\n"})
    findings = findings_of(invoke(tmp_path, "check", "a.yaml", "--format=json", "--pipeline=voxcpm2"))
    assert [(it["rule"], it["severity"], it["line"]) for it in findings] == [("empty-file", "warning", 1)]


def test_long_chain_of_bases(tmp_path):
    write_files(tmp_path, {f"{n}.yaml": f"base_config: {n + 1}.yaml\n" for n in range(40)})
    assert "32 files" in invoke(tmp_path, "check", "0.yaml").stdout


def test_how_a_file_is_saved_changes_nothing(tmp_path):
    saved = "\ufeff# 音声 für alle\r\n" + GOOD.replace("\n", "\r\n")
    write_files(tmp_path, {"plain.yaml": GOOD, "配置 é/a.yaml": saved})
    assert compile_plan(tmp_path / "配置 é/a.yaml") == compile_plan(tmp_path / "plain.yaml")


def slots(value):
    """Each container in the data, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutate_data(data, donors, chance):
    container, key = chance.choice(list(slots(data)))
    donor, donated_key = chance.choice(list(slots(chance.choice(donors))))
    kind = chance.random()
    if kind < 0.5:
        container[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    elif kind < 0.6 and len(container) > 1:
        del container[key]
    elif kind < 0.7 and isinstance(container, dict):
        container[chance.choice([7, True, f"{key}s"])] = container.pop(key)
    else:
        container[donated_key if isinstance(container, dict) else key] = copy.deepcopy(donor[donated_key])


def mutated(chance, files, cases):
    """A bundled file or a rule's case, with a few changes to its data and perhaps one to its text."""
    name, data = chance.choice(files if chance.random() < 0.4 else cases)
    data = copy.deepcopy(data)
    for _ in range(chance.randint(1, 3)):
        mutate_data(data, [data, chance.choice(cases)[1]], chance)
    text = yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=chance.choice([False, None]))
    if chance.random() < 0.2:
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(ODD_TEXT) + text[at + chance.randint(0, 3) :]
    return name, text


def sources(target):
    files = [(name, data) for name, data in select_release(target)[0].bundled.items() if "base_config" not in data]
    examples = [case["input"] for case in load_cases().values()]
    examples += [
        example for rule in catalogue().values() if rule.family != "input" for example in (rule.bad, rule.good)
    ]
    texts = [example.files["deploy.yaml"] for example in examples if list(example.files) == ["deploy.yaml"]]
    flags = [it.arguments[it.arguments.index("--") + 1 :] for it in examples if "--" in it.arguments]
    return files, [("deploy.yaml", yaml.load(text, yaml.CSafeLoader)) for text in texts], flags


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_files(tmp_path, target):
    files, cases, flags = sources(target)
    outcomes = set()
    for seed in SEEDS:
        chance = random.Random(seed)
        name, text = mutated(chance, files, cases)
        write_files(tmp_path, {name: text})
        serve_flags = chance.choice(flags) if chance.random() < 0.3 else []
        result = check(tmp_path / name, target=target, gpus=chance.choice([None, "2x24"]), serve_flags=serve_flags)

        context = f"seed {seed}:\n{text}"
        assert result.plan or not result.ok or "undetermined-pipeline" in str(result.findings), context
        for finding in result.findings:
            assert finding.rule in catalogue(), context
            if finding.file == str(tmp_path / name):
                assert 1 <= finding.line <= len(text.splitlines()) + 1, context
        assert format_findings(result.findings).count("\n\n") == max(0, len(result.findings) - 1), context
        assert len(json.loads(machine.format_json(result.findings))["findings"]) == len(result.findings)
        outcomes.update(finding.rule for finding in result.findings)
    assert len(outcomes) > 30


@pytest.mark.parametrize("target", TARGETS)
def test_safe_fixes_of_mutated_files_keep_the_plan_and_settle(tmp_path, target):
    files, cases, _ = sources(target)
    fixed = 0
    for seed in SEEDS[::4]:
        name, text = mutated(random.Random(seed), files, cases)
        write_files(tmp_path, {name: text})
        before = check(tmp_path / name, target=target)
        if before.plan and any(finding.fix and finding.fix.safe for finding in before.findings):
            fixed += invoke(tmp_path, "check", name, "--fix", f"--target={target}").stderr.startswith("fixed")
            assert compile_plan(tmp_path / name, target=target).to_json() == before.plan.to_json(), seed
            assert invoke(tmp_path, "check", name, "--fix", f"--target={target}").stderr == "", seed
    assert fixed > 2
