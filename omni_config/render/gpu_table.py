"""Who sits on which GPU, with what share of its memory."""

from collections import Counter
from collections.abc import Sequence

from rich.console import RenderableType

from omni_config.model.gpus import parse_gpus
from omni_config.model.replicas import Replica, device_index
from omni_config.render.console import table, text
from omni_config.resolve.resolution import Resolution


def gpu_table(resolution: Resolution, replicas: Sequence[Replica]) -> RenderableType:
    sizes = dict[int | None, float](enumerate(parse_gpus(resolution.inputs.gpus) if resolution.inputs.gpus else []))
    counts = Counter(replica.stage_id for replica in replicas)
    tenants: dict[str, list[tuple[str, float | None]]] = {}
    for replica in replicas:
        who = resolution.stages[replica.stage_id].label
        who += f", replica {replica.number}" if counts[replica.stage_id] > 1 else ""
        who += "" if replica.is_restricted else ", by default"
        who += "" if replica.started_here else ", started elsewhere"
        for device in replica.devices or ["none"]:
            tenants.setdefault(device, []).append((who, replica.reserved_share or None))

    rows: list[list[object]] = []
    for device in sorted(tenants, key=lambda device: (len(device), device)):
        size = sizes.get(device_index(device))
        for position, (who, share) in enumerate(tenants[device]):
            rows.append([device if position == 0 else "", who, _share(share, size)])
        if len(tenants[device]) > 1:
            total = sum(share or 0 for _, share in tenants[device])
            style = "bold red" if round(total, 6) > 1 else "bold"
            rows.append(["", text("total", style), text(_share(total, size), style)])
    return table(["GPU", "Used by", "Memory share"], rows)


def _share(share: float | None, size: float | None) -> str:
    if share is None:
        return "as needed"
    return f"{share:.2f}" if size is None else f"{share:.2f}  {share * size:.1f} of {size:g} GiB"
