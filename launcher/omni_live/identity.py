"""Which deployment a role belongs to, and whether a replica may join a frontend."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".gguf", ".onnx", ".ckpt")
_SAMPLES_PER_FILE = 64
_SAMPLE_BYTES = 4096


class Identity(TypedDict, total=False):
    """A field that is unknown is absent or empty."""

    launch: str
    """Random, from a launcher that runs the frontend and every replica itself."""
    name: str
    """What the launchers of one deployment have in common."""
    model: str
    revision: str
    pipeline: str
    weights: dict[str, str]
    """A digest of each weight file, by its path in the model."""


def refusal(frontend: Identity, replica: Identity) -> str | None:
    """Why the replica may not join."""
    if replica.get("launch"):
        return None if replica["launch"] == frontend.get("launch") else "another launcher started it"
    name = frontend.get("name") or frontend.get("launch")
    if name and replica.get("name") and replica["name"] != name:
        return "it was started with other settings, or under another OMNI_LAUNCH_DEPLOYMENT"
    if frontend.get("pipeline") and replica.get("pipeline") and replica["pipeline"] != frontend["pipeline"]:
        return f"it runs the pipeline {replica['pipeline']}, and the frontend runs {frontend['pipeline']}"
    return _other_model(frontend, replica)


def _other_model(frontend: Identity, replica: Identity) -> str | None:
    """Hosts may keep one model under different paths, or only the files of their own stages."""
    ours, theirs = frontend.get("weights", {}), replica.get("weights", {})
    shared = ours.keys() & theirs.keys()
    if different := [name for name in shared if ours[name] != theirs[name]]:
        return f"its {min(different)} differs from the frontend's"
    # Models of one family may have a component in common, so each component that both have must match.
    if shared and _components(shared) == _components(ours) & _components(theirs):
        return None
    if not replica.get("model"):
        return "it does not say which model it runs" if frontend.get("launch") else None
    if replica["model"] != frontend.get("model"):
        return "it runs another model than the frontend"
    if "revision" in replica and replica["revision"] != frontend.get("revision"):
        return "it runs another revision of the model than the frontend"
    return None


def _components(files: Iterable[str]) -> set[str]:
    return set(map(os.path.dirname, files))


def with_weights(identity: Identity) -> Identity:
    """Reads samples only, since a checkpoint can take minutes to read whole."""
    if (folder := _folder(identity)) is None:
        return identity
    weights = {}
    for path in folder.rglob("*"):
        if path.suffix in _WEIGHT_SUFFIXES:
            with suppress(OSError):
                weights[str(path.relative_to(folder))] = _digest(path)
    return identity | Identity(weights=weights)


def _folder(identity: Identity) -> Path | None:
    if os.path.isdir(identity["model"]):
        return Path(identity["model"])
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        return Path(snapshot_download(identity["model"], revision=identity["revision"] or None, local_files_only=True))
    return None


def _digest(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES_PER_FILE)):
            digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, offset))
    return digest.hexdigest()[:16]
