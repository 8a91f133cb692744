"""Where the release comes from."""

import json

import pytest
import yaml

from omni_config.model import limits
from tests.omni_config.project.repositories import TTS, listed, run

GIT = "https://example.org/vllm-project/vllm-omni"
COMMIT = "0123456789abcdef0123456789abcdef01234567"
IMAGE = "FROM vllm/vllm-omni:v0.26.0\n"
BY_ARGUMENT = "ARG TAG=v0.24.0\nFROM vllm/vllm-omni:${TAG}\n"
LOCKED = '[[package]]\nname = "vllm-omni"\nversion = "0.26.0"\n'
OURS = f"docker run registry.example.org/team/tts:3 {TTS}\n"
ELSEWHERE = {"other/requirements.txt": "vllm-omni==0.28.0"}


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("requirements.txt", "vllm-omni==0.24.0\n# vllm-omni==0.28.0\nvllm_omni[dev] == 0.26.0  # why", "0.26.0"),
        ("requirements.txt", b"\xef\xbb\xbfvllm-omni==0.26.0\r\n", "0.26.0"),
        ("requirements.txt", "vllm-omni>=0.24,<0.27", "0.26.0"),
        ("requirements.txt", "vllm-omni<=0.25.1", "0.25.1"),
        ("requirements.txt", "vllm-omni>=0.24", None),
        ("requirements.txt", "my-vllm-omni==0.24.0\nvllm-omni-tools==0.24.0", None),
        ("requirements.txt", f"vllm-omni @ git+{GIT}.git@v0.26.0", "0.26.0"),
        ("requirements.txt", f"-e git+{GIT}@v0.26.0rc1#egg=vllm-omni", "0.26.0rc1"),
        ("requirements.txt", f"git+{GIT}.git@{COMMIT}", COMMIT[:12]),
        ("requirements.txt", f"vllm-omni@git+{GIT}.git", "main"),
        ("requirements.txt", f"{GIT}/archive/refs/tags/v0.26.0.tar.gz", "0.26.0"),
        ("requirements.txt", "https://example.org/vllm_omni-0.26.0-py3-none-any.whl", "0.26.0"),
        ("pyproject.toml", f'[tool.uv.sources]\nvllm-omni = {{ git = "{GIT}", tag = "v0.26.0" }}', "0.26.0"),
        ("pyproject.toml", f'[tool.uv.sources]\nvllm-omni = {{ git = "{GIT}" }}', "main"),
        ("pyproject.toml", '[tool.poetry.dependencies]\nvllm-omni = { version = "^0.26.0" }', "0.26.0"),
        ("pyproject.toml", '[project]\ndependencies = ["vllm-omni (>=0.24.0,<0.25.0)"]', "0.24.0"),
        ("pyproject.toml", f'[project.urls]\nengine = "{GIT}"', None),
        ("uv.lock", LOCKED.replace("\n", "\r\n").encode(), "0.26.0"),
        ("uv.lock", "#" * limits.FILE_BYTES + f"\n{LOCKED}", "0.26.0"),
        ("pdm.lock", LOCKED.replace("0.26.0", "0.27.0.dev3+g1234567"), "0.27.0.dev3"),
        ("Pipfile.lock", json.dumps({"vllm-omni": {"hashes": [], "version": "==0.26.0"}}, indent=4), "0.26.0"),
        ("Dockerfile", BY_ARGUMENT, "0.24.0"),
        ("Dockerfile", "FROM python\nARG V=0.26.0\nRUN pip install vllm-omni==$V", "0.26.0"),
        ("Dockerfile", f"FROM python\nRUN git clone {GIT}\nRUN cd vllm-omni && git checkout v0.26.0", "0.26.0"),
        ("Dockerfile", f"FROM python\nRUN git clone {GIT}.git\nRUN git clone x && git checkout v0.26.0", "main"),
        ("Dockerfile", "FROM vllm/vllm-omni:nightly", "nightly"),
        ("Dockerfile", "FROM vllm/vllm-openai:v0.26.0", None),
        ("setup/install.sh", "V=0.26.0\nuv pip install \\\n  vllm-omni==${V}", "0.26.0"),
        ("setup/install.sh", f"git clone {GIT}.git\ncd vllm-omni\ngit checkout v0.26.0", "0.26.0"),
        ("setup/install.sh", "# pip install vllm-omni==0.26.0", None),
        ("k8s/pod.yaml", "image: vllm/vllm-omni:v0.26.0", "0.26.0"),
        ("chart/values.yaml", "image:\n  repository: vllm/vllm-omni\n  tag: v0.26.0", "0.26.0"),
        ("README.md", "```\npip install vllm-omni==0.26.0\n```", "0.26.0"),
        ("README.md", "We once tried vllm-omni 0.26.0.", None),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_file_names_the_release(write, name, text, release):
    write({"bin/serve.sh": TTS, name: text})
    ((found, origin),) = listed("release", "release_from")
    assert (found, origin.partition(":")[0]) == ((release, name) if release else ("0.30.0", "default"))


def test_a_lock_file_says_what_a_range_has_come_to(write):
    write({"a.sh": TTS, "pyproject.toml": 'dependencies = ["vllm-omni>=0.24,<0.29"]', "uv.lock": LOCKED})
    assert listed("release", "release_from") == [("0.26.0", "uv.lock:2")]


@pytest.mark.parametrize(
    "files",
    [
        {"build.sh": "docker build --no-cache -t tts:dev image", "image/Dockerfile": IMAGE},
        {"build.sh": "N=tts\ndocker buildx build -f i/gpu.dockerfile \\\n -t=$N .", "i/gpu.dockerfile": IMAGE},
        {"build.sh": "docker build --build-arg TAG=v0.26.0 -t tts image", "image/Dockerfile": BY_ARGUMENT},
        {"Makefile": "NAME ?= tts\nall:\n\tdocker build -t $(NAME) image\n", "image/Dockerfile": IMAGE},
        {"compose.yaml": "services: {a: {image: tts, build: image}}", "image/Dockerfile": IMAGE},
        {"bin/Dockerfile": IMAGE},
    ],
)
def test_an_image_that_the_repository_builds(write, files):
    write({"bin/serve.sh": OURS} | files | ELSEWHERE)
    assert listed("release") == [("0.26.0",)]


def test_only_a_single_release_is_the_default_for_the_whole_repository(write):
    write({"bin/serve.sh": OURS, "deploy/a.yaml": "pipeline: voxcpm2", "README.md": "pip install vllm-omni==0.20.0"})
    write(ELSEWHERE | {"ignored/Dockerfile": IMAGE, ".gitignore": "ignored/"})
    assert listed("release", "release_from") == [("0.28.0", "other/requirements.txt:1")] * 2
    assert json.loads(run("render", "deploy/a.yaml", "--format=json").stdout)["target"] == "0.28.0"
    write({"third/Dockerfile": IMAGE})
    assert listed("release", "release_from") == [("0.30.0", "default")] * 2


def test_many_python_files_do_not_hide_the_release_of_a_manifest(write):
    container = {"name": "tts", "image": "vllm/vllm-omni:v0.26.0", "command": TTS.split()}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tts"}, "spec": {"containers": [container]}}
    write({"a.sh": TTS, "k8s/pod.yaml": yaml.safe_dump(pod)} | {f"src/m{number}.py": "" for number in range(201)})
    assert listed("release") == [("0.26.0",)] * 2


def test_the_latest_image_is_not_the_pinned_release(write):
    write({"a.sh": f"docker run vllm/vllm-omni:latest {TTS}", "Dockerfile": IMAGE})
    assert listed("release") == [("0.30.0",)]


def test_the_list_names_the_option_or_the_settings(write):
    write({"a.sh": TTS, "pyproject.toml": '[tool.omni-config]\ntarget = "0.28.0"'} | ELSEWHERE)
    assert listed("release_from") == [("pyproject.toml",)]
    assert " --target " in run("check", "--list", "--target=0.26.0").stdout
