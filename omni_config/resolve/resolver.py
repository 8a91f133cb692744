"""The order in which the inputs are merged. docs/precedence.md is its manual."""

from dataclasses import fields, replace
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from omni_config.model.fates import Ledger
from omni_config.model.findings import ConfigError
from omni_config.model.keys import FILE_FLAGS
from omni_config.model.nodes import Node
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import StageValues, UnknownError, or_unknown, unless_unknown
from omni_config.releases.flag_parser import parse_flags
from omni_config.releases.release import Registry
from omni_config.releases.selection import select_release
from omni_config.resolve.detection import choose_pipeline
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.layers import overrides, server_flags, strategy, top_level
from omni_config.resolve.layers.aligner import add_aligner, has_aligner
from omni_config.resolve.layers.chunking import resolve_async_chunk, resolve_model_runners
from omni_config.resolve.layers.engine_settings import EngineSettings
from omni_config.resolve.layers.generic import GenericStage, apply_gpu_count
from omni_config.resolve.layers.inheritance import load_bundled, load_chain
from omni_config.resolve.layers.platforms import apply_platform
from omni_config.resolve.layers.sampling import resolve_pooling, resolve_sampling
from omni_config.resolve.layers.stage_entries import read_stage_entries
from omni_config.resolve.layers.wiring import resolve_wiring, take_connector_maps
from omni_config.resolve.layers.without_pipeline import check_without_pipeline
from omni_config.resolve.listing import list_settings
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.resolve.startup.diffusion_modes import check_diffusion_settings
from omni_config.resolve.startup.hosts import read_placement
from omni_config.resolve.startup.replicas import lay_out_replicas, list_replicas, resolve_world_size
from omni_config.resolve.startup.routes import list_routes
from omni_config.resolve.startup.unread import drop_unread
from omni_config.resolve.working import StageEntry, Working, WorkingStage

if TYPE_CHECKING:
    from omni_config.model.plan import Plan


def resolve(inputs: Inputs) -> Resolution:
    """Mistakes in files and flags end up in the ledger. Raises ConfigError only if the release is unknown."""
    release, note = select_release(inputs.target, inputs.pipelines)
    if inputs.call is None:
        flags = parse_flags(inputs.serve_flags, release, inputs.read)
    else:
        from omni_config.releases.keywords import parse_keywords

        flags = parse_keywords(inputs.call, release)
    working = Working(inputs, release, flags, Ledger())
    if note is not None:
        working.ledger.add(note)
    return _resolution(working)


def _resolution(working: Working) -> Resolution:
    working.model = working.inputs.model or working.flags.model
    working.other_documents += working.flags.documents
    server_flags.take_flags(working)
    try:
        _resolve_deployment(working)
    except UnknownError as error:
        # A step could not go round it, so nothing is known of the stages.
        working.ledger.hide_file(error.unknown)
        working.stages.clear()
        _leave_the_rest_unknown(working)
    except ConfigError as error:
        for finding in error.findings:
            working.ledger.add(finding)
    else:
        if not working.by_names:
            server_flags.settle_server_flags(working)
            server_flags.check_server_flags(working)
            _start_up(working)
        _leave_the_rest_unknown(working)
    stages = tuple(ResolvedStage(**_frozen(stage, ResolvedStage)) for stage in working.stages)
    parts: dict[str, Any] = _frozen(working, Resolution) | {"stages": stages}
    return Resolution(
        **parts,
        _settings=list_settings(working),
        _build_plan=_plan,
        _resolve_without_further_flags=partial(_without_further_flags, working),
    )


def _without_further_flags(first: Working) -> Resolution:
    inputs, flags = replace(first.inputs, gpus=None), replace(first.flags, further=None)
    return _resolution(Working(inputs, first.release, flags, Ledger(), loaded=first.loaded))


def _leave_the_rest_unknown(working: Working) -> None:
    """Give a fate to the settings of the steps that were skipped."""
    ledger = working.ledger
    if not ledger.unknown:
        return
    for setting in working.written():
        if not ledger.outcomes(setting):
            ledger.leave_unknown(setting, setting.unknown or ledger.hidden_settings or ledger.unknown[0])


def _start_up(working: Working) -> None:
    for stage in working.stages:
        drop_unread(working, stage)
    if working.pipeline is None or not working.ledger.resolves:
        return
    working.resolves = True
    working.placement = or_unknown(lambda: read_placement(working))
    working.routes = or_unknown(lambda: tuple(list_routes(working)))
    with unless_unknown(working, "replicas"):
        working.replicas = tuple(replica for stage in working.stages for replica in list_replicas(working, stage))


def _frozen(working: object, fields_of: Any) -> dict[str, Any]:
    names = {field.name for field in fields(fields_of)}
    return {name: _read_only(part) for name, part in vars(working).items() if name in names}


def _read_only(part: Any) -> Any:
    if isinstance(part, dict | StageValues):
        return MappingProxyType(part)
    return tuple(part) if isinstance(part, list) else part


def _plan(resolution: Resolution) -> "Plan":
    from omni_config.resolve.planning import build_plan

    return build_plan(resolution)


def _resolve_deployment(working: Working) -> None:
    _load_deploy_file(working)
    if _needs_check_by_names(working):
        return _check_by_names(working)
    if "stage_args" in working.merged and not working.release.names("stage_file_entry"):
        return _refuse_legacy_file(working)
    choose_pipeline(working, Registry(working.release, working.inputs.platform, working.inputs.pipelines))
    if working.by_names:
        return _check_by_names(working)
    default_file = working.pipeline and working.pipeline.default_deploy_config_name
    if not (working.documents or working.ledger.hidden_file) and default_file in working.release.bundled:
        load_bundled(working, str(default_file))
        if "pipeline" in working.merged:
            working.ledger.use(working.merged["pipeline"])

    top_level.read_top_level(working)
    entries = read_stage_entries(working)
    roles = strategy.load_strategy(working)
    if working.pipeline is None:
        apply_platform(working, entries)
        check_without_pipeline(working, entries, roles)
    elif working.is_generic:
        _resolve_generic(working, entries, roles)
    else:
        _resolve_registered(working, entries, roles)
    top_level.settle_top_level(working)
    with unless_unknown(working, "links"):
        resolve_wiring(working)
    return None


def _load_deploy_file(working: Working) -> None:
    flags = [working.flags.nodes[name] for name in FILE_FLAGS if name in working.flags.nodes]
    flag = next(iter(flags), None)
    for other in flags[1:]:
        message = f"`{other.name}` cannot be combined with `--deploy-config`"
        working.ledger.refuse(other, "conflicting-flags", message, "keep one of them")
    if working.inputs.file is not None:
        if flag is not None and flag.as_written() != str(working.inputs.file):
            working.ledger.ignore(flag, Reason.INERT_FLAG, f"the deploy file is {working.inputs.file}")
        load_chain(working, working.inputs.file)
    elif flag is not None and flag.unknown:
        working.ledger.hide_file(flag.unknown)
    elif flag is not None:
        load_chain(working, flag.value, flag)


def _needs_check_by_names(working: Working) -> bool:
    """Once the file is loaded. `--deploy-config` never reads `stage_args`."""
    release, flags = working.release, working.flags.nodes
    keys = working.documents[0].root.value if working.documents else {}
    if release.names_only or ("stage_configs_path" in flags and keys and "stages" not in keys):
        return True
    return "stage_args" in keys and bool(release.names("stage_file_entry")) and "deploy_config" not in flags


def _check_by_names(working: Working) -> None:
    from omni_config.resolve.by_names import check_by_names

    check_by_names(working)


def _refuse_legacy_file(working: Working) -> None:
    message = f"vLLM-Omni {working.release.version} refuses files that have `stage_args`"
    advice = "`omni-config migrate` rewrites the file with `stages`"
    working.ledger.refuse(working.merged["stage_args"], "legacy-stage-args", message, advice)
    for setting in working.written():
        working.ledger.discard(setting)


def _resolve_registered(working: Working, entries: dict[Any, StageEntry], roles: Node | None) -> None:
    if has_aligner(working):
        add_aligner(working, entries)
    top_level.apply_pipeline_wide_flags(working)
    apply_platform(working, entries)
    _start_stages(working, entries)

    flags, own = overrides.stage_flags(working), overrides.read_stage_overrides(working)
    overrides.apply_aliases(working, flags, own)
    if working.release.switches.typed_stages:
        overrides.refuse_unowned_flags(working, flags)
    planned = strategy.apply_strategy(working, roles, entries) if roles is not None else {}
    for stage in working.stages:
        combined = dict(planned.get(stage.stage_id, {}))
        for key, node in own.get(stage.stage_id, {}).items():
            working.ledger.put(combined, key, node, Reason.FLAG)
        _resolve_stage(working, stage, entries, overrides.overrides_for(working, stage.topology, flags, combined))
        if stage.stage_id in planned:
            strategy.check_resolved_stage(working, stage)
        lay_out_replicas(working, stage)


def _resolve_generic(working: Working, entries: dict[Any, StageEntry], roles: Node | None) -> None:
    if roles is not None and roles.as_written():
        working.ledger.ignore(
            roles, Reason.GENERIC_DIFFUSION, "the model has no registry entry, so no strategy applies"
        )
    if "async_chunk" in working.flags.nodes:
        working.ledger.ignore(working.flags.nodes["async_chunk"], Reason.NO_CHUNKING, "the pipeline has one stage")
    generic, entry = GenericStage(working), entries.setdefault(0, StageEntry())
    generic.before_platform(entry)
    apply_platform(working, entries)
    typed = generic.overrides(entry, overrides.read_stage_overrides(working).get(0, {}))
    _start_stages(working, entries)
    (stage,) = working.stages
    _resolve_stage(working, stage, entries, typed)
    generic.finish(stage)
    lay_out_replicas(working, stage)


def _start_stages(working: Working, entries: dict[Any, StageEntry]) -> None:
    assert working.pipeline is not None
    for topology in working.pipeline.stages:
        working.stages.append(WorkingStage(topology, entries.setdefault(topology.stage_id, StageEntry()).listed_at))
    resolve_async_chunk(working, entries)
    resolve_model_runners(working, entries)


def _resolve_stage(
    working: Working, stage: WorkingStage, entries: dict[Any, StageEntry], reaching: overrides.Overrides
) -> None:
    if working.release.switches.typed_stages:
        _fill_stage(working, stage, entries[stage.stage_id], reaching, EngineSettings)
        return
    from omni_config.resolve.layers.dictionary_settings import DictionarySettings

    with working.ledger.all_late():
        _fill_stage(working, stage, entries[stage.stage_id], reaching, DictionarySettings)


def _fill_stage(
    working: Working,
    stage: WorkingStage,
    entry: StageEntry,
    reaching: overrides.Overrides,
    settings: type[EngineSettings],
) -> None:
    settings(working, stage).resolve(entry, reaching)
    resolve_sampling(working, stage, entry.fields.get("default_sampling_params"))
    with unless_unknown():
        resolve_pooling(working, stage, entry.fields.get("default_pooling_params"))
    take_connector_maps(working, entry.fields, stage.fields)
    resolve_world_size(working, stage)
    if stage.gpu_count is not None:
        with unless_unknown(stage, "world_size"):
            apply_gpu_count(working, stage, stage.gpu_count)
    if stage.topology.kind == "diffusion":
        check_diffusion_settings(working, stage)
    with unless_unknown():
        _check_token_budget(working, stage)


def _check_token_budget(working: Working, stage: WorkingStage) -> None:
    budget, sequences = stage.values.get("max_num_batched_tokens"), stage.values.get("max_num_seqs")
    is_compared = stage.topology.kind == "llm" or working.release.switches.typed_stages
    if is_compared and budget is not None and sequences is not None and budget < sequences:
        message = f"on {stage.label}, `max_num_batched_tokens` ({budget}) is below `max_num_seqs` ({sequences})"
        # Point at the one that was set last.
        other, last = sorted((stage.nodes[key] for key in ("max_num_seqs", "max_num_batched_tokens")), key=_rank)
        advice = "a step needs at least one token for each sequence"
        working.ledger.refuse(last, "token-budget", message, advice, related=[(other, "compared with this")])


def _rank(node: Node) -> int:
    return node.source.rank
