"""What we read of a Compose project is what `docker compose config` prints, or unknown."""

import json
import os
import re
import subprocess
from collections import Counter

import pytest

from omni_config.project.filesystem import Filesystem, read_text
from omni_config.project.readers.compose import Service
from omni_config.project.readers.compose_files import services_of
from omni_config.project.readers.manifests import read_documents
from omni_config.project.tree import Tree
from tests.conda_forge import from_conda_forge
from tests.omni_config.project.readers.compose_projects import OUTSIDE, project

PROJECTS = int(os.environ.get("COMPOSE_PROJECTS", 20))
FILES = ("/c/a.yaml", "/c/inner/a.yaml", "/d/a.yaml")


@pytest.fixture(scope="module")
def compose():
    program = from_conda_forge("compose", ["docker-compose=5"], ["docker-compose"]) / "docker-compose"

    def services_in(folder):
        command = [program, "--project-name=test", "config", "--format=json"]
        done = subprocess.run(command, cwd=folder, env={"HOME": str(folder), **OUTSIDE}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        # It prints a Compose file, in which a dollar sign is doubled.
        return json.loads(done.stdout.replace("$$", "$"))["services"]

    return services_in


def ours(folder):
    tree = Tree(str(folder))
    host, services = Filesystem(tree, (str(folder),)), {}
    for name in ("compose.yaml", "compose.override.yaml"):
        (document,) = read_documents(read_text(tree, str(folder / name)))
        services |= {name: Service(layers, host).started() for name, layers in services_of(document, host).items()}
    return services


def is_certain(text):
    return not (text.unknown or text.is_optional)


def may_be(text, value):
    parts = (".*" if it.unknown or it.optional else re.escape(it.text) for it in text.pieces)
    return re.fullmatch("".join(parts), value, re.DOTALL)


def gpus_of(service):
    requests = service.get("deploy", {}).get("resources", {}).get("reservations", {}).get("devices", [])
    requests = requests + service.get("gpus", [])
    ids = [it for request in requests for listed in request.get("device_ids", ()) for it in listed.split(",")]
    counts = [request.get("count", -1) for request in requests if "device_ids" not in request]
    return "all" if -1 in counts or any(it.endswith("all") for it in ids) else len(ids) + sum(counts)


def file_of(service, path):
    above = [it for it in service.get("volumes", ()) if f"{path}/".startswith(it["target"].rstrip("/") + "/")]
    volume = max(above, key=lambda it: len(it["target"].rstrip("/")), default={})
    return volume["source"] + path.removeprefix(volume["target"].rstrip("/")) if volume.get("type") == "bind" else None


def comparisons(argv, around, real):
    """Of each thing: what it is, whether we are certain of it, and whether we agree."""
    words = [*(real["entrypoint"] or ()), *(real["command"] or ())]
    # An unknown part may be any number of words.
    certain = next((at for at, word in enumerate(argv) if not is_certain(word)), None)
    yield "command", certain is None, [word.value for word in argv[:certain]] == words[:certain]
    variables = real.get("environment", {})
    for name in sorted({*variables, *around.environment}):
        value, theirs = around.environment.get(name), variables.get(name)
        if value is None or theirs is None:
            yield f"variable {name}", False, theirs is None and (value is None or not is_certain(value))
        else:
            yield f"variable {name}", is_certain(value), may_be(value, theirs)
    if gpus_of(real):
        yield "gpus", around.gpus is not None, around.gpus is None or around.gpus.number == gpus_of(real)
    else:
        yield "absent gpus", True, around.gpus is None
    for path in FILES:
        found, theirs = around.files.find(path), file_of(real, path)
        if found or theirs:
            yield (
                f"file {path}",
                found is not None,
                found is None or found == theirs or not os.path.exists(theirs or "/"),
            )


@pytest.mark.timeout(900)
def test_what_we_read_is_equal_or_unknown(compose, tmp_path):
    different, compared, certain = [], Counter(), Counter()
    for seed in range(PROJECTS):
        folder = tmp_path / str(seed)
        for name, text in project(seed).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        real, read = compose(folder), ours(folder)
        assert read.keys() == real.keys()
        for name, (argv, around) in read.items():
            for what, is_known, agrees in comparisons(argv, around, real[name]):
                compared[what.split()[0]] += 1
                certain[what.split()[0]] += is_known
                if not agrees:
                    different.append(f"{folder}: {what} of {name}")
    assert not different, "\n".join(different)
    # To call everything unknown would pass too.
    assert all(certain[it] > compared[it] / 4 for it in ("command", "variable", "gpus", "file")), (certain, compared)
