"""What the stages of a deployment ask of each GPU."""

from collections.abc import Mapping, Sequence

from omni_config.memory.footprint import footprint
from omni_config.memory.stage_model import stage_models
from omni_config.model.occupancy import GIB, Demand, Device, Occupancy, stages_by_device
from omni_config.model.replicas import device_index
from omni_config.resolve.resolution import Resolution


def demands(resolution: Resolution) -> dict[int, Demand]:
    """Of one rank of each stage, by its id."""
    found = {}
    for model in stage_models(resolution):
        stage = model.stage
        share = resolution.replicas_of(stage)[0].reserved_share
        found[stage.stage_id] = Demand(stage.stage_id, share, footprint(model), stage.topology.kind == "diffusion")
    return found


def occupancies(
    resolution: Resolution, by_stage: Mapping[int, Demand], sizes: Sequence[float]
) -> dict[Device, Occupancy]:
    """Of those GPUs of `sizes`, in GiB, that a replica sits on. Every host is taken to have the same."""
    found = {}
    for device, stage_ids in stages_by_device(resolution.replicas).items():
        index = device_index(device.id)
        if index is not None and index < len(sizes):
            found[device] = Occupancy(sizes[index] * GIB, [by_stage[stage_id] for stage_id in stage_ids])
    return dict(sorted(found.items(), key=lambda it: (it[0].host or "", int(it[0].id))))
