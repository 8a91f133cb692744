"""Finds the pipeline: from the file, the caller, the model, or a file's name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omni_config.checkpoint.diffusion_class import diffusion_class, single_file_class
from omni_config.checkpoint.hub import Problem
from omni_config.checkpoint.model_files import ModelFiles, namesake, well_known
from omni_config.model.findings import Finding
from omni_config.model.nodes import FLAGS, Location, Node
from omni_config.model.reasons import Reason
from omni_config.model.rule_names import RuleName
from omni_config.releases.history import change_of, classes_of, has_the_model, removed_pipelines
from omni_config.releases.pipeline_entries import GENERIC_DIFFUSION, PipelineEntry, StageTopology
from omni_config.releases.release import Registry, Release
from omni_config.resolve.working import Working
from omni_config.text.wording import closest, did_you_mean, show

_DETECTION_FLAGS = ("model_class_name", "revision", "diffusion_load_format", "trust_remote_code")
_REFUSED_BY_THE_HUB = (Problem.NOT_FOUND, Problem.GATED, Problem.NO_REVISION)


def choose_pipeline(working: Working, registry: Registry) -> None:
    """Set `working.pipeline`, or leave it None with a finding that says why."""
    named = working.merged.get("pipeline")
    if named is not None and named.is_null:
        working.ledger.unset(named)
        named = None
    elif named is not None and named.unknown:
        working.ledger.hide_file(named.unknown)
        named = None
    if named is not None and _is_skipped(working, registry, named):
        detail = "no pipeline has that name, so the model is served as a diffusion model without an entry"
        working.ledger.ignore(named, Reason.GENERIC_DIFFUSION, detail)
        class_name = working.model and _class_of(working, working.model)
        _choose_generic(working, class_name, f"named at {named.location}, but not registered")
    elif named is not None:
        _choose_named(working, registry, named, f"named at {named.location}")
    elif working.inputs.pipeline == GENERIC_DIFFUSION:
        _choose_generic(working, _typed(working, "model_class_name"), "given with --pipeline")
    elif working.inputs.pipeline is not None:
        option = Node(working.inputs.pipeline, Location(flag="--pipeline"), FLAGS, ("pipeline",))
        _choose_named(working, registry, option, "given with --pipeline")
    elif not working.model:
        _guess(working, registry, None)
    elif not _detect(working, registry, files := ModelFiles(working.inputs.hub, working.model)):
        _guess(working, registry, files)


def _class_of(working: Working, model: str) -> Any:
    known = well_known(model) or {}
    return known.get("diffusion_class") or diffusion_class(ModelFiles(working.inputs.hub, model), None)


def _is_skipped(working: Working, registry: Registry, named: Node) -> bool:
    """Whether the release goes on without this `pipeline`. Its own files name such a one for some diffusion models."""
    release = working.release
    if not release.switches.unknown_pipeline_is_skipped or named.value in registry:
        return False
    if working.model and (key := known_key(release, registry, working.model)):
        return key == GENERIC_DIFFUSION
    return any(values.get("pipeline") == named.value for values in release.bundled.values())


def _typed(working: Working, name: str) -> Any:
    """A flag as far as it is known. What it lets us recognise stands; what it might have is not refused."""
    node = working.flags.nodes.get(name)
    return None if node is None or node.unknown else node.as_written()


def known_key(release: Release, registry: Registry, model: str) -> str | None:
    """The registry key, or GENERIC_DIFFUSION, of a well-known model. The key may be one that this release lacks."""
    if (known := well_known(model)) is None:
        return None
    if "pipeline" in known:
        return _key_that_leads_to(registry, known["pipeline"])
    key = _key_for_class(release, registry, model, known["diffusion_class"])
    return key or _longest_key_in_name(release, model, registry.keys) or GENERIC_DIFFUSION


def _key_that_leads_to(registry: Registry, key: str) -> str:
    """In some releases a variant has no key of its own."""
    if key in registry:
        return key
    leading = (other for other in registry.keys if any(it.pipeline == key for it in registry[other].variants))
    return next(leading, key)


def _choose(working: Working, registry: Registry, key: str, origin: str) -> None:
    entry = registry[key]
    if entry.variants and working.model:
        known = well_known(working.model)
        config = {} if known else ModelFiles(working.inputs.hub, working.model).read("config.json") or {}
        for variant in entry.variants:
            if (known or {}).get("pipeline") == variant.pipeline or variant.when.items() <= config.items():
                key, entry = variant.pipeline if variant.pipeline in registry else key, registry[variant.pipeline]
    working.pipeline, working.pipeline_origin, working.added_entry = entry, origin, registry.added.get(key)
    # A plan names its pipeline by a key that selects it, and two keys for one entry by the same one.
    if entry.model_type != key and (entry.model_type not in registry or registry[entry.model_type] != entry):
        working.pipeline = replace(entry, model_type=key)


def refuse_pipeline(working: Working, keys: Sequence[str], node: Node) -> None:
    if working.ledger.hidden_file:
        return
    longer = [key for key in keys if isinstance(node.value, str) and key.startswith(node.value or " ")]
    suggestion = closest(node.plain(), keys) or next(iter(longer), None)
    message = f"vLLM-Omni {working.release.version} has no `pipeline` {show(node.plain())}"
    advice = did_you_mean(suggestion)
    if change := change_of(working.release, lambda it: node.value in it.info["registry"], working.inputs.pipelines):
        message, suggestion, advice = f"{message}: it was {change}", None, change.advice
    advice = advice or "`omni-config pipelines` lists them; `--pipelines DIR` adds your own"
    working.ledger.refuse(node, "unknown-pipeline", message, advice, suggestion=suggestion, fault="value")


def _choose_named(working: Working, registry: Registry, node: Node, origin: str) -> None:
    if not isinstance(node.value, str) or node.value not in registry:
        refuse_pipeline(working, registry.keys, node)
        return
    working.ledger.use(node)
    _choose(working, registry, node.value, origin)
    needed = registry[node.value].needs_model_type
    if (
        needed
        and working.model
        and not well_known(working.model)
        and (files := ModelFiles(working.inputs.hub, working.model)).reachable
    ):
        found = (files.read("config.json") or {}).get("model_type")
        if found != needed and not files.problems:
            message = f"the `pipeline` {node.value} needs a model of the type {needed}, and this one's is {show(found)}"
            working.ledger.refuse(node, "unknown-pipeline", message)


def _choose_generic(working: Working, class_name: Any, origin: str) -> None:
    output = working.release.table("models")["diffusion_classes"].get(str(class_name), "image")
    stage = StageTopology(
        stage_id=0, model_stage="diffusion", execution_type="diffusion", final_output=True, final_output_type=output
    )
    working.pipeline = PipelineEntry(model_type=GENERIC_DIFFUSION, model_arch=str(class_name or ""), stages=[stage])
    working.pipeline_origin = origin


def _detect(working: Working, registry: Registry, files: ModelFiles) -> bool:
    """Follow the engine's detection. False if too little of the model can be read from here."""
    model, origin = files.model, "detected from the model"
    typed_class = (_typed(working, "stage_overrides") or {}).get("0")
    typed_class = typed_class.get("model_class_name") if isinstance(typed_class, dict) else None
    typed_class = typed_class or _typed(working, "model_class_name")
    single_file = single_file_class(model, _typed(working, "model_class_name"))
    if single_file and single_file not in working.release.table("models")["diffusion_classes"]:
        single_file = None
    if single_file and not working.documents:
        _choose_generic(working, single_file, origin)
        return True
    key = known_key(working.release, registry, model)
    if key is None and not files.reachable:
        return False
    if key is None and _needs_a_telling_name(working, files):
        message = (
            f"vLLM-Omni {working.release.version} cannot tell the type of `{model}`, whose config has no `model_type`"
        )
        advice = "name a file with `--deploy-config`, or give the model's folder its published name"
        working.ledger.refuse(working.flags.model_node, "unknown-model", message, advice)
        return True
    key = key or _registered_key(working, registry, files, files.config())
    if key in registry:
        _choose(working, registry, str(key), origin)
        return True
    if _has_a_stage_file(working.release, key, files):
        working.by_names = True
        return True
    if key not in (None, GENERIC_DIFFUSION):
        _choose_without_its_entry(working, str(key), origin)
        return True

    # The engine looks for a registry entry in the main branch, and reads only the class from `--revision`.
    known_class, revision = (well_known(model) or {}).get("diffusion_class"), _typed(working, "revision")
    class_name = single_file or typed_class
    if not class_name and (revision or not known_class):
        class_name = diffusion_class(replace(files, revision=revision), _typed(working, "diffusion_load_format"))
        if Problem.NO_REVISION in files.problems:
            return False
    if known_class or str(class_name) in working.release.table("models")["diffusion_classes"] or _has_index(files):
        _choose_generic(working, class_name or known_class, origin)
    elif files.problems:
        return False
    else:
        refuse_model(working, model, config=files.config())
    return True


def _needs_a_telling_name(working: Working, files: ModelFiles) -> bool:
    """Without a deploy file, a release with untyped stages first looks for a bundled one, by type or else by name."""
    release = working.release
    if release.switches.typed_stages or working.documents or working.inputs.file or working.ledger.hidden_file:
        return False
    config = files.read("config.json")
    if config is None or "model_type" in config or files.index() or files.problems:
        return False
    stems = [*(name.removesuffix(".yaml") for name in release.bundled), *release.names("stage_file_models")]
    return _longest_key_in_name(release, files.model, stems) is None


def _choose_without_its_entry(working: Working, key: str, origin: str) -> None:
    """Some diffusion models were served before they had a registry entry."""
    classes = classes_of(key)
    if len(classes) == 1 and classes <= working.release.table("models")["diffusion_classes"].keys():
        _choose_generic(working, classes.pop(), origin)
    else:
        refuse_model(working, str(working.model), key)


def _has_a_stage_file(release: Release, key: str | None, files: ModelFiles) -> bool:
    """A release that reads `stage_args` bundles such files for the models that its registry lacks."""
    with_files = release.names("stage_file_models")
    if not with_files:
        return False
    model_type = str(key or files.config().get("model_type")).replace("-", "_")
    return model_type in with_files or "stage_args" in release.bundled.get(f"{model_type}.yaml", ())


def _has_index(files: ModelFiles) -> bool:
    index = files.index() or {}
    return bool(files.read("model_index.json") or (index.get("_class_name") and index.get("_diffusers_version")))


def _registered_key(working: Working, registry: Registry, files: ModelFiles, config: dict[str, Any]) -> str | None:
    model_type = config.get("model_type", config.get("architecture"))
    if not isinstance(model_type, str):
        class_name = (files.read("model_index.json") or {}).get("_class_name")
        model_type = _key_for_class(working.release, registry, files.model, class_name)
        model_type = model_type or _longest_key_in_name(working.release, files.model, registry.keys)
    if model_type == "vla" and "dreamzero" in str(config.get("action_head_cfg")):
        model_type = "dreamzero"
    key = str(model_type)
    if key in registry and registry[key].needs_model_type in (None, config.get("model_type")):
        return key

    architectures = config.get("architectures")
    if not (_config_loads(working, config) and isinstance(architectures, list)):
        return None
    for key in registry.keys:
        entry = registry[key]
        has_required = all(str(config.get(name, "")) == value for name, value in entry.hf_config_requires.items())
        fits_type = entry.needs_model_type in (None, model_type)
        if has_required and fits_type and any(name in architectures for name in entry.hf_architectures):
            return key
    return None


def _config_loads(working: Working, config: dict[str, Any]) -> bool:
    """Whether transformers could build the config: only then does the engine look at its architectures."""
    remote_code = "auto_map" in config and bool(_typed(working, "trust_remote_code"))
    return remote_code or config.get("model_type") in working.release.table("models")["config_types"]


def _key_for_class(release: Release, registry: Registry, model: str, class_name: Any) -> str | None:
    if class_name is None:
        return None
    entries = [registry[key] for key in registry.keys]
    keys = [it.model_type for it in entries if class_name in (it.diffusers_class_name, *it.diffusers_class_aliases)]
    by_name = release.switches.index_ties_break_by_name and _longest_key_in_name(release, model, keys)
    return by_name or next(iter(keys), None)


def _longest_key_in_name(release: Release, model: str, keys: Iterable[str]) -> str | None:
    name = _squeezed(model if release.switches.name_match_reads_path else model.rstrip("/").rpartition("/")[2])
    return max((key for key in keys if _squeezed(key) in name), key=lambda key: len(_squeezed(key)), default=None)


def _squeezed(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def refuse_model(working: Working, model: str, key: str | None = None, config: dict[str, Any] | None = None) -> None:
    if working.ledger.hidden_settings or any(it.keys[0] in _DETECTION_FLAGS for it in working.flags.unknown if it.keys):
        return
    version, key = working.release.version, key or (config or {}).get("model_type")
    message = f"the model `{model}` matches no pipeline of vLLM-Omni {version} and is no diffusion model"
    advice = "name one with `pipeline:` in a deploy file, or add an entry with `--pipelines DIR`"
    if change := change_of(working.release, lambda it: has_the_model(it, key), working.inputs.pipelines):
        message, advice = f"vLLM-Omni {version} cannot serve the model `{model}`: it was {change}", change.advice
    elif config and "auto_map" in config and not _config_loads(working, config):
        advice = f"its config needs `--trust-remote-code` to be recognised; or {advice}"
    elif working.inputs.platform != "cpu" and (config is None or "ForCausalLM" in str(config.get("architectures"))):
        advice = f"plain text models run with `--platform cpu`; otherwise {advice}"
    working.ledger.refuse(None, "unknown-model", message, advice)


def _guess(working: Working, registry: Registry, unread: ModelFiles | None) -> None:
    """Go by the names of the model and of the files, or by nothing; one finding says which, and why."""
    problem = next(iter(unread.problems), None) if unread else None
    why = (
        f"the model `{working.model}` {problem.value if problem else 'cannot be read from here'}, so " if unread else ""
    )
    rule: RuleName
    removed = None
    if guess := next(_guesses(working, registry), None) if working.inputs.guess else None:
        origin = f"guessed from the name of {guess[1]}"
        if guess[0] == GENERIC_DIFFUSION:
            _choose_generic(working, _typed(working, "model_class_name"), origin)
        else:
            _choose(working, registry, guess[0], origin)
        working.pipeline_is_guessed = True
        rule, message = "guessed-pipeline", f"the pipeline {guess[0]} is {working.pipeline_origin}"
    elif working.ledger.hidden_file or any(it.keys == ("model",) for it in working.flags.unknown):
        # The note on the unknown says as much.
        return
    else:
        skipped = "stage ids, which stage takes which key, pipeline constraints, async_chunk, devices and memory"
        rule, message = "undetermined-pipeline", f"the pipeline is unknown; skipped the rules on {skipped}"
        if removed := next(_removed_namesakes(working, registry), None) if working.inputs.guess else None:
            message = f"{removed}; skipped the rules on {skipped}"
    if problem is Problem.NO_REVISION:
        advice = "give `--revision` a branch, tag or commit of that repository"
    elif problem in _REFUSED_BY_THE_HUB:
        advice = "check the name, and set HF_TOKEN or run `hf auth login` if it needs a token"
    else:
        advice = f"write `pipeline:` in the deploy file, or pass `--pipeline`{'' if unread else ' or `--model`'}"
    is_warning = problem in _REFUSED_BY_THE_HUB or (working.inputs.launched and not guess) or removed
    first = working.documents[0] if working.documents else None
    place = Location(first.file, 1, 1) if first and first.text is not None else None
    working.ledger.add(
        Finding.at(place, rule, why + message, severity="warning" if is_warning else "note", help=advice)
    )


def _removed_namesakes(working: Working, registry: Registry) -> Iterator[str]:
    for key, last in removed_pipelines(working.release).items():
        if key not in registry and any(_words(key) in _words(Path(it.file).stem) for it in working.documents):
            version = working.release.version
            yield f"the file's name points to the pipeline {key}, which {last} had and {version} has not"


def _guesses(working: Working, registry: Registry) -> Iterator[tuple[str, str]]:
    """Each key that a name suggests, with what has that name."""
    for name, owner in _names_of_the_model(working):
        if key := _key_by_name(working, registry, name):
            yield key, owner
    by_name = {key: key for key in registry.keys} | {
        name.removesuffix(".yaml"): key for name, key in working.release.info["default_files"].items()
    }
    for document in working.documents:
        words = _words(Path(document.file.removesuffix(" (bundled)")).stem)
        if inside := [name for name in by_name if _words(name) in words]:
            yield by_name[max(inside, key=len)], document.file


def _key_by_name(working: Working, registry: Registry, name: str) -> str | None:
    """Of the well-known model that it is called after, else the longest key that starts one of its words."""
    if hub_id := namesake(name):
        key = known_key(working.release, registry, hub_id)
        return key if key == GENERIC_DIFFUSION or key in registry else None
    words = _words(name).split("_")
    endings = ["".join(words[start:]) for start in range(len(words))]
    key = max(
        (it for it in registry.keys if any(end.startswith(_squeezed(it)) for end in endings)), key=len, default=None
    )
    return None if key is None or registry[key].needs_model_type else key


def _names_of_the_model(working: Working) -> Iterator[tuple[str, str]]:
    # In a path that starts with a variable, the rest still tells.
    path = working.model or working.flags.unknown_model or ""
    *folders, name = re.split(r"[/\\]", path.rstrip("/"))
    in_the_hubs_cache = [folder for folder in folders if folder.startswith("models--")]
    yield from ((it, "the model") for it in (name, *in_the_hubs_cache) if it and "$" not in it)
    served = _typed(working, "served_model_name") or []
    for name in served if isinstance(served, list) else [served]:
        yield str(name), "the served model"


def _words(name: str) -> str:
    """A form in which one name is inside another only from the start of a word: `lance` is not in `balanced`."""
    return "_" + re.sub("[^a-z0-9]+", "_", name.lower())
