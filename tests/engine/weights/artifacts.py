"""Build BF16 artifacts in a real store, the way a serving engine opens it."""

import hashlib
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import torch

from omni_launch.weights.store import engine

runtime = engine()
filesystem = engine("filesystem")
METADATA = runtime.ValidationLevel.MANIFEST_AND_METADATA
FULL = runtime.ValidationLevel.FULL_CHECKSUM


def open_store(root, **capacity):
    domain = runtime.StorageDomainPolicy(root=Path(root), storage_class=filesystem.detect_storage_class(Path(root)))
    return filesystem.FilesystemHostWeightStore(domain, runtime.CapacityPolicy(**capacity), runtime.IntegrityPolicy())


@dataclass
class Weights:
    """One model's tensors, and the engine's producer for them. `step` is told how far a build has got."""

    name: str
    step: object = field(default=lambda point: None)

    @property
    def identity(self):
        return runtime.WeightArtifactIdentity(
            schema_version=1,
            source=runtime.WeightSourceIdentity(self.name, "main", "random"),
            component=runtime.ComponentIdentity("transformer", "whole"),
            representation=runtime.WeightRepresentation("dense", "bfloat16"),
            layout=runtime.RuntimeWeightLayout("final"),
            adaptation=runtime.AdaptationIdentity(),
            producer=runtime.ProducerIdentity("random", "1", "random", "manifest", "restorer"),
        )

    @property
    def key(self):
        return self.identity.key

    @property
    def spec(self):
        return runtime.WeightProductionSpec("random", (self.identity,), runtime.ProductionSourceMode.FINALIZED_MODEL)

    def tensors(self):
        generator = torch.Generator().manual_seed(int.from_bytes(hashlib.sha256(self.name.encode()).digest()[:4]))
        return {f"block{index}": torch.randn(128, 256, generator=generator).bfloat16() for index in range(4)}

    def produce(self, writer):
        self.step("started")
        for name, tensor in self.tensors().items():
            spec = runtime.TensorWriteSpec(name, tuple(tensor.shape), tensor.dtype)
            with writer.open_tensor_file(f"{name}.safetensors", (spec,)) as file:
                file.write_rows(name, 0, tensor[:64])
                self.step(f"half of {name}")
                file.write_rows(name, 64, tensor[64:])
        return runtime.ProductionMetadata("manifest", "restorer")

    def matches(self, lease):
        expected = self.tensors()
        return lease.tensors.keys() == expected.keys() and all(
            lease.tensors[name].dtype == torch.bfloat16 and torch.equal(lease.tensors[name], tensor)
            for name, tensor in expected.items()
        )

    def get(self, store, validation=METADATA, timeout=60):
        request = runtime.BuildRequest(self.identity)
        return store.get_or_build(request, self, validation=validation, deadline=time.monotonic() + timeout)

    def build(self, store, validation=METADATA):
        self.get(store, validation).lease.close()
        return self

    def flip_a_bit(self, store):
        payload = store.artifacts_dir / self.key / "block2.safetensors"
        data = bytearray(payload.read_bytes())
        data[-1] ^= 1
        overwrite(payload, data)

    def quarantine_a_copy(self, store):
        """Have the engine quarantine a corrupt copy and build a sound one."""
        self.build(store).flip_a_bit(store)
        return self.build(store, FULL)

    def die_while_building(self, store):
        if (pid := os.fork()) == 0:
            try:
                Weights(self.name, lambda point: point == "half of block2" and os._exit(0)).get(store)
            finally:
                os._exit(1)
        assert os.waitpid(pid, 0)[1] == 0
        return self


def overwrite(path, data):
    path.chmod(0o644)
    path.write_bytes(data)
    path.chmod(0o444)
