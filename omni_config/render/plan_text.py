"""A plan for people: the stage graph, each stage's settings with their origin, and the GPUs."""

import shlex
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding

from omni_config.analysis import Analysis
from omni_config.model.keys import FILE_FLAGS
from omni_config.model.nodes import UNKNOWN
from omni_config.model.placement import Placement
from omni_config.model.plan import Plan
from omni_config.model.settings import Setting, dotted
from omni_config.model.unknowns import UnknownError
from omni_config.render.console import table, text
from omni_config.render.gpu_table import gpu_table
from omni_config.resolve.resolution import Resolution
from omni_config.text.credentials import mask_argv
from omni_config.text.wording import show


def plan_text(analysis: Analysis) -> RenderableType:
    resolution = analysis.resolution
    plan = resolution.plan
    assert plan is not None
    title = f"{plan.pipeline} on {plan.platform}, vLLM-Omni {plan.target}"
    facts = [("pipeline", resolution.pipeline_origin), *([("model", plan.model)] if plan.model else [])]
    facts += (
        [("files", " <- ".join(document.file for document in resolution.documents))] if resolution.documents else []
    )
    facts += [("flags", shlex.join(mask_argv(plan.serve_args)))] if plan.serve_args else []
    parts = [text(title, "bold"), _indented(table([], facts))]
    parts += _section("Stages", table([], _graph(plan)))
    for stage in resolution.stages:
        parts += _section(stage.label.capitalize(), table([], list(map(_row, analysis.settings(stage)))))
    if plan.unknown and not isinstance(plan.connectors, dict):
        parts += _section("Connectors", text(UNKNOWN, "yellow"))
    elif plan.connectors:
        rows = [
            (name, connector["name"], text(show(connector["extra"], width=2000)))
            for name, connector in plan.connectors.items()
        ]
        parts += _section("Connectors", table([], rows))
    try:
        parts += list(_devices(resolution))
    except UnknownError as error:
        parts += _section("GPUs", text(f"unknown: it depends on {error.unknown.quoted}", "yellow"))
    return Group(*parts)


def _row(setting: Setting) -> tuple[object, ...]:
    origin = text(setting.origin, "dim")
    if setting.fate.status != "in-force":
        origin = text(f"{setting.origin}; {setting.fate.status}: {setting.fate.detail}", "yellow")
    return dotted(setting.address), setting.shown, origin


def _graph(plan: Plan) -> Iterator[tuple[str, str, str]]:
    for stage in plan.stages:
        for edge in (edge for edge in plan.edges if edge.to_stage == stage.stage_id):
            way = "through the orchestrator" if edge.transport is None else edge.transport
            if edge.connector and edge.transport != UNKNOWN:
                way += f" ({edge.connector})"
            if stage.async_chunk is True and plan.stages[edge.from_stage].async_chunk is True:
                way += ", in chunks"
            yield "  |", f"{edge.from_stage} -> {edge.to_stage}", way
        name = f"[{stage.stage_id}] {stage.model_stage}"
        if isinstance(stage.num_replicas, int) and stage.num_replicas > 1:
            name += f" x{stage.num_replicas}"
        yield name, stage.execution_type, f"gives {stage.final_output_type}" if stage.final_output_type else ""


def _devices(resolution: Resolution) -> Iterator[RenderableType]:
    if resolution.placement is None:
        yield from _section("GPUs", gpu_table(resolution, resolution.replicas))
        return
    for host in resolution.placement.stages_by_host():
        title = f"Host {host}" + (", with the frontend" if host == resolution.placement.frontend else "")
        here = [replica for replica in resolution.replicas if replica.host == host]
        yield from _section(title, gpu_table(resolution, here) if here else text("no stage"))
        command = text(f"  $ {shlex.join(mask_argv(_host_command(resolution, resolution.placement, host)))}")
        # Unbroken, so that it can be pasted.
        command.no_wrap, command.overflow = True, "ignore"
        yield command


def _host_command(resolution: Resolution, placement: Placement, host: str) -> list[str]:
    inputs = resolution.inputs
    options = [("--deploy-config", inputs.file), ("--pipeline", inputs.pipeline), ("--target", inputs.target)]
    options += [("--platform", None if inputs.platform == "cuda" else inputs.platform)]
    options += [("--pipelines", folder) for folder in inputs.pipelines]
    typed = [str(token) for option in options if option[1] is not None for token in option]
    flags = resolution.flags.without(*(FILE_FLAGS if inputs.file else ()))
    flags += [token for spec in placement.specs() for token in ("--place", spec)]
    return ["omni-launch", "serve", resolution.model or "MODEL", *typed, *flags, "--on-host", host]


def _section(title: str, body: RenderableType) -> list[RenderableType]:
    return [text(""), text(title, "bold"), _indented(body)]


def _indented(body: RenderableType) -> RenderableType:
    return Padding(body, (0, 0, 0, 2), expand=False)
