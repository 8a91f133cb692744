import pytest

from tests.omni_config.rules.examples import findings_of, invoke, write_files

RULES = ("known-defect", "missing-package", "mismatched-vllm")
SPEECH = "vllm serve Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --omni"
COSY = "vllm serve FunAudioLLM/Fun-CosyVoice3-0.5B-2512 --omni"
COSMOS = "vllm serve nvidia/Cosmos3-Edge --omni"
OFFLOAD = f"{COSMOS} --no-guardrails --enable-distributed-layerwise-offload --data-parallel-size 2"


def found(folder, files):
    write_files(folder, files)
    return [it for it in findings_of(invoke(folder, "check", "--format=json")) if it["rule"] in RULES]


@pytest.mark.parametrize(
    ("release", "command", "expected"),
    [
        ("0.24.0", SPEECH, []),
        ("0.24.0", f"{SPEECH} --no-async-chunk", [("note", "5196"), ("note", "5471")]),
        ("0.26.0", f"{SPEECH} --no-async-chunk", []),
        ("0.28.0", COSY, [("warning", "7038")]),
        ("0.30.0", COSY, []),
        ("0.24.0", COSMOS, [("warning", "5936")]),
        ("0.24.0", f"{COSMOS} --no-guardrails", []),
        ("0.26.0", OFFLOAD, [("note", "6255"), ("note", "6413"), ("warning", "5953")]),
        ("0.26.0", f"{OFFLOAD} --dlo-no-use-allgather", [("note", "6255"), ("note", "6413")]),
        ("0.20.0", "vllm serve Qwen/Qwen-Image --omni --ring 2", [("note", "3794"), ("note", "5611")]),
        ("0.22.0", "env VLLM_OMNI_VIDEO_SYNC_TIMEOUT=1800 vllm serve /models/wan --omni", [("warning", "4360")]),
    ],
)
def test_a_warning_only_where_the_defect_is_certain(tmp_path, release, command, expected):
    compose = f"services:\n  it:\n    image: vllm/vllm-omni:v{release}\n    command: {command}\n"
    findings = found(tmp_path, {"compose.yaml": compose})
    assert sorted((it["severity"], it["help"].rpartition("/")[2]) for it in findings) == expected


@pytest.mark.parametrize(
    ("files", "severities"),
    [
        ({"Dockerfile": f"FROM vllm/vllm-omni:v0.28.0\nRUN pip install s3tokenizer\nCMD {COSY}\n"}, []),
        ({"Dockerfile": f"FROM vllm/vllm-omni:v0.28.0\nRUN pip install ./ours\nCMD {COSY}\n"}, ["note"]),
        ({"serve.sh": COSY, "requirements.txt": "vllm-omni==0.28.0\nS3Tokenizer>=0.2\n"}, []),
        ({"serve.sh": COSY, "requirements.txt": "vllm-omni==0.28.0  # and s3tokenizer?\n"}, ["note"]),
    ],
)
def test_a_package_that_the_project_may_install_itself(tmp_path, files, severities):
    assert [it["severity"] for it in found(tmp_path, files)] == severities


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ({"serve.sh": SPEECH, "requirements.txt": "vllm-omni==0.30.0\nvllm==0.28.0\n"}, [("requirements.txt", 2)]),
        ({"serve.sh": SPEECH, "requirements.txt": "vllm-omni==0.30.0\nvllm[audio]==0.30.1\n"}, []),
        (
            {"serve.sh": SPEECH, "requirements.txt": "vllm-omni @ git+https://a.example/vllm-omni@main\nvllm==0.28.0"},
            [],
        ),
        ({"serve.sh": f"pip install vllm==0.28.0\npip install vllm-omni==0.30.0\n{SPEECH}"}, [("serve.sh", 1)]),
        (
            {"Dockerfile": f"FROM vllm/vllm-openai:v0.28.0\nRUN pip install vllm-omni==0.30.0\nENTRYPOINT {SPEECH}\n"},
            [("Dockerfile", 1)],
        ),
        ({"serve.sh": f"pip install vllm==0.28.0\npip install vllm==0.30.0 vllm-omni==0.30.0\n{SPEECH}"}, []),
    ],
)
def test_the_pin_of_vllm(tmp_path, files, places):
    assert [(it["file"], it["line"]) for it in found(tmp_path, files)] == places
