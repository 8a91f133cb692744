"""What a command takes from the files around it, and the forms in which people save those."""

import json

import pytest

from tests.omni_config.project.repositories import OMNI, TTS, listed, run

MISSPELT = "pipeline: voxcpm2\nstages:\n  - {stage_id: 0, max_num_seq: 2}\n"
POD = f"spec:\n  containers:\n    - image: vllm/vllm-omni\n      command: [sh, -c, {TTS} -x]\n"


def problems(*arguments, **options):
    findings = json.loads(run("check", "--format=json", *arguments, **options).stdout)["findings"]
    return [f"{it['severity']} {it['rule']} {it['file']}:{it['line']}" for it in findings if it["severity"] != "note"]


def service(*lines):
    return "services:\n  omni:\n" + "".join(f"    {line}\n" for line in lines)


def reserving(count):
    return f"deploy: {{resources: {{reservations: {{devices: [{{count: {count}}}]}}}}}}"


@pytest.mark.parametrize(
    ("build", "release"),
    [
        ("FROM vllm/vllm-openai:v0.16.1\nRUN pip install .", "0.16.0"),
        ("FROM vllm/vllm-openai:v0.16.0\nRUN pip install vllm-omni==0.16.0rc1", "0.16.0rc1"),
        ("FROM python\nRUN git clone --depth 1 -b v0.18.0 https://example.org/vllm-omni.git /src", "0.18.0"),
        ("FROM python\nRUN git clone -b v0.18.0 https://example.org/other.git", "0.20.0"),
        ("FROM python\nRUN pip install vllm-omni~=0.18.0", "0.18.0"),
        ("FROM python\nRUN pip install 'vllm-omni>=0.18.0,<0.19'", "0.18.0"),
        ("FROM python\nRUN pip install 'vllm-omni==0.18.*'", "0.18"),
        ("FROM python\nRUN uv sync", "0.20.0"),
        ("FROM vllm/vllm-omni:latest\nRUN pip install 'vllm-omni>=0.18.0,<1'", "0.30.0"),
    ],
)
def test_the_release_of_an_image(write, build, release):
    write({"Dockerfile": f"{build}\nCMD {TTS}", "pyproject.toml": '[project]\ndependencies = ["vllm-omni==0.20.0"]'})
    assert listed("release") == [(release,)]


def test_a_known_release_may_be_pinned_by_two_numbers(write):
    write({"a.sh": f"{TTS} -x", "requirements.txt": "vllm-omni==0.30.*"})
    assert problems() == ["error unknown-flag a.sh:1"]


def test_a_release_for_one_command_is_not_the_next_ones(write):
    write({"a.sh": f"uv run --with vllm-omni==0.18.0 {TTS}\n{TTS}", "requirements.txt": "vllm-omni==0.30.0"})
    assert listed("release") == [("0.18.0",), ("0.30.0",)]


def test_kustomize_sets_the_tag(write):
    write(
        {
            "pod.yaml": POD,
            "kustomization.yaml": "resources: [pod.yaml]\nimages: [{name: vllm/vllm-omni, newTag: v0.18.0}]",
        }
    )
    assert problems() == ["error unknown-flag pod.yaml:4"]
    assert listed("release") == [("0.18.0",)]


def test_a_sidecar_is_a_deployment(write):
    write({"pod.yaml": POD.replace("containers", "initContainers") + "  containers: []"})
    assert problems() == ["error unknown-flag pod.yaml:4"]


def test_a_file_that_is_copied_but_never_named_is_checked_alone(write):
    write({"Dockerfile": f"FROM x\nCOPY a.yaml /a.yaml\nCMD {TTS}", "a.yaml": MISSPELT})
    assert problems() == ["error unknown-key a.yaml:3"]


def test_a_file_that_a_command_reads_is_not_called_skipped(write):
    write({"a.sh": f"{TTS} --config flags.yaml", "flags.yaml": "port: 8091"})
    assert run("check").stderr == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.service", f"WorkingDirectory=/srv/app\nExecStart={TTS} --deploy-config /srv/app/conf/a.yaml"),
        ("a.service", "WorkingDirectory=/srv/app\nEnvironment=FILE=conf/a.yaml\nExecStart=/srv/app/start.sh"),
        ("a.sh", f"cd /srv/app\ndocker run -v /srv/app/conf:/c x {TTS} --deploy-config /c/a.yaml"),
        ("a.sh", f"docker run -p80:80 -v./conf:/c x {TTS} --deploy-config /c/a.yaml"),
        ("a.sh", f"apptainer exec --nv omni.sif {TTS} --deploy-config conf/a.yaml"),
    ],
)
def test_a_file_is_found_where_the_server_has_it(write, name, text):
    write({name: text, "start.sh": f"{TTS} --deploy-config $FILE", "conf/a.yaml": "pipeline: voxcpm2"})
    assert problems() == ["error model-pipeline-mismatch conf/a.yaml:1"]


def test_a_file_that_only_the_server_has_is_no_mistake(write):
    write({"a.service": f"WorkingDirectory=/srv/app\nExecStart={TTS} --deploy-config /srv/app/a.yaml"})
    assert problems() == []


@pytest.mark.parametrize(
    ("script", "gpus", "release"),
    [
        (f"#SBATCH -G 1\nsrun {OMNI}", 1, "0.30.0"),
        (f"#SBATCH --mem=9G  # --gres=gpu:1\n{OMNI}", None, "0.30.0"),
        (f"#SBATCH --gres=gpu:2\nsingularity exec docker://vllm/vllm-omni:v0.18.0 {OMNI}", 2, "0.18.0"),
        (f"export CUDA_VISIBLE_DEVICES=0\napptainer exec --cleanenv a.sif {OMNI}", None, "0.30.0"),
        (f"srun --gpus=3 --container-image=vllm/vllm-omni:v0.18.0 {OMNI}", 3, "0.18.0"),
        (f"sbatch <<END\n#!/bin/sh\n#SBATCH --gpus=4\n{OMNI}\nEND\n", 4, "0.30.0"),
        (f"cat <<END | sbatch\n#!/bin/sh\n#SBATCH --gpus=4\n{OMNI}\nEND\n", 4, "0.30.0"),
    ],
)
def test_a_job(write, script, gpus, release):
    write({"job.sbatch": script})
    assert listed("gpus", "release") == [(gpus, release)]


@pytest.mark.parametrize(
    "script",
    [
        f"{TTS} \\\n  `# why` \\\n  -x",
        f"{TTS} `# why`\\\n  --deploy-config conf/*.yaml \\\n  -x",
        f"#\nssh host <<END\n{TTS} -x\nEND\n",
        f"cat > b.sh <<END\n#!/bin/sh\n{TTS} -x\nEND\n",
        f"cat > b.sh <<END\n#!/bin/sh\n{TTS} -x\nEND\nsh b.sh",
        f"#\n#\npm2 start '{TTS} -x'",
    ],
)
def test_forms_of_a_script(write, script):
    write({"a.sh": script})
    assert problems() == ["error unknown-flag a.sh:3"]
    assert len(listed("line")) == 1


def test_compose_applies_its_override_file(write):
    write({"compose.yaml": service(f"command: {OMNI}"), "compose.override.yaml": service(reserving(2))})
    assert listed("file", "gpus") == [("compose.override.yaml", 2)]


def test_another_compose_file_is_a_deployment_beside_its_base(write):
    base = service("image: vllm/vllm-omni:v0.18.0", f"command: {OMNI}", reserving(2))
    write({"compose.yaml": base, "compose.a.yaml": service(f"command: {TTS}"), "compose.b.yaml": service("init: true")})
    assert listed("file", "release", "gpus") == [(f"compose{it}.yaml", "0.18.0", 2) for it in (".a", ".b", "")]


def test_compose_adds_to_what_it_includes(write):
    write({"a.yaml": "include: [b.yaml]\n" + service(reserving(1)), "b.yaml": service(f"command: {OMNI}")})
    assert problems() == ["error too-few-gpus a.yaml:4"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.sh", f"# café\n\n\n{TTS} -x\n".encode("latin-1")),
        ("a.service", f"[Service]\r\r\rExecStart={TTS} -x\r".encode()),
        ("a.yaml", POD.replace("\n", "\r").encode()),
        ("a.yaml", POD.replace("\n", "\r\n").encode("utf-16")),
        ("a.yaml", service("image: x", f"command: {TTS} -x").encode("utf-16")),
    ],
)
def test_as_people_save_it(write, name, content):
    write({name: content})
    assert problems() == [f"error unknown-flag {name}:4"]
    assert "1 error in 1 file" in run("check").stdout


def test_what_powershell_pipes(write):
    assert problems("-", input=POD.encode("utf-16")) == ["error unknown-flag <stdin>:4"]


@pytest.mark.parametrize(
    ("before", "is_missing"),
    [
        ("python3 tools/generate.py --to conf", False),
        ("[ -d conf ] || git clone https://example.org/conf", False),
        ("if true; then curl -sLO https://example.org/a.yaml; fi", False),
        ("curl -s localhost:8000/health", True),
        ("python -c 'import torch'", True),
    ],
)
def test_an_earlier_command_may_make_the_file(write, before, is_missing):
    write({"a.sh": f"{before}\n{TTS} --deploy-config conf/a.yaml"})
    assert problems() == ["error unreadable-file a.sh:2"] * is_missing


def test_a_job_gives_its_gpus_to_the_script_that_it_runs(write):
    write({"job.sbatch": "#SBATCH --gpus=1\ncd /scratch/app\napptainer exec a.sif bash bin/a.sh", "bin/a.sh": OMNI})
    assert problems() == ["error too-few-gpus job.sbatch:1"]


def test_the_api_server_module_takes_only_vllms_flags(write):
    module = "python -m vllm_omni.entrypoints.openai.api_server Qwen/Qwen-Image --omni"
    write({"good.sh": f"{module} --port 1\n", "bad.sh": f"{module} \\\n  --vae-use-tiling\n"})
    assert problems() == ["error unknown-flag bad.sh:2"]


def test_an_overlong_path_is_not_quoted_whole(write):
    result = run("check", "x" * 5000)
    assert (result.exit_code, "does not exist" in result.output, len(result.output) < 500) == (2, True, True)


@pytest.mark.parametrize(
    ("submit", "directives", "gpus"),
    [
        ("sbatch job", "--gres=gpu:1\n#SBATCH --gres gpu:2", 2),
        ("sbatch -J job --gres=gpu:3 job", "--gres=gpu:1", 3),
        ("SBATCH_GPUS=3 sbatch --parsable job", "-G1", 3),
        ("ID=$(sbatch -G 3 job)", "--gpus=1", 3),
        ("sbatch $OPTIONS job", "--gres=gpu:1", None),
        ("sbatch --gres=gpu:$N job", "--gres=gpu:1", None),
        ("sbatch --gpus=2 job", "--gres=gpu:1", None),
        ("sbatch --exclusive job", "--gres=gpu:1", None),
        ("sbatch -N2 job", "--gpus=4", None),
        ("sbatch job", "--gres=gpu:a100:1,gpu:v100:1", None),
        ("sbatch job", "--mem=1G\nset -e\n#SBATCH --gpus=1", None),
    ],
)
def test_the_gpus_of_a_submitted_job(write, submit, directives, gpus):
    write({"submit.sh": submit, "job": f"#!/bin/sh\n#SBATCH {directives}\n{OMNI}"})
    assert listed("file", "gpus") == [("submit.sh", gpus)]


@pytest.mark.parametrize(
    ("rest", "line"),
    [
        (" \\\n  # --omni \\\n  --port 1", 2),
        (" \\\n  # why\n  --port 1 \\\n  --omni", 4),
        (" \\ \n  --omni", 2),
        ("\n  --omni", 2),
        ("\n# --omni is not wanted", None),
    ],
)
def test_a_command_that_ends_before_its_omni_flag(write, rest, line):
    write({"a.sh": TTS.removesuffix(" --omni") + rest, "b.sh": TTS})
    assert problems() == ([f"error omni-not-reached a.sh:{line}"] if line else [])


def test_a_drop_in_replaces_the_command(write):
    write({"a.service": f"[Service]\nExecStart={TTS} -y", "a.service.d/b.conf": f"ExecStart=\nExecStart={TTS} -x"})
    assert problems() == problems("a.service") == ["error unknown-flag a.service.d/b.conf:2"]
    assert len(listed("line")) == 1
