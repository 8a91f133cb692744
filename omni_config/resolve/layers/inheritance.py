"""Loads a deploy file with its `base_config` chain and merges them."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from omni_config.model import limits
from omni_config.model.findings import ConfigError, refusal
from omni_config.model.nodes import Location, Node, Source, Unknown
from omni_config.model.reasons import Reason
from omni_config.resolve.layers.shapes import mapping_items, stage_entries
from omni_config.resolve.working import Working
from omni_config.sources.files import Document, OutOfSight, load_document
from omni_config.text.wording import closest, did_you_mean, show


def load_chain(working: Working, file: str | Path, named_at: Node | None = None) -> None:
    """Fill `working.documents` and `working.merged`. Raises ConfigError if a file cannot be read.

    A file that a flag names (`named_at`) is merely used; any other is the one being checked.
    """
    path = Path(file)
    try:
        working.documents.append(load_file(working, path, Source("deploy", 0), named_at))
    except ConfigError as error:
        failure = _failure(working, path)
        # Only the typed resolver looks for a flag's bare name among the bundled files.
        may_be_bare = named_at is None or working.release.switches.typed_stages
        if isinstance(failure, OutOfSight) and named_at is not None:
            return _go_without(working, path, named_at, may_be_bare=may_be_bare)
        if isinstance(failure, FileNotFoundError) and not may_be_bare:
            return _miss_file(working, path, error)
        if not isinstance(failure, FileNotFoundError) or path.parent != Path():
            raise
        if path.name not in working.release.bundled:
            raise _not_bundled(working, path, error) from None
        return load_bundled(working, path.name, is_checked=named_at is None)
    if named_at is not None:
        _mark_if_bundled(working, working.documents[0])
    chain = [path]
    while (base := _base_of(working)) is not None:
        path = _tidy(path.parent / base.value)
        if isinstance(_failure(working, path), OutOfSight):
            return _go_without(working, path, base, may_be_bare=False)
        working.documents.append(_load_base(working, path, base, chain))
        chain.append(path)
    return _merge_chain(working)


def load_file(working: Working, path: Path, source: Source, named_at: Node | None) -> Document:
    inputs = working.inputs
    if (path, source) not in working.loaded:
        working.loaded[path, source] = load_document(
            path, source, inputs.read, named_at, environment=inputs.environment
        )
    document = working.loaded[path, source]
    working.ledger.unknown += [setting.unknown for setting in document.root.settings() if setting.unknown]
    return document


def _go_without(working: Working, path: Path, named_at: Node, *, may_be_bare: bool) -> None:
    """The file lies in an image or on a server. The engine's own are known all the same."""
    is_the_engines = path.parts[-3:-1] == ("vllm_omni", "deploy") or (may_be_bare and path.parent == Path())
    if is_the_engines and path.name in working.release.bundled:
        return load_bundled(working, path.name)
    unknown = Unknown((named_at.key,), str(named_at.value), named_at.location)
    working.ledger.unknown.append(unknown)
    working.ledger.hide_file(unknown)
    return _merge_chain(working)


def _miss_file(working: Working, path: Path, error: ConfigError) -> None:
    (finding,) = error.findings
    if path.parent == Path() and path.name in working.release.bundled:
        advice = f"vLLM-Omni {working.release.version} takes a bundled file only by its whole path"
        finding = replace(finding, help=advice)
    if not working.release.switches.missing_file_is_skipped or "deploy_config" not in working.flags.nodes:
        raise ConfigError([finding])
    message = f"{finding.message}, so every stage starts with engine defaults, not with the bundled ones"
    working.ledger.add(replace(finding, message=message, severity="warning"))
    working.documents.append(
        Document(f"{path} (missing)", None, Node({}, Location(), Source("deploy", 0, bundled=True), ()))
    )


def _tidy(path: Path) -> Path:
    """Without `..`, unless a symbolic link makes that another file."""
    tidy = Path(os.path.normpath(path))
    try:
        return tidy if tidy == path or os.path.realpath(tidy) == os.path.realpath(path) else path
    except ValueError:
        return path


def load_bundled(working: Working, name: str, *, is_checked: bool = False) -> None:
    while True:
        label = f"{name} (bundled)"
        source = Source("deploy", -len(working.documents), bundled=bool(working.documents) or not is_checked)
        working.documents.append(Document(label, None, Node.of(working.release.bundled[name], Location(label), source)))
        if (base := _base_of(working)) is None:
            return _merge_chain(working)
        name = os.path.normpath(base.value)


def _base_of(working: Working) -> Node | None:
    base: Node | None = working.documents[-1].root.value.get("base_config")
    if base is None or base.is_null:
        return None
    if base.unknown:
        working.ledger.hide_file(base.unknown)
        return None
    if not isinstance(base.value, str):
        raise refusal(
            base,
            "invalid-structure",
            f"`base_config` must be the path of one file, not {show(base.plain())}",
            fault="shape",
        )
    return base


def _load_base(working: Working, path: Path, named_at: Node, chain: list[Path]) -> Document:
    if isinstance(_failure(working, path), FileNotFoundError):
        advice = "the path is relative to the file that names it"
        if path.name in working.release.bundled:
            advice = "a base is not looked up among the bundled files; `omni-config init` writes their values out"
        raise refusal(
            named_at, "missing-base", f"the `base_config` file `{path}` does not exist", advice, fault="named-file"
        )
    if os.path.realpath(path) in map(os.path.realpath, chain):
        cycle = " -> ".join(map(str, [*chain, path]))
        raise refusal(named_at, "cyclic-base", f"`base_config` goes round in a circle: {cycle}")
    if len(working.documents) >= limits.BASE_CHAIN:
        message = f"the `base_config` chain exceeds the limit of {limits.BASE_CHAIN} files"
        raise refusal(named_at, "limit-exceeded", message)
    document = load_file(working, path, Source("deploy", -len(working.documents)), named_at)
    _mark_if_bundled(working, document)
    return document


def _mark_if_bundled(working: Working, document: Document) -> None:
    values = working.release.bundled.get(Path(document.file).name)
    if values is not None and document.root.as_written() == values:
        _set_source(document.root, Source("deploy", document.root.source.rank, bundled=True))


def _set_source(node: Node, source: Source) -> None:
    node.source = source
    for child in node.children():
        _set_source(child, source)


def _failure(working: Working, path: Path) -> OSError | None:
    try:
        working.inputs.read(path)
    except OSError as error:
        return error
    return None


def _not_bundled(working: Working, path: Path, error: ConfigError) -> ConfigError:
    (finding,) = error.findings
    advice = did_you_mean(
        closest(f"{path.stem}.yaml", working.release.bundled) or closest(path, working.release.bundled)
    )
    if f"{path.name}.yaml" in working.release.bundled:
        advice = f"a bundled file needs its suffix: `{path.name}.yaml`"
    return ConfigError([replace(finding, help=advice)])


def _merge_chain(working: Working) -> None:
    for depth, document in enumerate(reversed(working.documents)):
        own = dict(document.root.value)
        if base := own.pop("base_config", None):
            (working.ledger.unset if base.is_null else working.ledger.use)(base)
        working.merged = _merge_files(working, working.merged, own) if depth else own


def _merge_files(working: Working, base: dict[Any, Node], child: dict[Any, Node]) -> dict[Any, Node]:
    ledger = working.ledger
    merged = dict(base)
    for key, node in child.items():
        if key == "connectors" and key in working.release.names("merged_top_level"):
            if mapping_items(ledger, node):
                ledger.merge_into(merged, key, node, Reason.INHERITANCE)
        elif key in working.release.names("merged_top_level"):
            ledger.merge_into(merged, key, node, Reason.INHERITANCE)
        elif key not in ("stages", "platforms"):
            ledger.put(merged, key, node, Reason.INHERITANCE)
    _merge_stages(working, merged, base.get("stages"), child.get("stages"))

    old, new = mapping_items(ledger, base.get("platforms")), mapping_items(ledger, child.get("platforms"))
    sections = {name: _merge_sections(working, old.get(name), new.get(name)) for name in old | new}
    merged.pop("platforms", None)
    if sections := {name: section for name, section in sections.items() if section.value}:
        merged["platforms"] = (child if new else base)["platforms"].holding(sections)
    return merged


def _merge_sections(working: Working, base: Node | None, child: Node | None) -> Node:
    old, new = mapping_items(working.ledger, base), mapping_items(working.ledger, child)
    merged = dict(old)
    for key, node in new.items():
        if key != "stages":
            working.ledger.put(merged, key, node, Reason.INHERITANCE)
    _merge_stages(working, merged, old.get("stages"), new.get("stages"))
    nearest = child or base
    assert nearest is not None
    return nearest.holding(merged)


def _merge_stages(working: Working, target: dict[Any, Node], base: Node | None, child: Node | None) -> None:
    ledger = working.ledger
    by_id: dict[Any, Node] = {}
    for entry in stage_entries(ledger, base, may_be_null=True):
        ledger.put(by_id, entry.value["stage_id"].value, entry, Reason.REPEATED_STAGE)
    for entry in stage_entries(ledger, child, may_be_null=True):
        stage_id = entry.value["stage_id"].value
        if (earlier := by_id.get(stage_id)) is not None:
            # An id is no setting that can lose: it only says which entries belong together.
            ledger.use(earlier.value["stage_id"])
            earlier = earlier.holding({**earlier.value, "stage_id": entry.value["stage_id"].holding(stage_id)})
            reason = Reason.REPEATED_STAGE if earlier.source == entry.source else Reason.INHERITANCE
            entry = ledger.merge(earlier, entry, reason, working.release.names("merged_in_stage"))
        by_id[stage_id] = entry
    target.pop("stages", None)
    if by_id and (nearest := child or base):
        target["stages"] = nearest.holding(list(by_id.values()))
