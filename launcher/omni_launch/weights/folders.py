"""Read a store's folders without the engine, without writing and without following a link."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from omni_launch.contracts.errors import LaunchError

FOLDERS = ("locks", "artifacts", "tmp", "quarantine", "deny")
DOMAIN_FILE = "domain.json"
POLICY_FILE = "domain-policy.json"
INIT_LOCK = "locks/domain-init.lock"
State = Literal["ready", "denied", "quarantined", "temporary"]

_KEY = re.compile(r"[0-9a-f]{64}(?=\.|$)")
_MAX_METADATA_BYTES = 64 << 20


class WeightsError(LaunchError):
    """The store cannot be used as asked; the message says why."""


class NoStore(WeightsError):
    """The path names no store."""


@dataclass(frozen=True)
class StoreEntry:
    state: State
    key: str
    path: Path


def build_lock(root: Path, key: str) -> Path:
    return root / "locks" / f"{key}.build.lock"


def artifact_lock(root: Path, key: str) -> Path:
    return root / "locks" / f"{key}.artifact.lock"


def deny_marker(root: Path, key: str) -> Path:
    return root / "deny" / f"{key}.json"


def artifacts(root: Path) -> list[StoreEntry]:
    """The published artifacts, ready or denied."""
    found = []
    for key, path in _keyed(root / "artifacts"):
        with suppress(FileNotFoundError):
            # The engine sets the sticky bit on an artifact that it has not finished publishing or moving.
            is_denied = path.lstat().st_mode & stat.S_ISVTX or os.path.lexists(deny_marker(root, key))
            if path.name == key:
                found.append(StoreEntry("denied" if is_denied else "ready", key, path))
    return found


def leftovers(root: Path) -> list[StoreEntry]:
    quarantined = [StoreEntry("quarantined", key, path) for key, path in _keyed(root / "quarantine")]
    return quarantined + [StoreEntry("temporary", key, path) for key, path in _keyed(root / "tmp")]


def entries(root: Path) -> list[StoreEntry]:
    published = artifacts(root)
    keys = {entry.key for entry in published}
    lone_markers = [StoreEntry("denied", key, path) for key, path in _keyed(root / "deny") if key not in keys]
    return published + lone_markers + leftovers(root)


def _keyed(folder: Path) -> Iterator[tuple[str, Path]]:
    if is_folder(folder):
        for path in sorted(folder.iterdir()):
            if match := _KEY.match(path.name):
                yield match[0], path


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def size_of(path: Path) -> int:
    """The bytes of the regular files at or under a path. Others may be adding and removing files meanwhile."""
    files = (
        (os.path.join(top, name) for top, _, names in os.walk(path) for name in names) if is_folder(path) else [path]
    )
    total = 0
    for file in files:
        with suppress(OSError):
            info = os.lstat(file)
            total += info.st_size if stat.S_ISREG(info.st_mode) else 0
    return total


def read_json(path: Path) -> dict[str, Any]:
    """Read a metadata file; raises OSError or ValueError."""
    info = path.lstat()
    if not stat.S_ISREG(info.st_mode) or info.st_size > _MAX_METADATA_BYTES:
        raise ValueError(f"{path.name} is not a regular file of at most {format_size(_MAX_METADATA_BYTES)}")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise ValueError(f"{path.name} is not valid JSON") from None
    if not isinstance(document, dict):
        raise ValueError(f"{path.name} does not hold a JSON object")
    return document


def format_size(size: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(size) >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def describe_lock(path: Path) -> str:
    """Name a lock and, where the kernel shows them, the processes that hold it."""
    holders: list[str] = []
    with suppress(OSError):
        info = path.stat()
        inode = f"{os.major(info.st_dev):02x}:{os.minor(info.st_dev):02x}:{info.st_ino}"
        holders = re.findall(rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) {inode} ", Path("/proc/locks").read_text(), re.M)
    return f"{path} (held by process {', '.join(sorted(set(holders)))})" if holders else str(path)


def lock_timed_out(path: Path, seconds: float) -> str:
    return f"timed out after {seconds:g} s waiting for the lock on {describe_lock(path)}"
