"""Checksum every published artifact with the engine's own validation."""

import os
import time
from dataclasses import dataclass
from typing import Literal

from omni_launch.weights import folders
from omni_launch.weights.progress import ReadProgress
from omni_launch.weights.store import LockTimeout, Store, engine

Result = Literal["ok", "corrupt", "denied", "unchecked"]


@dataclass(frozen=True)
class Verdict:
    key: str
    size_bytes: int
    result: Result
    message: str | None


def verify(store: Store, *, deny: bool = False, progress: ReadProgress | None = None) -> list[Verdict]:
    """With `deny`, corrupt artifacts get the engine's deny marker, after which no stage loads them."""
    sizes = {entry: folders.size_of(entry.path) for entry in folders.artifacts(store.root)}
    verdicts = []
    for entry, size in sizes.items():
        if progress:
            progress.begin(entry.key[:12], size, sum(sizes.values()))
        try:
            with store.lock(folders.artifact_lock(store.root, entry.key), exclusive=False):
                if os.path.lexists(entry.path):
                    verdicts.append(Verdict(entry.key, size, *_check(store, entry, deny)))
        except (LockTimeout, OSError) as error:
            verdicts.append(Verdict(entry.key, size, "unchecked", str(error)))
    return verdicts


def _check(store: Store, entry: folders.StoreEntry, deny: bool) -> tuple[Result, str | None]:
    runtime = engine()
    try:
        identity = store.manifest(entry).identity
    except (FileNotFoundError, PermissionError, ValueError) as error:
        # This needs no marker: the engine's default validation refuses it too.
        return "corrupt", str(error)
    full = runtime.ValidationLevel.FULL_CHECKSUM
    if deny:
        found = store.native.lookup(identity, validation=full, deadline=time.monotonic() + store.lock_timeout)
        if found.lease is not None:
            found.lease.close()
    else:
        found = store.native.inspect_artifact(identity, validation=full)
    if found.status is runtime.StoreStatus.HIT:
        return "ok", None
    if found.status is not runtime.StoreStatus.INVALID:
        return "unchecked", found.failure.message if found.failure else "it has disappeared"
    return "denied" if found.failure.code is runtime.FailureCode.ARTIFACT_DENIED else "corrupt", found.failure.message
