"""Finds the registered pipeline that a list of legacy stages describes."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from omni_config.analysis import analyse
from omni_config.migrate.legacy import LegacyStage, cannot_migrate, read_stage
from omni_config.model.findings import ConfigError
from omni_config.model.nodes import Node
from omni_config.project.deployment import Deployment
from omni_config.releases.pipeline_entries import GENERIC_DIFFUSION, PipelineEntry
from omni_config.releases.release import Registry, Release
from omni_config.text.wording import counted, listing, shorten

_HOOK_MODULE = re.compile(r"stage_input_processors\.(\w+)\.")
_ADVICE = "name the pipeline with `--pipeline KEY` or `--model`; `omni-config pipelines` lists them"


def identify(
    stages: Sequence[LegacyStage], at: Node, deployment: Deployment, release: Release
) -> tuple[PipelineEntry, str]:
    """The pipeline, and in words what pointed to it."""
    inputs = deployment.inputs
    registry = Registry(release, inputs.platform, inputs.pipelines)
    named = _named_pipeline(deployment) if inputs.pipeline or inputs.model else None
    if named and (inputs.pipeline or named.model_type == GENERIC_DIFFUSION):
        _require_fit(named, stages, at, release)
        return named, "--pipeline" if inputs.pipeline else "--model"
    entries = [registry[key] for key in registry.keys]
    # A model's own pipeline may have more stages than the file runs; its relatives have the same architecture.
    architectures = _architectures(named) if named else _written_architectures(at)
    modules = set(_HOOK_MODULE.findall(str([stage.node.plain() for stage in stages])))
    if named or architectures:
        related = [entry for entry in entries if entry is named or _architectures(entry) & architectures]
        evidence = "--model" if named else "the stages' architecture"
    else:
        related = [entry for entry in entries if _same_outline(entry, stages)]
        evidence = "the stages' names"
    if not related:
        related = [entry for entry in entries if modules & set(_HOOK_MODULE.findall(str(entry.as_written())))]
        evidence = "the stages' input processors"
    if not related:
        described = listing(sorted(architectures)) or "stages " + listing(s.value("model_stage") for s in stages)
        raise cannot_migrate(at, f"vllm-omni {release.version} has no pipeline for {shorten(described)}", _ADVICE)
    fitting = [entry for entry in related if len(entry.stages) == len(stages)]
    if not fitting:
        sizes = listing(f"{entry.model_type} has {len(entry.stages)}" for entry in related)
        message = f"the file has {counted(len(stages), 'stage')}, and in vllm-omni {release.version} {sizes}"
        raise cannot_migrate(at, message, _ADVICE)
    # Stages without an architecture say too little for their likeness to decide between models.
    if named or architectures:
        likeness = {entry.model_type: (_likeness(entry, stages), entry is named) for entry in fitting}
        fitting = [entry for entry in fitting if likeness[entry.model_type] == max(likeness.values())]
    if len(fitting) == 1:
        return fitting[0], evidence
    if by_name := _by_file_name(fitting, Path(inputs.file or "")):
        return by_name, f"{evidence} and the file's name"
    keys = listing((entry.model_type for entry in fitting), "or")
    raise cannot_migrate(at, f"the stages do not say which model they are for: they fit {keys}", _ADVICE)


def _named_pipeline(deployment: Deployment) -> PipelineEntry | None:
    """None for a model that cannot be read from here."""
    analysis = analyse(deployment.changed(file=None, serve_flags=()))
    if analysis.resolution.pipeline is None and not analysis.ok:
        raise ConfigError(analysis.errors)
    return analysis.resolution.pipeline


def _require_fit(entry: PipelineEntry, stages: Sequence[LegacyStage], at: Node, release: Release) -> None:
    if len(entry.stages) != len(stages):
        message = f"the file has {counted(len(stages), 'stage')}, and {entry.model_type} has {len(entry.stages)}"
        raise cannot_migrate(at, message)
    if entry.model_type == GENERIC_DIFFUSION and not release.switches.generic_diffusion_reads_file:
        message = f"the model has no pipeline of its own, and vllm-omni {release.version} ignores a deploy file for it"
        raise cannot_migrate(at, message, "give the stage's settings as `vllm serve` flags")


def _written_architectures(stage_args: Node) -> set[str]:
    """Of all the file's stages, since those that a mode leaves out say what the model is too."""
    stages = [read_stage(entry) for entry in stage_args.children()]
    return {str(name) for stage in stages for key in ("model_arch", "model_class_name") if (name := stage.value(key))}


def _architectures(entry: PipelineEntry) -> set[str]:
    names = [entry.model_arch, entry.diffusers_class_name, *entry.hf_architectures]
    return {name for name in [*names, *(stage.model_arch for stage in entry.stages)] if name}


def _same_outline(entry: PipelineEntry, stages: Sequence[LegacyStage]) -> bool:
    return len(entry.stages) == len(stages) and all(
        stage.kind == known.kind
        and _role(stage.value("model_stage")) == _role(known.model_stage)
        and stage.value("final_output_type") in (None, known.final_output_type)
        for stage, known in zip(stages, entry.stages, strict=True)
    )


def _role(model_stage: object) -> object:
    return "dit" if model_stage == "diffusion" else model_stage


def _likeness(entry: PipelineEntry, stages: Sequence[LegacyStage]) -> tuple[int, int]:
    """How many stages are of the same kind, then how many of their fields agree."""
    pairs = list(zip(stages, entry.stages, strict=True))
    fields = sum(
        key != "stage_id" and value is not None and stage.value(key) == value
        for stage, known in pairs
        for key, value in known.all_fields.items()
    )
    return sum(stage.kind == known.kind for stage, known in pairs), fields


def _by_file_name(entries: Sequence[PipelineEntry], file: Path) -> PipelineEntry | None:
    """The one entry whose key starts most like the file's name, by a whole word at least."""
    words = re.split(r"[\W_]+", file.stem.lower())
    keys = [entry.model_type.lower().split("_") for entry in entries]
    shared = [len(list(takewhile(bool, map(str.__eq__, words, key)))) for key in keys]
    return entries[shared.index(max(shared))] if max(shared) and shared.count(max(shared)) == 1 else None
