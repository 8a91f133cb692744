"""Reads the three versions of a merge, and tells those that cannot be merged by meaning."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from omni_config.diff.sides import PLATFORMS, SideError, errors_of, named_platforms
from omni_config.edit import EditError, Editor
from omni_config.edit.carrier import with_one_name
from omni_config.edit.spellings import flat_path
from omni_config.merge.versions import UnknowableError, Version
from omni_config.migrate.legacy import is_legacy
from omni_config.migrate.migration import draft_of, in_legacy_file, migrate
from omni_config.model import limits
from omni_config.model.findings import ConfigError, Finding
from omni_config.project.deployment import Deployment
from omni_config.project.revisions import Revision, git
from omni_config.sources.files import Reader, decode, read_disk, reader_with

_NAMES = ("BASE", "OURS", "THEIRS")


class Loaded(NamedTuple):
    versions: list[Version]
    """BASE, OURS and THEIRS."""
    platforms: list[str]
    """One that has no section, and then all that have one."""
    renames: dict[str, str]
    """The connectors that THEIRS renamed. They have their new names in all versions."""


def read_texts(files: Sequence[str]) -> list[str]:
    """Whole, and with any bytes that are not UTF-8, since git can merge what the engine cannot read."""
    texts = []
    for name, file in zip(_NAMES, files, strict=True):
        try:
            content = read_disk(Path(file))
            if len(content) > limits.FILE_BYTES and os.path.isfile(file):
                content = Path(file).read_bytes()
        except OSError as error:
            finding = Finding.at(None, "unreadable-file", f"cannot read `{file}`: {str(error.strerror).lower()}")
            raise SideError(f"{name} cannot be read; nothing was merged", [finding], read_disk) from None
        texts.append(content.decode(errors="surrogateescape"))
    return texts


def load_versions(
    files: Sequence[str], texts: Sequence[str], deployment: Deployment, real_path: str | None = None
) -> Loaded:
    """With `real_path`, all three are read as if they lay there. Raises SideError or UnknowableError."""
    # A setting that an unset variable leaves unknown would pass for one that a side has not changed.
    deployment = deployment.resolvable().changed(
        environment=None, read=_reader_after_merge() if real_path else read_disk
    )
    written = [_parsed(*given, deployment, real_path) for given in zip(_NAMES, files, texts, strict=True)]
    current = [version for version in written if not is_legacy(version.editor.root)]
    if not any(version.editor.root.value for version in current) and len(current) < len(written):
        title = "only legacy `stage_args` files were given, and OURS needs `omni-config migrate` first"
        raise SideError(title, [], read_disk)
    # A version that does not say which pipeline it is for is taken to be for that of the others.
    known = [resolution.pipeline.model_type for version in current if (resolution := version.resolution()).pipeline]
    versions, renames = _with_one_name([_completed(version, known[0] if known else None) for version in written])
    base, ours, theirs = versions
    for version in (ours, theirs, base):
        if not version.resolution().stages:
            raise _unresolved(version, errors_of(version.resolution()))
    # A mistake in a value can be merged around, but there is no telling where to edit a file of the wrong shape.
    if misshapen := [error for error in errors_of(ours.resolution()) if error.fault == "shape"]:
        raise _unresolved(ours, misshapen)
    named = named_platforms(base.resolution(), ours.resolution(), theirs.resolution())
    platforms = [
        next((name for name in (deployment.platform, *PLATFORMS) if name not in named), "other platforms"),
        *named,
    ]
    for version in (ours, theirs):
        _require_no_new_errors(version, base, platforms)
    return Loaded(versions, platforms, renames)


def new_errors(version: Version, earlier: Sequence[Version], platform: str) -> list[Finding]:
    """What the resolver refuses in `version` and in none of `earlier`."""
    if version.resolution(platform).resolves:
        return []
    known = {_identity(finding) for other in earlier for finding in errors_of(other.resolution(platform))}
    return [finding for finding in errors_of(version.resolution(platform)) if _identity(finding) not in known]


def _require_no_new_errors(version: Version, base: Version, platforms: Sequence[str]) -> None:
    """A mistake that BASE has too is merged around. A new one would pass for a change of the setting."""
    for platform in platforms:
        errors = new_errors(version, [base], platform)
        # An overlay that never ran on a platform which this version does not name is not its mistake.
        if errors and platform in (version.deployment.platform, *named_platforms(version.resolution())):
            raise _unresolved(version, errors, f" on {platform}")


def _identity(finding: Finding) -> object:
    return finding.rule, finding.node and flat_path(finding.node.path)


def _parsed(name: str, file: str, text: str, deployment: Deployment, real_path: str | None) -> Version:
    path, content = real_path or file, text.encode(errors="surrogateescape")
    try:
        decode(content, path)
        editor = Editor(text, path, through_anchors=True)
    except ConfigError as error:
        read = reader_with({path: content.decode(errors="replace")})
        raise _unusable(name, "cannot be read", error.findings, read) from None
    return Version(name, name if real_path else file, deployment.changed(file=path), editor)


def _with_one_name(versions: list[Version]) -> tuple[list[Version], dict[str, str]]:
    try:
        editors, renames = with_one_name(*(version.editor for version in versions))
    except EditError:
        return versions, {}
    pairs = zip(versions, editors, strict=True)
    return [it if it.editor.text == editor.text else replace(it, editor=editor) for it, editor in pairs], renames


def _completed(version: Version, pipeline: str | None) -> Version:
    deployment = version.deployment
    if not is_legacy(version.editor.root):
        return (
            version
            if version.resolution().pipeline
            else replace(version, deployment=deployment.changed(pipeline=pipeline))
        )
    file, text = str(deployment.file), version.editor.text
    own = deployment.changed({file: text}, pipeline=deployment.inputs.pipeline or pipeline)
    try:
        if version.name == "OURS":
            migration = migrate(own)
            draft, text = migration.draft, migration.text
            draft.remarks = migration.remarks
        else:
            # Settings without effect stay in, so that the report can say why they were not carried over.
            draft = draft_of(text.removeprefix("\ufeff"), own)
            text = draft.text
    except ConfigError as error:
        raise _unusable(version.name, "cannot be migrated", error.findings, own.inputs.read) from None
    return replace(version, editor=Editor(text, file, through_anchors=True), draft=draft, deployment=own)


def _unresolved(version: Version, findings: Sequence[Finding], where: str = "") -> Exception:
    if version.draft:
        findings = [in_legacy_file(finding, version.draft) for finding in findings]
    read = version.deployment.inputs.read if version.draft else version.resolution().inputs.read
    return _unusable(version.name, f"does not resolve{where}", findings, read)


def _unusable(name: str, problem: str, findings: Sequence[Finding], read: Reader) -> Exception:
    """Nobody can mend BASE, which holds markers in a criss-cross merge, and a variable may be set only elsewhere."""
    if findings and (name == "BASE" or findings[0].fault == "interpolation"):
        return UnknowableError(f"{name} {problem}: {findings[0].message}")
    return SideError(f"{name} {problem}", findings, read)


def _reader_after_merge() -> Reader:
    """Bases as they will be once git has merged them too.

    While a driver runs, the working tree still has our version of every file. `git merge` names the other commit
    in the environment, and its version of a base is the one that will stand wherever we have not changed that base.
    """
    heads = [match[1] for name in os.environ if (match := re.fullmatch(r"GITHEAD_([0-9a-f]{40,64})", name))]
    try:
        (head,) = heads
        theirs = Revision.named(head)
        ancestor = Revision(git("merge-base", "HEAD", head).decode().strip(), theirs.top)
    except (OSError, ValueError):
        return read_disk
    incoming: dict[Path, bytes | None] = {}

    def read(path: Path) -> bytes:
        if path not in incoming:
            ours = read_disk(path) if path.is_file() else None
            incoming[path] = theirs.version_of(path) if ours == ancestor.version_of(path) else None
        return incoming[path] or read_disk(path)

    return read
