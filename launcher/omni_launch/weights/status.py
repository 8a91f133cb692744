"""List what a store holds."""

import shutil
from contextlib import suppress
from typing import Any

from omni_launch.weights import folders
from omni_launch.weights.root_checks import metadata_problems
from omni_launch.weights.store import Store


def status(store: Store) -> dict[str, Any]:
    return {
        "filesystem": store.native.filesystem_type,
        "size_bytes": folders.size_of(store.root),
        "free_bytes": shutil.disk_usage(store.root).free,
        "entries": [_describe(store, entry) for entry in folders.entries(store.root)],
        "problems": metadata_problems(store.root),
    }


def _describe(store: Store, entry: folders.StoreEntry) -> dict[str, Any]:
    model = reason = activity = None
    with suppress(OSError, ValueError):
        model = store.manifest(entry).identity.source.model_id
    if entry.state == "denied":
        reason = "not fully published"
        with suppress(OSError, ValueError):
            reason = str(folders.read_json(folders.deny_marker(store.root, entry.key)).get("reason"))
    elif entry.state == "quarantined":
        reason = entry.path.name.removeprefix(entry.key).strip(".").partition(".")[0] or None
    if entry.state != "quarantined":
        if store.is_locked(folders.build_lock(store.root, entry.key)):
            activity = "building"
        elif entry.state != "temporary" and store.is_locked(folders.artifact_lock(store.root, entry.key)):
            activity = "reading"
    return {
        "state": entry.state,
        "key": entry.key,
        "path": str(entry.path.relative_to(store.root)),
        "size_bytes": folders.size_of(entry.path),
        "model": model,
        "activity": activity,
        "reason": reason,
    }
