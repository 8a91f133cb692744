"""Remove quarantined entries and what dead builders left."""

import os
import shutil
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal

from omni_launch.weights import folders
from omni_launch.weights.store import LockTimeout, Store

Action = Literal["removed", "would-remove", "kept", "failed"]


@dataclass(frozen=True)
class Cleaned:
    state: folders.State
    key: str
    path: str
    size_bytes: int
    action: Action
    message: str | None


def clean(store: Store) -> list[Cleaned]:
    """Clean a store, or say what would be cleaned if it was opened read-only."""
    results = []

    def record(entry: folders.StoreEntry, size: int, action: Action, message: str | None = None) -> None:
        path = str(entry.path.relative_to(store.root))
        results.append(Cleaned(entry.state, entry.key, path, size, action, message))

    leftovers = sorted(folders.leftovers(store.root), key=lambda entry: entry.key)
    for key, group in groupby(leftovers, key=lambda entry: entry.key):
        entries = list(group)
        try:
            # A builder holds the build lock for as long as its folder exists, so the lock tells that it is dead; the
            # process id in the folder's name may be reused or belong to another container. The engine moves entries to
            # quarantine under the exclusive artifact lock. Sharing that lock lets readers of a rebuilt artifact go on.
            with (
                store.lock(folders.build_lock(store.root, key), exclusive=True),
                store.lock(folders.artifact_lock(store.root, key), exclusive=False),
            ):
                for entry in entries:
                    if os.path.lexists(entry.path):
                        record(entry, folders.size_of(entry.path), *_dispose(entry.path, store.read_only))
        except (LockTimeout, OSError) as error:
            for entry in entries:
                action: Action = "kept" if isinstance(error, LockTimeout) else "failed"
                record(entry, folders.size_of(entry.path), action, str(error))
    return results


def _dispose(path: Path, dry_run: bool) -> tuple[Action, str | None]:
    if dry_run:
        return "would-remove", None
    try:
        remove(path)
    except OSError as error:
        return "failed", str(error)
    return "removed", None


def remove(path: Path) -> None:
    """Remove a read-only tree. Working through descriptors keeps a link, even one swapped in, from being followed."""
    parent = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if not folders.is_folder(path):
            os.unlink(path.name, dir_fd=parent)
            return
        for name, _, _, folder in os.fwalk(path.name, dir_fd=parent):
            if os.fstat(folder).st_dev != os.fstat(parent).st_dev:
                raise OSError(f"another filesystem is mounted at {path.parent / name}")
            os.fchmod(folder, 0o700)
        shutil.rmtree(path.name, dir_fd=parent)
    finally:
        os.close(parent)
