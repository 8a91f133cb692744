"""The `run:` steps of GitHub workflows."""

import pytest

from tests.omni_config.project.repositories import MISSPELT, TTS, check, listed, run

FILE = ".github/workflows/a.yml"
JOB = "on: push\nenv: {SLOTS: many}\njobs:\n  serve:\n    runs-on: self-hosted\n"
STEPS = {
    "a step": (f"- run: {TTS} -x", [f"error unknown-flag {FILE}:7:60"]),
    "the workflow's variables": (f"- run: {TTS} --seed $SLOTS", [f"error invalid-flag-value {FILE}:7:60"]),
    "the step's own": (f"- run: {TTS} --seed $SLOTS\n  env: {{SLOTS: 4}}", []),
    "an earlier step's": (
        f"- run: echo SLOTS=4 >> $GITHUB_ENV\n- run: {TTS} --seed $SLOTS",
        [f"note known-at-run-time {FILE}:8:60"],
    ),
    "an expression": (f"- run: {TTS} --seed ${{{{ inputs.a || '}}' }}}}", [f"note known-at-run-time {FILE}:7:60"]),
    "a file of the checkout": (f"- run: {TTS} --deploy-config d/a.yaml", ["error unknown-key d/a.yaml:3:33"]),
    "another folder": (
        f"- run: {TTS} --deploy-config a.yaml\n  working-directory: d",
        ["error unknown-key d/a.yaml:3:33"],
    ),
    "another checkout": (
        f"- {{uses: actions/checkout@v4, with: {{repository: a/b}}}}\n- run: {TTS} --deploy-config d/a.yaml",
        [f"note known-at-run-time {FILE}:8:60"],
    ),
    "another shell": (f"- run: {TTS}\n- run: {TTS} `\n  shell: pwsh", []),
}


def workflow(steps):
    return JOB + "    steps:\n" + "".join(f"    {line}\n" for line in steps.splitlines())


@pytest.mark.parametrize("name", STEPS)
def test_steps(write, name):
    write({FILE: workflow(STEPS[name][0]), "d/a.yaml": MISSPELT})
    assert check(FILE) == STEPS[name][1]


def test_a_search_finds_it_with_the_release_that_it_installs(write):
    write({FILE: workflow(f"- run: pip install vllm-omni==0.32.0rc1\n- run: {TTS}")})
    assert listed("file", "line", "release") == [(FILE, 8, "0.32.0rc1")]


def test_a_named_workflow_is_no_deploy_file(write):
    write({FILE: workflow("- run: echo ${{ github.ref }} stages")})
    result = run("check", FILE)
    assert (result.exit_code, "no serve command" in result.stderr) == (2, True)
