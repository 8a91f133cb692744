"""Open the engine's own store and take its locks. Only the `weights` commands come here: it imports torch."""

import importlib
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from omni_launch.weights import folders
from omni_launch.weights.folders import NoStore, WeightsError
from omni_launch.weights.root_checks import SERVING_CAPACITY, folder_problems

_PACKAGE = "vllm_omni.host_weight_runtime"


class LockTimeout(WeightsError):
    pass


def engine(submodule: str = "") -> ModuleType:
    """The engine's store package, or a module of it.

    The package needs only torch and safetensors. It is loaded without running `vllm_omni/__init__.py`, which imports
    all of vLLM, takes several times as long and logs to standard output.
    """
    if _PACKAGE not in sys.modules:
        parent = importlib.util.find_spec("vllm_omni")
        source = Path(parent.origin).parent / "host_weight_runtime/__init__.py" if parent and parent.origin else None
        spec = importlib.util.spec_from_file_location(_PACKAGE, source) if source and source.exists() else None
        if spec is None or spec.loader is None:
            raise WeightsError(
                f"{sys.executable} has no vllm-omni with a host weight store; run this in the engine's environment"
            )
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[_PACKAGE])
        except ImportError as error:
            del sys.modules[_PACKAGE]
            raise WeightsError(f"the engine's store cannot be loaded: {error}") from None
    return importlib.import_module(f"{_PACKAGE}.{submodule}" if submodule else _PACKAGE)


class Store:
    """An existing store, with every lock wait bounded.

    Opening one makes the engine create whatever part is missing, so `read_only` refuses an incomplete store.
    """

    def __init__(self, root: Path, lock_timeout: float, *, read_only: bool = False) -> None:
        self.root = Path(os.path.realpath(root.expanduser()))
        self.lock_timeout = lock_timeout
        self.read_only = read_only
        if not os.path.lexists(self.root):
            raise NoStore(f"{root} does not exist")
        has_folders = all(os.path.lexists(self.root / name) for name in ("locks", "artifacts"))
        if os.access(self.root, os.R_OK) and not (has_folders or os.path.lexists(self.root / folders.DOMAIN_FILE)):
            raise NoStore(f"{root} is not a host weight store: it has no {folders.DOMAIN_FILE}")
        if problems := folder_problems(self.root):
            raise WeightsError("\n".join(problems))
        # Another process may be creating the store just now.
        with self.lock(self.root / folders.INIT_LOCK, exclusive=False, create=False):
            parts = (*folders.FOLDERS, folders.DOMAIN_FILE, folders.POLICY_FILE, folders.INIT_LOCK)
            missing = [part for part in parts if not os.path.lexists(self.root / part)]
        if missing and read_only:
            raise WeightsError(
                f"{root} lacks {', '.join(missing)}, which opening it would create; `omni-launch weights verify` does"
            )
        self.native = self._open()

    def _open(self) -> Any:
        runtime, filesystem = engine(), engine("filesystem")
        try:
            # The engine refuses any policy but the stored one. Where none is stored, ask for what serving asks for.
            domain = self._stored(folders.DOMAIN_FILE)
            capacity = self._stored(folders.POLICY_FILE)
            return filesystem.FilesystemHostWeightStore(
                runtime.StorageDomainPolicy(
                    root=self.root,
                    scope=runtime.StorageScope(domain.get("scope", "node")),
                    domain_id=domain.get("domain_id", "node"),
                    storage_class=filesystem.detect_storage_class(self.root),
                ),
                runtime.CapacityPolicy(**{key: capacity.get(key, value) for key, value in SERVING_CAPACITY.items()}),
                runtime.IntegrityPolicy(),
                # The engine takes no time-out of zero.
                wait=runtime.WaitPolicy(max(self.lock_timeout, 0.001)),
            )
        except (runtime.HostWeightError, ValueError) as error:
            if isinstance(error.__cause__, TimeoutError):
                raise LockTimeout(folders.lock_timed_out(self.root / folders.INIT_LOCK, self.lock_timeout)) from None
            raise WeightsError(f"the engine refuses the store at {self.root}: {error}") from None

    def _stored(self, name: str) -> dict[str, Any]:
        return folders.read_json(self.root / name) if os.path.lexists(self.root / name) else {}

    @contextmanager
    def lock(self, path: Path, *, exclusive: bool, create: bool = True) -> Iterator[None]:
        if (self.read_only or not create) and not os.path.lexists(path):
            # Nobody holds a lock whose file is missing, and taking it would create the file.
            yield
            return
        try:
            held = engine("filesystem.locks").FileLock(
                path, exclusive=exclusive, deadline=time.monotonic() + self.lock_timeout
            )
        except TimeoutError:
            raise LockTimeout(folders.lock_timed_out(path, self.lock_timeout)) from None
        with held:
            yield

    def is_locked(self, path: Path) -> bool:
        return bool(engine("filesystem.locks").lock_is_active(path))

    def manifest(self, entry: folders.StoreEntry) -> Any:
        """An artifact's manifest, which holds the identity that the engine asks for; raises OSError or ValueError."""
        if not folders.is_folder(entry.path):
            raise ValueError("it is not a folder")
        # The engine would wait for ever on a named pipe.
        if odd := [file.name for file in entry.path.iterdir() if file.is_symlink() or not file.is_file()]:
            raise ValueError(f"{odd[0]!r} is not a regular file")
        try:
            manifest = engine().WeightManifest.from_dict(folders.read_json(entry.path / "manifest.json"))
        except TypeError as error:
            raise ValueError(f"manifest.json is malformed: {error}") from None
        if manifest.identity.key != entry.key:
            raise ValueError(f"its manifest describes another artifact, {manifest.identity.key}")
        return manifest
