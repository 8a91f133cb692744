"""Measure whether fetching tensors again and again keeps private memory that reusing them does not."""

import gc
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from omni_launch.weights import folders
from omni_launch.weights.folders import WeightsError
from omni_launch.weights.store import Store, engine


def private_bytes() -> int:
    """Anonymous memory, swapped out or not. Pages of a mapped payload belong to the page cache and do not count."""
    sizes = re.findall(r"^(?:Anonymous|Swap): +(\d+) kB", Path("/proc/self/smaps_rollup").read_text(), re.M)
    return sum(map(int, sizes)) << 10


def retention(store: Store, key_prefix: str, reads: int) -> dict[str, Any]:
    ready = [
        each for each in folders.artifacts(store.root) if each.state == "ready" and each.key.startswith(key_prefix)
    ]
    if not ready:
        raise WeightsError(
            f"{store.root} has no ready artifact" + (f" whose key starts with {key_prefix}" if key_prefix else "")
        )
    entry = ready[0]
    with store.lock(folders.artifact_lock(store.root, entry.key), exclusive=False), ExitStack() as files:
        from safetensors import safe_open

        manifest = _valid_manifest(store, entry)
        handles = {
            file.file_name: files.enter_context(safe_open(entry.path / file.file_name, framework="pt"))
            for file in manifest.files
        }

        def fetch(index: int) -> Any:
            tensor = manifest.tensors[index]
            return handles[tensor.file_name].get_tensor(tensor.storage_key)

        # Cached reuse goes first: it could otherwise hide its own growth in memory that the other freed.
        cached = measure(cache(fetch), len(manifest.tensors), reads)
        repeated = measure(fetch, len(manifest.tensors), reads)
    return {
        "key": entry.key,
        "tensors": len(manifest.tensors),
        "reads": reads,
        "torch": version("torch"),
        "safetensors": version("safetensors"),
        "cached": cached,
        "repeated": repeated,
    }


def _valid_manifest(store: Store, entry: folders.StoreEntry) -> Any:
    try:
        identity = store.manifest(entry).identity
    except (OSError, ValueError) as error:
        raise WeightsError(f"artifact {entry.key} is corrupt: {error}") from None
    found = store.native.inspect_artifact(identity, validation=engine().ValidationLevel.MANIFEST_AND_METADATA)
    if found.manifest is None:
        raise WeightsError(f"artifact {entry.key} cannot be read: {found.failure.message if found.failure else 'gone'}")
    return found.manifest


def measure(fetch: Callable[[int], Any], tensors: int, reads: int) -> dict[str, float]:
    def read(count: int) -> int:
        for number in range(count):
            fetch(number % tensors).view(-1)[:1].tolist()
        gc.collect()
        return private_bytes()

    # What the first reads allocate is set-up, not growth.
    before = read(max(tensors, 100))
    started = time.perf_counter()
    growth = read(reads) - before
    return {
        "growth_bytes": growth,
        "bytes_per_read": round(growth / reads, 1),
        "seconds": round(time.perf_counter() - started, 3),
    }
