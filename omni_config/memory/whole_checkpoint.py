"""For a pipeline that nobody examined: all the weights of its checkpoint, dealt out to its stages by their names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from omni_config.checkpoint.facts import Checkpoint
from omni_config.checkpoint.headers import Tensors, Unreadable
from omni_config.checkpoint.inventory import all_tensors
from omni_config.memory.loading import Part, role_of
from omni_config.releases.pipeline_entries import StageTopology

_DECODER = re.compile("codec|vocoder|2wav|(audio|speech)_(tokenizer|vae)|bigvgan|s2mel|acoustic|^(hift|flow|dac|dit)$")
_OF_DIFFUSION = re.compile("transformer|unet|vae|text_encoder|^dit$|^gen_")
_DENOISER = re.compile("transformer|unet|^dit$")

Pieces = dict[tuple[str, str], list[Tensors]]
"""By folder and name: that of the folder, or at the top of the checkpoint the first word of the tensors' names."""


def estimated_parts(
    checkpoint: Checkpoint, stage: StageTopology, stages: Sequence[StageTopology]
) -> list[tuple[Part, list[Tensors]]]:
    """`stages` are all that load from this checkpoint. Raises Unreadable."""
    pieces: Pieces = defaultdict(list)
    for folder, tensors in all_tensors(checkpoint).items():
        for each in tensors:
            pieces[folder, (folder.rpartition("/")[2] or each.name.partition(".")[0]).lower()].append(each)
    own = {key: tensors for key, tensors in pieces.items() if _owner(*key, stages) is stage}
    if stage.kind == "diffusion" and not any(_DENOISER.search(name) for _, name in own):
        # Its denoiser is then the language model itself, which it loads again.
        own |= {key: tensors for key, tensors in pieces.items() if not key[0]}
    if not own:
        raise Unreadable(f"no weights of {checkpoint.model} are named as if they were its own")
    return [(_part(folder, name, stage), tensors) for (folder, name), tensors in own.items()]


def _owner(folder: str, name: str, stages: Sequence[StageTopology]) -> StageTopology | None:
    """A stage that names a folder loads nothing else. What nobody claims goes to the first stage."""
    for stage in stages:
        if stage.model_subdir and f"{folder}/".startswith(f"{stage.model_subdir}/"):
            return stage
    claims = [it for it in stages if not it.model_subdir and (_is_named_for(it, name) or _is_of_its_kind(it, name))]
    first = None if stages[0].model_subdir else stages[0]
    return next(iter(claims), first)


def _is_named_for(stage: StageTopology, name: str) -> bool:
    return name == stage.model_stage.lower() or f"{name}_config" == stage.written.get("hf_config_name")


def _is_of_its_kind(stage: StageTopology, name: str) -> bool:
    if stage.kind == "diffusion":
        return bool(_OF_DIFFUSION.search(name))
    return stage.execution_type == "llm_generation" and bool(_DECODER.search(name))


def _part(folder: str, name: str, stage: StageTopology) -> Part:
    if stage.kind != "diffusion":
        return Part(folder, certain=False)
    role = role_of(name)
    if role is None and not folder and "vae" not in name:
        role = "transformer"
    return Part(folder, certain=False, role=role, whole="(?!)" if role == "transformer" else ".")
