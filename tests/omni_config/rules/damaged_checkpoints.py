"""Ways to damage a folder of weights. The engine's tests load the same ones for real."""

import json

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"


def weights_in(folder):
    return next(folder.glob("*model.safetensors"))


def index(folder, *shards):
    weight_map = {f"tensor.{number}": shard for number, shard in enumerate(shards)}
    (folder / f"{weights_in(folder).name}.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": weight_map})
    )


def resize(folder, by):
    with weights_in(folder).open("r+b") as stream:
        stream.truncate(stream.seek(0, 2) + by)


def lose_the_blob(folder):
    path = weights_in(folder)
    path.unlink()
    path.symlink_to("../blobs/gone")


def shard_beside_a_stale_file(folder):
    whole = weights_in(folder)
    index(folder, "model-00001-of-00001.safetensors")
    whole.rename(folder / "model-00001-of-00001.safetensors")
    whole.write_text(LFS_POINTER)


# What is done, and what the finding says; None if the checkpoint still loads.
DAMAGE = {
    "no weights": (lambda folder: weights_in(folder).unlink(), "holds no weights"),
    "a broken link": (lose_the_blob, "holds no weights"),
    "a missing shard": (lambda folder: index(folder, "model-00002-of-00002.safetensors"), "names model-00002-of-00002"),
    "an empty index": (index, "no valid index"),
    "cut short": (lambda folder: resize(folder, -1), "where its header says"),
    "too long": (lambda folder: resize(folder, 1), "where its header says"),
    "empty": (lambda folder: weights_in(folder).write_bytes(b""), "is empty"),
    "a pointer": (lambda folder: weights_in(folder).write_text(LFS_POINTER), "git-LFS pointer"),
    "a stale file": (shard_beside_a_stale_file, None),
    "an unused pickle": (lambda folder: (folder / "pytorch_model.bin").write_text(LFS_POINTER), None),
}
