"""Checks what cannot be resolved: a release of which only the names are known, or a file that has `stage_args`."""

from collections.abc import Iterator
from typing import Any

from omni_config.checkpoint.model_files import ModelFiles, well_known
from omni_config.model.findings import Finding, Severity
from omni_config.model.keys import SAMPLING
from omni_config.model.nodes import Location, Node, is_stage_number
from omni_config.model.reasons import Reason
from omni_config.model.unknowns import unless_unknown
from omni_config.releases.history import change_of, has_the_model
from omni_config.releases.key_advice import advise_on_key
from omni_config.releases.release import Release
from omni_config.releases.selection import all_releases
from omni_config.resolve.detection import refuse_model, refuse_pipeline
from omni_config.resolve.layers.overrides import read_stage_overrides
from omni_config.resolve.layers.shapes import mapping_items, stage_entries
from omni_config.resolve.working import Working
from omni_config.text.wording import closest, did_you_mean, shorten

_STAGE_FILE_TOP_LEVEL = ("async_chunk", "connectors", "edges", "modes", "runtime", "stage_args")
_NOT_CHECKED = "values in files, precedence, devices, connectors and memory were not"


def check_by_names(working: Working) -> None:
    """Every setting whose name the release knows is taken to be in force."""
    working.by_names = True
    for check in (_check_file, _check_stage_overrides, _check_model):
        with unless_unknown():
            check(working)
    for setting in working.written():
        if not working.ledger.outcomes(setting):
            working.ledger.use(setting)
    _say_what_was_checked(working)


def _say_what_was_checked(working: Working) -> None:
    release = working.release
    checked = "flags, keys and models were checked"
    if release.names_only:
        message = f"vLLM-Omni {release.version} is known by its names: {checked}; {_NOT_CHECKED}"
        oldest = next(it.version for it in all_releases().values() if not it.names_only)
        advice = f"releases from {oldest} on are checked in full"
    else:
        message = f"stages that come from `stage_args` are known by their names: {checked}; {_NOT_CHECKED}"
        advice = "`omni-config migrate` rewrites such a file with `stages`, which is checked in full"
    first = working.documents[0] if working.documents else None
    place = Location(first.file, 1, 1) if first and first.text is not None else None
    working.ledger.add(Finding.at(place, "names-only", message, severity="note", help=advice))


def _check_file(working: Working) -> None:
    if not working.documents:
        return
    root, release = working.documents[0].root, working.release
    is_named = "stage_configs_path" in working.flags.nodes
    if "stage_args" in root.value and "deploy_config" not in working.flags.nodes:
        _check_stage_file(working, root)
    elif release.names("top_level") and ("stages" in root.value or not is_named):
        for document in working.documents:
            _check_deploy_file(working, document.root)
    elif root.value:
        message = f"vLLM-Omni {release.version} cannot start from this file, which has no `stage_args`"
        advice = None if release.names("top_level") else "files with `stages` need a later release"
        first = root.value.get("stages") or next(iter(root.value.values()))
        severity: Severity = "error" if is_named else "warning"
        working.ledger.add(Finding.at(first, "invalid-structure", message, severity=severity, help=advice))


def _check_stage_file(working: Working, root: Node) -> None:
    ledger, names = working.ledger, working.release.names
    _check_section(working, root.value, _STAGE_FILE_TOP_LEVEL, "at the top level")
    for entry in stage_entries(ledger, root.value["stage_args"], may_be_null=False):
        parts, label = entry.value, f"stage {entry.value['stage_id'].value}"
        kind = "diffusion" if "stage_type" in parts and parts["stage_type"].value == "diffusion" else "llm"
        _check_section(working, parts, names("stage_file_entry"), "in a stage's entry")
        _check_section(
            working, mapping_items(ledger, parts.get("runtime")), names("stage_file_runtime"), "in `runtime`"
        )
        _check_engine_keys(working, mapping_items(ledger, parts.get("engine_args")), label, kind)
        _check_sampling(working, parts.get(SAMPLING), label, [kind])


def _check_deploy_file(working: Working, root: Node) -> None:
    ledger, names = working.ledger, working.release.names
    _check_section(working, root.value, [*names("top_level"), "base_config", "runtime"], "at the top level")
    named = root.value.get("pipeline")
    is_in_force = named is not None and named is working.merged.get("pipeline")
    if is_in_force and not (named.unknown or named.is_null) and named.value not in working.release.info["registry"]:
        refuse_pipeline(working, working.release.info["registry"], named)
    for entry in _deploy_entries(working, root):
        label = f"stage {entry.value['stage_id'].value}"
        flat = {key: node for key, node in entry.value.items() if key not in names("stage_reserved")}
        for settings in (flat, mapping_items(ledger, entry.value.get("engine_args"))):
            _check_engine_keys(working, settings, label, None)
        _check_sampling(working, entry.value.get(SAMPLING), label, ["llm", "diffusion"])


def _deploy_entries(working: Working, root: Node) -> Iterator[Node]:
    sections = mapping_items(working.ledger, root.value.get("platforms")).values()
    for holder in (root.value, *(mapping_items(working.ledger, section) for section in sections)):
        yield from stage_entries(working.ledger, holder.get("stages"), may_be_null=True)


def _check_stage_overrides(working: Working) -> None:
    for stage_id, overrides in read_stage_overrides(working).items():
        _check_engine_keys(working, overrides, f"stage {stage_id}", None)
    flag = working.flags.nodes.get("stage_overrides")
    for name, node in mapping_items(working.ledger, flag).items():
        if not is_stage_number(name) and node.is_mapping:
            _drop(working, node, "it is not the id of a stage", """write it as '{"0": {"max_num_seqs": 8}}'""")


def _check_section(working: Working, settings: dict[Any, Node], known: Any, where: str) -> None:
    for key, node in settings.items():
        if key not in known and not any(setting.shared for setting in node.settings()):
            meant = closest(key, known)
            advice = "set it under `engine_args`" if key in working.release.keys else did_you_mean(meant)
            advice = "write `max_num_seqs` under `engine_args`" if key == "max_batch_size" else advice
            _drop(working, node, f"vLLM-Omni {working.release.version} does not read it {where}", advice)


def _check_engine_keys(working: Working, settings: dict[Any, Node], label: str, kind: str | None) -> None:
    release = working.release
    for key, node in settings.items():
        kinds = release.keys.get(key, {})
        # Many files list the same keys for stages of both kinds, which does no harm unless one is refused.
        is_refused = kind == "llm" and release.switches.unknown_llm_keys_fail
        is_taken = "llm" in kinds if is_refused else bool(kinds)
        if is_taken or (key == "max_batch_size" and node.source.kind == "flag"):
            continue
        advice = advise_on_key(release, key, node, kind, len(working.ledger.findings))
        if is_refused:
            message = f"{label} does not take the key `{shorten(node.name)}`{advice.aside}"
            working.ledger.refuse(node, "unknown-key", message, advice.text, suggestion=advice.meant, fault="key")
        else:
            _drop(
                working, node, f"vLLM-Omni {release.version} has no such setting for {label}{advice.aside}", advice.text
            )


def _drop(working: Working, node: Node, detail: str, advice: str | None) -> None:
    working.ledger.ignore(node, Reason.UNKNOWN_KEY, detail)
    message = f"`{shorten(node.name)}` has no effect: {detail}"
    working.ledger.add(Finding.at(node, "unread-key", message, severity="warning", help=advice or "remove it"))


def _check_sampling(working: Working, written: Node | None, label: str, kinds: list[str]) -> None:
    known = [key for kind in kinds for key in working.release.table("sections")[f"{kind}_sampling"]]
    for key, node in mapping_items(working.ledger, written).items():
        if key not in known:
            meant = closest(key, known)
            message = f"`{shorten(node.name)}` is not a sampling parameter, so {label} cannot start"
            advice = did_you_mean(meant) or "remove it, or put it under `extra_args` if the model reads it there"
            working.ledger.refuse(node, "unknown-sampling-key", message, advice, suggestion=meant, fault="key")


def _check_model(working: Working) -> None:
    """Refuses only a model that another release has, since the rest may come from a plugin."""
    if not working.model:
        return
    known = well_known(working.model) or _read_from(ModelFiles(working.inputs.hub, working.model))
    if (key := known.get("pipeline")) and has_the_model(working.release, key) is False:
        refuse_model(working, working.model, key)
    class_name = working.flags.get("model_class_name") or known.get("diffusion_class")
    if class_name and working.flags.get("diffusion_load_format", "default") == "default":
        _check_class(working, class_name)


def _read_from(files: ModelFiles) -> dict[str, Any]:
    if index := files.index():
        return {"diffusion_class": index.get("_class_name")}
    config = files.config()
    return {"pipeline": config.get("model_type", config.get("architecture"))}


def _check_class(working: Working, name: Any) -> None:
    def has_it(release: Release) -> bool:
        return str(name) in release.table("models")["diffusion_classes"]

    if not has_it(working.release) and (change := change_of(working.release, has_it, working.inputs.pipelines)):
        message = f"vLLM-Omni {working.release.version} has no class {shorten(name)}, so the model cannot be loaded"
        node = working.flags.nodes.get("model_class_name") or working.flags.model_node
        working.ledger.refuse(node, "missing-model-class", f"{message}: it was {change}", change.advice)
