"""The record of a deployment, which every command presents."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omni_config.analysis.judging import judge
from omni_config.model.fates import Outcome
from omni_config.model.findings import Finding
from omni_config.model.nodes import Node, Unknown
from omni_config.model.settings import Setting
from omni_config.project.deployment import Deployment
from omni_config.resolve.resolution import Resolution, ResolvedStage
from omni_config.resolve.resolver import resolve
from omni_config.sources.files import Relocated

if TYPE_CHECKING:
    from omni_config.analysis.comments import CommandComments


def analyse(deployment: Deployment) -> "Analysis":
    if deployment.analysis is None:
        object.__setattr__(deployment, "analysis", Analysis(deployment))
    analysis: Analysis = deployment.analysis
    return analysis


class Analysis:
    """Each part is worked out when it is first read, and raises ConfigError only if the release is unknown."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._contents: dict[str, bytes] = {}

    @cached_property
    def resolution(self) -> Resolution:
        return resolve(replace(self.deployment.inputs, platform=self.deployment.platform, read=self._read_once))

    @cached_property
    def findings(self) -> list[Finding]:
        """All that `check` says of the deployment."""
        findings = self._judged
        if self.deployment.command is not None:
            findings = [*self._comments.kept, *self._unused_comments()]
        return [finding for finding in findings if not self._is_disproved(finding)]

    @property
    def errors(self) -> list[Finding]:
        # No other reader of a file can disprove an error, so none is looked for.
        findings = self._judged if self.deployment.command is None else self._comments.kept
        return [finding for finding in findings if finding.severity == "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    @property
    def unknown(self) -> list[Unknown]:
        """What only the running deployment knows."""
        return self.resolution.ledger.unknown

    def refusal_of(self, setting: Node) -> Outcome | None:
        """The resolver may let a value through that the engine refuses later, which only a rule can tell."""
        return self._refusals.get((setting.location, setting.address))

    def settings(self, stage: ResolvedStage) -> list[Setting]:
        """What the stage is given, and what becomes of it."""
        return list(map(self._with_refusal, self.resolution.settings(stage)))

    @cached_property
    def checked_files(self) -> set[str]:
        """The absolute paths of the files that the engine reads, without those that are only copied or mounted."""
        resolution = self.resolution
        named = [it.file for it in (*resolution.documents, *resolution.other_documents)]
        named += [it.file for it in resolution.ledger.findings if it.file]
        return {os.path.abspath(file) for file in named}

    @cached_property
    def files(self) -> frozenset[str]:
        """The absolute path of each file that has a say in it."""
        deployment = self.deployment
        named = [deployment.place.file, deployment.pin.stated_at.file if deployment.pin else None]
        return deployment.consulted | self.checked_files | {os.path.abspath(file) for file in named if file}

    @property
    def lost_files(self) -> set[str]:
        """The names, without folders, of the files that it needs and lacks."""
        lost = [it.node for it in self.resolution.ledger.findings if it.fault == "named-file"]
        return {os.path.basename(str(node.value)) for node in lost if node}

    @property
    def deploy_file(self) -> str | None:
        """The absolute path of the file at the top of the chain of bases."""
        return next((os.path.abspath(document.file) for document in self.resolution.documents), None)

    @property
    def texts(self) -> dict[str, str]:
        """Each deploy, strategy, aligner and `--config` file as it was read, by its absolute path."""
        _ = self.resolution
        texts = {}
        for path, content in self._contents.items():
            if isinstance(content, Relocated) and content.locate is None:
                path = os.path.abspath(content.file)
            with suppress(UnicodeDecodeError):
                texts[path] = content.decode()
        return texts

    def again(self, texts: Mapping[str, str] | None = None, **changes: Any) -> "Analysis":
        """Of the files as they were read, whatever is on the disk by now. The arguments are those of `changed`."""
        return analyse(self.deployment.changed(texts, **{"read": self._read_once} | changes))

    def _read_once(self, path: Path) -> bytes:
        name = os.path.abspath(path)
        if name not in self._contents:
            self._contents[name] = self.deployment.inputs.read(path)
        return self._contents[name]

    @cached_property
    def _judged(self) -> list[Finding]:
        return judge(self.deployment, self.resolution)

    @cached_property
    def _refusals(self) -> dict[tuple[object, ...], Outcome]:
        return {
            (setting.location, setting.address): Outcome("refused", detail=error.message, block=error.node)
            for error in reversed(self.errors)
            if error.node is not None and error.node.address[1] not in ((), ("stages",))
            for setting in error.node.settings()
        }

    def _with_refusal(self, setting: Setting) -> Setting:
        if setting.node is None or setting.fate.status not in ("in-force", "unknown"):
            return setting
        return setting._replace(fate=self.refusal_of(next(setting.node.settings())) or setting.fate)

    @cached_property
    def _comments(self) -> "CommandComments":
        from omni_config.analysis.comments import CommandComments

        return CommandComments(self.deployment, self.resolution, self._judged)

    def _unused_comments(self) -> list[Finding]:
        """One comment in a script can serve several commands. The first of them reports it if it serves none."""
        reports = []
        for file in self._comments.files_with_unused():
            readers = [analyse(it) for it in self.deployment.readers_of(os.path.abspath(file)) if it.command]
            readers = [it for it in readers if file in it._comments.by_file]
            if self not in readers[1:]:
                is_certain = all(it.resolution.resolves and not it.unknown for it in (self, *readers))
                reports += self._comments.report_unused(file, [it._comments for it in readers], is_certain)
        return reports

    def _is_disproved(self, finding: Finding) -> bool:
        """A setting is dead, and a comment unused, only if it is so in every deployment that reads its file."""
        if finding.severity == "error" or finding.file is None:
            return False
        file = os.path.abspath(finding.file)
        if finding.fault == "comment" and self.deployment.command and file == self.deploy_file:
            others = [it for it in self._other_readers(file) if it.deploy_file == file]
            return any(finding not in other._judged for other in others)
        if finding.node is None or finding.node.source.kind != "deploy" or finding.line is None:
            return False
        fates = [self.resolution.ledger.fate(setting) for setting in finding.node.settings()]
        if not all(fate and fate.status in ("ignored", "overridden") for fate in fates):
            return False
        places = set(map(_place, finding.node.settings()))
        return any(not places.isdisjoint(other._places_that_may_count) for other in self._other_readers(file))

    def _other_readers(self, file: str) -> list["Analysis"]:
        own = self.deployment
        return [analyse(it) for it in own.readers_of(file) if it is not own and (it.command or it.file != own.file)]

    @cached_property
    def _places_that_may_count(self) -> set[tuple[object, ...]]:
        return {_place(node) for node, fate in self.resolution.fates() if fate.status in ("in-force", "unknown")}


def _place(node: Node) -> tuple[object, ...]:
    return os.path.abspath(node.location.file or ""), node.location.line, node.location.column


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """A base is met once for each file that includes it, a bad flag once for every file, and so is a pin."""
    distinct: dict[tuple[object, ...], Finding] = {}
    for it in findings:
        place = () if it.said_once else (it.file and os.path.abspath(it.file), it.line, it.column)
        distinct.setdefault((*place, it.rule, it.message), it)
    return list(distinct.values())
