"""The value of a variable that is named as a credential is never shown, wherever it ends up."""

import pytest

from tests.omni_config.diff.workbench import git
from tests.omni_config.project.repositories import MODEL, TTS, check, run

POD = f"""\
spec:
  containers:
    - command: [vllm, serve, {MODEL}, --omni, --dtype, $(HF_TOKEN)]
      env:
        - name: HF_TOKEN
          value: VALUE
"""
STAGE = 'stages: [{stage_id: 0, dtype: "%s"}]\n'
FILES = {
    "flag": {"a.sh": f"HF_TOKEN=VALUE\n{TTS} --dtype $HF_TOKEN\n"},
    "copied": {"a.sh": f'export HF_TOKEN=VALUE\nKIND="x-$HF_TOKEN"\nbash -c "{TTS} --dtype=$KIND"\n'},
    "default": {"a.sh": f"{TTS} --dtype ${{HF_TOKEN:-VALUE}}\n"},
    "trimmed": {"a.sh": f"HF_TOKEN=hf_VALUE\n{TTS} --dtype ${{HF_TOKEN#hf_}}\n"},
    "array": {"a.sh": f'API_KEYS=(VALUE)\n{TTS} --dtype "${{API_KEYS[@]}}"\n'},
    "model": {"a.sh": "HF_TOKEN=VALUE\nvllm serve $HF_TOKEN --omni\n"},
    "here-document": {
        "a.sh": f"HF_TOKEN=VALUE\ncat > d.yaml <<END\n{STAGE % '$HF_TOKEN'}END\n{TTS} --deploy-config d.yaml\n"
    },
    "interpolated": {
        "a.sh": f"export HF_TOKEN=VALUE\n{TTS} --deploy-config d.yaml\n",
        "d.yaml": STAGE % "${oc.env:HF_TOKEN}",
    },
    "image": {"Dockerfile": f"FROM base\nARG HF_TOKEN=VALUE\nENV KIND=$HF_TOKEN\nCMD {TTS} --dtype $KIND\n"},
    "compose": {
        "compose.yaml": f"services:\n  a:\n    command: {TTS} --dtype ${{HF_TOKEN}}\n",
        ".env": "HF_TOKEN=VALUE\n",
    },
    "pod": {"pod.yaml": POD},
    "unit": {"a.service": f"[Service]\nEnvironment=HF_TOKEN=VALUE\nExecStart={TTS} --dtype ${{HF_TOKEN}}\n"},
    "unit, split": {"a.service": f"[Service]\nEnvironment=HF_TOKEN=VALUE\nExecStart={TTS} --dtype $HF_TOKEN\n"},
}


@pytest.mark.parametrize("secret", ["zq7", "zq7-and-much-more"])
@pytest.mark.parametrize("case", FILES)
def test_no_output_shows_it(write, case, secret):
    git("init", "-q")
    write({name: text.replace("VALUE", f"{secret}1") for name, text in FILES[case].items()})
    git("add", ".")
    git("commit", "-qm", "first")
    write({name: text.replace("VALUE", f"{secret}2") for name, text in FILES[case].items()})
    place = run("check", "--list").stdout.splitlines()[1].split()[0]
    for arguments in (["check"], ["check", "--format=sarif"], ["check", "--list"], ["diff", "HEAD"], ["render", place]):
        assert "zq7" not in run(*arguments).output, arguments


def test_one_that_strays_from_its_name_is_unknown(write):
    write({"a.sh": f"HF_TOKEN=zq7-and-much-more\n{TTS} \\\n --dtype $HF_TOKEN\n"})
    assert [line.split()[1] for line in check()] == ["known-at-run-time"]


def test_a_credential_of_one_file_masks_nothing_in_another(write):
    write({"a.sh": f"API_KEY=production\n{TTS} --api-key $API_KEY\n", "b.sh": f"{TTS} --deploy-config production.yaml"})
    assert "production.yaml" in run("check").stdout.splitlines()[0]


@pytest.mark.parametrize("script", [f"API_KEY=none\n{TTS} --api-key $API_KEY", f"AUTH='--api-key none'\n{TTS} $AUTH"])
def test_one_in_its_own_flag_is_known(write, script):
    write({"a.sh": script})
    assert check() == []
