"""`python -m omni_config.probe.classes FOLDER`, in the engine's interpreter, writes FOLDER/RELEASE.json.

It loads a sample of each diffusion class on one rank of one and of two, and follows each tensor of the checkpoint to
the weight that it ends in. The result has the fields of `omni_config.memory.loading.Part` for each component.
"""

import json
import math
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from omni_config.checkpoint.headers import Unreadable, without_numbers
from omni_config.probe.loader import Caps, Loader
from omni_config.releases.selection import select_release
from omni_config.sync.interpreter import installed_release

Held = list[dict[str, Any]]
_NOTHING = "(?!)"


def describe_class(loader: Loader, class_name: str, folder: Path) -> dict[str, Any]:
    """Writes the class's sample to `folder`. Raises Unreadable if the engine cannot build it."""

    def load(size: int, quantization: str | None = None) -> Held:
        arguments = {"parallel_config": {"tensor_parallel_size": size}, "quantization_config": quantization}
        request = {"kind": "diffusion", "model": folder, "arguments": arguments, "rank": 0, "trusts_code": False}
        held: Held = loader.load(request)["tensors"]
        return held

    sample = loader.load({"kind": "sample", "class_name": class_name, "model": folder, "trusts_code": False})
    alone = load(1)
    try:
        halved, quantizes = load(2, "fp8"), True
    except Unreadable:
        halved, quantizes = load(2), False
    return {name: _component(name, shapes, alone, halved, quantizes) for name, shapes in sample["shapes"].items()}


def _component(folder: str, shapes: dict[str, list[int]], alone: Held, halved: Held, quantizes: bool) -> dict[str, Any]:
    on_one, on_two = _elements_by_origin(folder, alone), _elements_by_origin(folder, halved)
    loaded = shapes.keys() & on_one.keys()
    matrices = {name for name in loaded if len(shapes[name]) > 1}
    if not matrices:
        return {"certain": False, "whole": "."}
    part: dict[str, Any] = {}
    if left_out := {name for name in shapes.keys() - loaded if len(shapes[name]) > 1}:
        part["tensors"] = f"^(?!{_pattern(left_out, loaded).removeprefix('^')})"
    divided = {name for name in loaded if on_two[name] < on_one[name]}
    part["whole"] = _pattern(matrices - divided, divided) if divided else "."
    part["divided"] = bool(divided)
    if quantizes:
        narrowed = _elements_by_origin(folder, (it for it in halved if it["element_bytes"] == 1)).keys()
        part["quantized"] = _pattern(narrowed, matrices - narrowed)
    if 2 * _elements_by_origin(folder, (it for it in alone if it["element_bytes"] == 4)).total() > on_one.total():
        part["element_bytes"] = 4
    on_device = _elements_by_origin(folder, (it for it in alone if it["is_certain"]))
    # A pattern cannot tell one layer from the next, and some classes keep only an encoder's first layers.
    is_cut = not set(map(without_numbers, left_out)).isdisjoint(map(without_numbers, loaded))
    if is_cut or on_device.total() < 0.99 * on_one.total():
        part["certain"] = False
    return part


def _elements_by_origin(folder: str, held: Iterable[dict[str, Any]]) -> Counter[str]:
    """For each tensor of the component's files, the elements of the weights that it went into."""
    elements: Counter[str] = Counter()
    for tensor in held:
        for origin in tensor["origins"]:
            if origin.startswith(f"{folder}/"):
                elements[origin.partition("/")[2]] += math.prod(tensor["shape"])
    return elements


def _pattern(chosen: Collection[str], others: Collection[str]) -> str:
    """Matches by the shortest dotted prefixes that none of the others has."""

    def prefixes(name: str) -> list[str]:
        # Checkpoints of transformers' classes are published with and without this first word.
        words = without_numbers(name).removeprefix("model.").split(".")
        return [".".join(words[:count]) for count in range(1, len(words) + 1)]

    taken = {prefix for name in others for prefix in prefixes(name)}
    found = {next((prefix for prefix in prefixes(name) if prefix not in taken), "") for name in chosen} - {""}
    return rf"^(model\.)?({'|'.join(map(re.escape, sorted(found)))})\b" if found else _NOTHING


def main(output: Path) -> None:
    release = select_release(installed_release(sys.executable))[0]
    classes, not_built = {}, []
    with tempfile.TemporaryDirectory() as scratch, Loader(sys.executable, Path(scratch), Caps()) as loader:
        for name in sorted(release.table("models")["diffusion_classes"]):
            try:
                classes[name] = describe_class(loader, name, Path(scratch, name))
            except Unreadable as error:
                not_built.append(name)
                print(f"{name}: {str(error).splitlines()[0][:200]}", file=sys.stderr)
    about = f"What vLLM-Omni {release.version} loads, measured by `make probe-classes`. Do not edit."
    output.mkdir(parents=True, exist_ok=True)
    document = {"about": about, "classes": classes, "not_built": not_built}
    (output / f"{release.version}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
