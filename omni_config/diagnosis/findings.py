"""Words a cause as a finding."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from omni_config.diagnosis.advice import ADVISERS
from omni_config.diagnosis.advice.case import Advice, Case
from omni_config.diagnosis.advice.defects import defect_behind
from omni_config.diagnosis.causes import Outcome
from omni_config.diagnosis.signatures import Signature
from omni_config.logs.start import Event
from omni_config.model.findings import Finding, Related
from omni_config.text.credential_spans import MASK
from omni_config.text.masking import mask_line
from omni_config.text.wording import shorten

_OUTCOMES: Mapping[Outcome, str] = {
    "start": "failed to start",
    "death": "died while serving",
    "request": "failed a request",
    "survived": "logged an exception and went on serving",
}
_LONGEST_QUOTE = 300
_SHORTEST_SECRET = 4
_FRAME = re.compile(r'File "(?:[^"]*-packages/)?([^"]*)", line (\d+), in (\S+)')
_SILENT_DEATH = (
    "look in the lines before these or in that process's own log; a process that ends without a word was killed by a "
    "signal, and `dmesg -T` or the pod's last state shows whether the host memory ran out"
)


@dataclass(frozen=True)
class Diagnosis:
    finding: Finding
    stage: int | None = None
    outcome: Outcome | None = None
    """Whether it failed a `start` or a `request`, was a `death` while serving, or was `survived`."""
    has_cause: bool = False
    """False where the log shows no more than that something failed."""
    will_recur: bool = False
    """Starting again without a change fails in the same way."""
    quoted: Mapping[int, str] = field(default_factory=dict, repr=False)
    """The lines of the log that the finding points at, by their numbers."""


def worded(case: Case, file: str) -> Diagnosis:
    cause = case.cause
    event, signature = cause.suspect.event, cause.suspect.signature
    finding = Finding("unknown-failure", "error", "", file=file, line=event.line, column=1)
    evidence = (
        [(cause.symptom.event.line, cause.symptom.event.text, "the error that it led to")] if cause.symptom else []
    )
    will_recur = False
    if signature and signature.message:
        advice = ADVISERS[signature.advice](case) if signature.advice else Advice()
        will_recur = cause.outcome == "start" and (advice.will_recur or not signature.may_pass)
        evidence += [(figure.line, figure.text, label) for figure, label in advice.evidence]
        finding = _with_defect(_with_check(_known(finding, signature, advice, case), case), advice, case)
    else:
        finding = _unknown(finding, case)
    subject = "the server" if case.stage is None else f"stage {case.stage}"
    repeats = f" ({event.count} times)" if event.count > 1 and cause.outcome in ("request", "survived") else ""
    finding = replace(
        finding,
        severity="warning" if cause.outcome == "survived" else "error",
        message=_scrubbed(f"{subject} {_OUTCOMES[cause.outcome]}{repeats}: {finding.message}", case),
        help=finding.help and _scrubbed(finding.help, case),
        related=(*(Related(file, line, 1, label) for line, _, label in evidence), *finding.related),
    )
    quoted = {line: _scrubbed(mask_line(text), case) for line, text, _ in [*evidence, (event.line, event.text, "")]}
    return Diagnosis(finding, case.stage, cause.outcome, cause.suspect.tells_a_cause, will_recur, quoted)


def _known(finding: Finding, signature: Signature, advice: Advice, case: Case) -> Finding:
    event = case.cause.suspect.event
    text = event.text.partition(": ")[2] if event.is_exception else event.text
    fields = {
        **{name: mask_line(value) for name, value in case.fields.items()},
        "text": _quote(text),
        "whole_text": _quote(" ".join([text, *event.detail[:4]])),
        "model": case.model or "the model",
    }
    message, help = signature.message.format_map(fields), advice.help or signature.help.format_map(fields)
    related = tuple(_settings(advice, case))
    return replace(finding, rule=signature.rule, message=message + advice.detail, help=help, related=related)


def _settings(advice: Advice, case: Case) -> Iterator[Related]:
    """Where the user has written what the advice asks to change."""
    for stage_id, key in advice.settings:
        stage = case.resolved(stage_id)
        node = stage.nodes.get(key) if stage else None
        if stage and node and node.location.file and os.path.isfile(node.location.file):
            yield Related.at(node, f"`{key}` of stage {stage.stage_id}")


def _with_check(finding: Finding, case: Case) -> Finding:
    """Where `check` finds the same mistake, its words and its place are the more exact."""
    errors = {error.rule: error for error in reversed(case.analysis.errors)} if case.analysis else {}
    if (error := errors.get(finding.rule)) is None:
        return finding
    place = Related(error.file, error.line, error.column, f"`omni-config check` finds this too: {error.message}")
    others = [it for it in finding.related if (it.file, it.line) != (place.file, place.line)]
    if error.help and error.line:
        return replace(finding, key=error.key, help=error.help, related=(place, *others))
    return replace(finding, key=error.key, related=(place, *others))


def _with_defect(finding: Finding, advice: Advice, case: Case) -> Finding:
    if (suspicion := defect_behind(case)) is None:
        return finding
    defect = suspicion.defect
    if not suspicion.is_confirmed:
        help = f"{finding.help}. It may be a known defect of {case.release}, where {defect.symptom}: {defect.help}"
        return replace(finding, help=help)
    note = Related(None, None, None, f"a known defect of {case.release}: {defect.symptom}")
    help = f"{advice.help}; or {defect.help}" if advice.help and not defect.package else defect.help
    return replace(finding, rule=defect.rule, help=help, related=(*finding.related, note))


def _unknown(finding: Finding, case: Case) -> Finding:
    suspect = case.cause.suspect
    event = suspect.event
    shown = _quote(" ".join([event.text, *event.detail[:2]]) if event.text.endswith(":") else event.text)
    if not suspect.tells_a_cause:
        message = f"the log does not show the cause, which is unknown; the first sign is `{shown}`"
        return replace(finding, message=message, help=_SILENT_DEATH)
    help = "search vLLM-Omni's issues for it; `omni-config check` on the deployment rules out the known mistakes"
    message = f"omni-config does not know this failure; the earliest exception is `{shown}`"
    return replace(finding, message=message, help=help, related=tuple(_place_of(event)))


def _place_of(event: Event) -> Iterator[Related]:
    if frames := [match for frame in event.frames if (match := _FRAME.match(frame))]:
        path, line, function = frames[-1].groups()
        yield Related(None, None, None, _quote(f"raised in {function}, at {path}:{line}"))


def _quote(text: str) -> str:
    return shorten(mask_line(text), _LONGEST_QUOTE)


def _scrubbed(text: str, case: Case) -> str:
    """A credential among the logged arguments may come up again without its name."""
    for secret in case.start.secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    return text
