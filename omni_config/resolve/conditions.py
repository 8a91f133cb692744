"""What the conditions of a known defect ask of a resolution."""

from typing import Any

from omni_config.model.nodes import Unknown
from omni_config.resolve.resolution import Resolution, ResolvedStage


def served_by(resolution: Resolution) -> tuple[str | None, str | None]:
    """The pipeline and the diffusion class. The class is empty for a diffusion stage whose model is not known."""
    known: dict[str, str] = {}
    if resolution.model:
        from omni_config.checkpoint.model_files import well_known

        known = well_known(resolution.model) or {}
    pipeline = resolution.pipeline.model_type if resolution.pipeline else resolution.inputs.pipeline
    diffusion = [stage for stage in resolution.stages if stage.topology.kind == "diffusion"]
    classes = [
        it.value for stage in diffusion for it in resolution.settings(stage) if it.address == ("model_class_name",)
    ]
    if any(isinstance(it, Unknown) for it in classes):
        return pipeline or known.get("pipeline"), ""
    diffusion_class = next(filter(None, classes), None) or known.get("diffusion_class")
    return pipeline or known.get("pipeline"), diffusion_class or ("" if diffusion else None)


def value_in(resolution: Resolution, stage: ResolvedStage | None, key: str) -> Any:
    """A setting, sampling default or flag by its name alone. None where nothing sets it."""
    if stage is None:
        return resolution.flags.get(key)
    if key in ("async_chunk", "world_size"):
        return getattr(stage, key)
    if key in stage.sampling:
        return stage.sampling[key].plain()
    if key in stage.values:
        return stage.values[key]
    return None if resolution.release.flags.get(key, {}).get("for_stages") else resolution.flags.get(key)
