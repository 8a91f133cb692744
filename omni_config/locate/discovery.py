"""Finds the deploy files, and the files that may hold a command, among the paths that were named."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from omni_config.model.findings import ConfigError, Finding
from omni_config.model.nodes import Source
from omni_config.project.configuration import SettingsFinder
from omni_config.project.kinds import (
    STDIN,
    YAML_SUFFIXES,
    is_compose_file,
    is_compose_overlay,
    is_template,
    kind_by_name,
    kind_of,
    may_serve,
)
from omni_config.project.pins import is_a_requirement_file
from omni_config.project.templates import is_for_envsubst
from omni_config.project.tree import Tree, path_within
from omni_config.sources.files import decode, parse_document, read_disk

_WORTH_PARSING_TWICE = 100_000
_USUAL_PYTHON_BYTES = 100_000
_MOST_GLANCED_AT = 200
# These read the text, so that a deploy file with a syntax error is still known for one.
_KEY = r"""(?:^|^\{ *|^ {0,4}(?="))["']?(%s)["']?[ \t]*:"""
_SURELY_DEPLOY = re.compile(_KEY % "base_config|stage_args|async_chunk", re.MULTILINE)
_NAMES_A_PIPELINE = re.compile(_KEY % "pipeline" + r"""[ \t]*["'\w$]""", re.MULTILINE)
_LISTS_STAGES = re.compile(_KEY % "stages|platforms", re.MULTILINE)
_DEFINES_CONNECTORS = re.compile(_KEY % "connectors", re.MULTILINE)
# Pipeline entries, plans and Kubernetes manifests can hold stages too.
_SURELY_OTHER = re.compile(_KEY % "entry_version|plan_version|apiVersion", re.MULTILINE)
_KUBERNETES_OBJECT = re.compile(_KEY % "apiVersion", re.MULTILINE)
_LOOKS_LIKE_A_DEPLOYMENT = rb"vllm[-_]omni|--omni|omni-launch|stage_id|\bbase_config:|(?m:^pipeline: *\S)"
_TEMPLATE_SYNTAX = rb"(?m)\{[{%#]|<%|^[ \t]*[$%@]"
_TOP_LEVEL_MODEL_TYPE = re.compile(r"^model_type[ \t]*:", re.MULTILINE)


class Found:
    def __init__(self) -> None:
        self.files: list[Path] = []
        """Deploy files."""
        self.holders: list[tuple[Path, str]] = []
        """Files that may hold a command, each with its kind."""
        self.skipped: list[Path] = []
        """What was named or looks like a deployment, and is none."""
        self.templates: list[Path] = []
        """Those of Helm."""
        self.unfilled: list[Path] = []
        """Deploy files that are templates for `envsubst`."""
        self.composed: set[Path] = set()
        """Compose files that mention vLLM-Omni and are no templates, so that Compose reads them as they are."""
        self.named: set[Path] = set()
        """The files that the user chose one by one, and so has to hear about if they cannot be read."""
        self.of_interest: set[Path] = set()
        """Those, and the YAML that looks like a deployment. Of any other file that is skipped, nothing is said."""

    def skip_idle(self, in_use: Container[str]) -> None:
        """Of the files that might have held a command and had none, the user hears of those of interest."""
        idle = [path for path, _ in self.holders if path in self.of_interest]
        self.skipped = [path for path in (*self.skipped, *idle) if os.path.abspath(path) not in in_use]

    def among(self, paths: Container[str]) -> "Found":
        kept = Found()
        kept.files = [path for path in self.files if os.path.abspath(path) in paths]
        kept.holders = [(path, kind) for path, kind in self.holders if os.path.abspath(path) in paths]
        kept.skipped = [path for path in self.skipped if os.path.abspath(path) in paths]
        kept.templates = [path for path in self.templates if os.path.abspath(path) in paths]
        kept.unfilled = [path for path in self.unfilled if os.path.abspath(path) in paths]
        kept.composed = self.composed
        return kept

    def notes(self, unreadable: Mapping[str, Finding]) -> list[Finding]:
        notes = []
        for path, _ in self.holders:
            if cause := unreadable.get(os.path.abspath(path)):
                is_refused = path in self.composed and cause.fault == "syntax"
                notes.append(cause if path in self.named or is_refused else as_skipped(cause))
        return notes


def as_skipped(cause: Finding) -> Finding:
    """A file that a search came across may have nothing to do with any deployment."""
    return replace(cause, rule="skipped-file", severity="note", message=f"skipped this file: {cause.message}")


def search(paths: Sequence[Path], tree: Tree, settings: SettingsFinder, *, as_found: bool = False) -> Found:
    """With `as_found`, named files are treated like those in a folder, as a list from a tool should be."""
    found, seen = Found(), set()
    for named in paths:
        full = os.path.abspath(named)
        is_folder = tree.is_folder(full)
        for path in filter(_is_searched_for, tree.walk(full)) if is_folder else [full]:
            if path not in seen and not (as_found and not _is_searched_for(path)):
                seen.add(path)
                if is_folder and _is_unrelated_python(path, tree):
                    continue
                shown = named / path_within(path, full) if is_folder else named
                _sort_in(shown, path, tree, settings, found, chosen=not (is_folder or as_found), alone=len(paths) == 1)
    return found


def glanced_at(tree: Tree) -> list[str]:
    """The files in which a command or a pin is likely to stand, and each kind in which one could, if it has few."""
    likely: list[tuple[str, str]] = []
    other_yaml: list[tuple[str, str]] = []
    programs: list[tuple[str, str]] = []
    for folder, names in tree.glance():
        for name in names:
            if name.endswith(YAML_SUFFIXES):
                (likely if "compose" in name or "kustomization" in name else other_yaml).append((folder, name))
            elif name.startswith(".env") or name.endswith(".env") or is_a_requirement_file(f"{folder}/{name}"):
                likely.append((folder, name))
            elif (kind := kind_by_name(f"{folder}/{name}")) not in (None, "markdown"):
                (programs if kind in ("bare", "python") else likely).append((folder, name))
    chosen = likely + [file for files in (other_yaml, programs) if len(files) <= _MOST_GLANCED_AT for file in files]
    return [f"{folder}{os.sep}{name}" for folder, name in chosen]


def _is_searched_for(path: str) -> bool:
    return kind_by_name(path) not in (None, "markdown")


def _is_unrelated_python(path: str, tree: Tree) -> bool:
    """Most files of a repository are, and the tree's reader takes several times as long to tell."""
    if not path.endswith(".py") or tree.read is not read_disk:
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read(_USUAL_PYTHON_BYTES)
    except OSError:
        return False
    return len(content) < _USUAL_PYTHON_BYTES and not may_serve("python", content)


def _sort_in(
    shown: Path, path: str, tree: Tree, settings: SettingsFinder, found: Found, *, chosen: bool, alone: bool
) -> None:
    if chosen:
        found.named.add(shown)
    # A pipe can be read only once, and that is left to the check.
    content = tree.content(path) if not chosen or os.path.isfile(path) or shown.name == STDIN else None
    is_yaml = path.lower().endswith(YAML_SUFFIXES)
    kind = kind_of(path, content) if content is not None else None
    if chosen and is_yaml and kind is None and _KUBERNETES_OBJECT.search(_as_ascii(content or b"")):
        kind = "manifest"
    serves = kind is not None and (may_serve(kind, content or b"") or is_compose_overlay(path))
    if not chosen and (not (is_yaml or serves) or tree.is_ignored(path) or settings.for_file(shown).excludes(shown)):
        return
    if chosen or (is_yaml and kind != "workflow" and re.search(_LOOKS_LIKE_A_DEPLOYMENT, content or b"")):
        found.of_interest.add(shown)
    if content is None and kind_by_name(path) not in (None, "bare", "manifest"):
        found.holders.append((shown, kind_by_name(path) or ""))
    elif content is None:
        found.files.append(shown)
    elif is_template(path, content, tree):
        if shown in found.of_interest or _is_in_a_chart_that_serves(path, tree):
            found.templates.append(shown)
    elif kind is not None and (serves or chosen):
        found.holders.append((shown, kind))
        if is_compose_file(path) and b"omni" in content and not re.search(_TEMPLATE_SYNTAX, content):
            found.composed.add(shown)
    elif kind is None and _is_deploy_file(content, shown, chosen, alone):
        (found.unfilled if is_for_envsubst(path, content, tree) else found.files).append(shown)
    elif shown in found.of_interest:
        found.skipped.append(shown)


def _is_in_a_chart_that_serves(template: str, tree: Tree) -> bool:
    """Its command or its image may stand in the chart's values."""
    values = (tree.content(os.path.join(folder, "values.yaml")) for folder in tree.folders_above(template))
    return any(re.search(_LOOKS_LIKE_A_DEPLOYMENT, content) for content in values if content)


def is_deploy_text(content: bytes) -> bool:
    text = _as_ascii(content)
    if not any(word in text for word in ("stage", "pipeline", "base_config", "async_chunk", "Connector")):
        return False
    return not _is_other_text(text) and bool(
        _SURELY_DEPLOY.search(text)
        or _NAMES_A_PIPELINE.search(text)
        or (_LISTS_STAGES.search(text) and "stage_id" in text)
        or (_DEFINES_CONNECTORS.search(text) and "Connector" in text)
    )


def _as_ascii(content: bytes) -> str:
    # Without its zero bytes, a deploy file saved as UTF-16 is recognised, and then refused for that.
    return content.replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")


def _is_other_text(text: str) -> bool:
    return bool(_SURELY_OTHER.search(text) or (_TOP_LEVEL_MODEL_TYPE.search(text) and "model_stage" in text))


def _is_deploy_file(content: bytes, path: Path, chosen: bool, alone: bool) -> bool:
    if is_deploy_text(content):
        return True
    if not chosen or _is_other_text(_as_ascii(content)):
        return False
    return len(content) > _WORTH_PARSING_TWICE or not _is_something_else(content, path, alone)


def _is_something_else(content: bytes, path: Path, alone: bool) -> bool:
    """A file that the user named gets the benefit of the doubt: if it is broken, they want to hear why."""
    from omni_config.releases.selection import known_releases

    try:
        keys = parse_document(decode(content, str(path)), str(path), Source("deploy", 0), interpolated=False).root.value
    except ConfigError:
        return False
    if alone and ("stages" in keys or b"stage_id" in content or b"${" in content):
        return False
    releases = known_releases().values()
    own = {key for it in releases for key in (*it.names("top_level"), *it.names("stage_declared"))}
    return bool(keys) and not (own - {"stages", "platforms", "pipeline"}).intersection(keys)
