"""Chooses, among all that went wrong in one start, the lines that the rest follows from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from omni_config.diagnosis.signatures import Match, Role, Signature, exception_name, is_tolerated, recognise
from omni_config.logs.start import Event, Start

Outcome = Literal["start", "death", "request", "survived"]

_SECONDS_BEFORE_DEATH = 60
_SECONDS_OF_ONE_REQUEST = 5
_MOST_REQUEST_FAILURES = 5
_FEW_RETRIES = 4
_WARNING = re.compile(r"\[?W\d{3,4} |.{0,300}?\wWarning: |Warning: ")


@dataclass(frozen=True)
class Suspect:
    """A line, or the most telling exception of a chain."""

    event: Event
    match: Match | None
    chain: Sequence[Event]

    @property
    def signature(self) -> Signature | None:
        return self.match.signature if self.match else None

    @property
    def fields(self) -> Mapping[str, str]:
        return self.match.fields if self.match else {}

    @property
    def role(self) -> Role | None:
        return self.signature.role if self.signature else None

    @property
    def kind(self) -> str:
        """Suspects of one kind are the same failure."""
        return self.signature.name if self.signature else re.sub(r"\d+", "", self.event.text)

    @property
    def is_warning(self) -> bool:
        if self.signature and self.signature.counts_as_warning:
            return False
        return self.event.level == "WARNING" or (not self.event.is_exception and bool(_WARNING.match(self.event.text)))

    @property
    def tells_a_cause(self) -> bool:
        return self.role in ("cause", "clue") or (self.role is None and self.event.is_exception)

    @property
    def may_be_cause(self) -> bool:
        return self.tells_a_cause and self.role != "clue" and not self.is_warning


@dataclass(frozen=True)
class Cause:
    suspect: Suspect
    outcome: Outcome
    stage: int | None
    symptom: Suspect | None = None
    """The error that a clue led to."""


def causes_in(start: Start) -> list[Cause]:
    """What ended the start comes first, and then what failed single requests."""
    suspects = _suspects(start.events)
    unprompted = [suspect for suspect in suspects if not suspect.event.after_stop]
    if start.ready_line is None:
        cause = _failed_start(start, unprompted)
        return [_refined(cause, suspects, start)] if cause else _endless_retries(start, unprompted)
    serving = [suspect for suspect in unprompted if suspect.event.while_serving]
    death = _death(serving)
    since = death.suspect.event if death else None
    earlier = [it for it in serving if not since or (it.event.line < since.line and not _is_near(it.event, since))]
    causes = [*filter(None, [death]), *_failed_requests(earlier)]
    return [_refined(cause, suspects, start) for cause in causes]


def _suspects(events: Sequence[Event]) -> list[Suspect]:
    wrapped = {id(event.raised_from) for event in events}
    found = []
    for event in events:
        if id(event) in wrapped or is_tolerated(event.heading):
            continue
        chain = [event]
        while earlier := chain[0].raised_from:
            chain.insert(0, earlier)
        links = [Suspect(link, recognise(link), chain) for link in chain]
        telling = min(links, key=_vagueness)
        if telling.role == "cause" or links[-1].role != "harmless":
            found.append(telling)
    return sorted(found, key=lambda suspect: suspect.event.line)


def _vagueness(suspect: Suspect) -> int:
    if suspect.signature and suspect.role == "cause":
        return int(suspect.signature.is_vague)
    return (None, "clue", "consequence", "echo", "harmless").index(suspect.role) + 2


def _failed_start(start: Start, suspects: Sequence[Suspect]) -> Cause | None:
    def own_process_went_on(event: Event) -> bool:
        return bool(event.pid) and start.progress.get(event.pid, 0) > event.last_line

    suspects = [suspect for suspect in suspects if not own_process_went_on(suspect.event)]
    last_progress = max(start.progress.values(), default=0)
    possible = [suspect for suspect in suspects if suspect.may_be_cause]
    # A line that names no process may be from one that went on.
    likely = [suspect for suspect in possible if suspect.event.pid or suspect.event.last_line > last_progress]
    has_failed = any(it.role == "consequence" or (it.role == "echo" and it.event.is_exception) for it in suspects)
    if likely or (possible and has_failed):
        return _cause((likely or possible)[0], "start", suspects)
    return _cause(_first_sign(suspects), "start", suspects) if has_failed else None


def _endless_retries(start: Start, suspects: Sequence[Suspect]) -> list[Cause]:
    """A log may end while a download is still being tried."""
    last_progress = max(start.progress.values(), default=0)
    for suspect in suspects:
        event, is_retry = suspect.event, suspect.signature and suspect.signature.is_retried
        if is_retry and event.count > _FEW_RETRIES and event.last_line > last_progress:
            return [_cause(suspect, "start", suspects)]
    return []


def _death(suspects: Sequence[Suspect]) -> Cause | None:
    sign = next((it for it in suspects if it.role == "consequence" or (it.signature and it.signature.is_fatal)), None)
    if sign is None:
        return None
    recent = [it for it in suspects if it.event.line >= sign.event.line or _is_near(it.event, sign.event)]
    possible = [suspect for suspect in recent if suspect.may_be_cause and not _is_clients_fault(suspect)]
    # The server's own exceptions fail requests, unless a stage runs inside it.
    in_stages = [suspect for suspect in possible if not suspect.event.process.startswith("APIServer")]
    before = [suspect for suspect in possible if suspect.event.line <= sign.event.line]
    first = in_stages or before or [it for it in possible if it.signature] or [sign]
    return _cause(first[0], "death", recent)


def _failed_requests(suspects: Sequence[Suspect]) -> list[Cause]:
    causes: list[Cause] = []
    possible = [suspect for suspect in suspects if suspect.may_be_cause and not _is_clients_fault(suspect)]
    for suspect in possible or _without_an_exception(suspects):
        earlier = [cause.suspect for cause in causes]
        if any(it.kind == suspect.kind or _is_near(it.event, suspect.event, _SECONDS_OF_ONE_REQUEST) for it in earlier):
            continue
        was_survived = suspect.signature is None and (suspect.event.status or 500) < 400
        causes.append(_cause(suspect, "survived" if was_survived else "request", suspects))
    return sorted(causes, key=lambda cause: cause.outcome == "survived")[:_MOST_REQUEST_FAILURES]


def _without_an_exception(suspects: Sequence[Suspect]) -> list[Suspect]:
    """The first request that got a 5xx, or the error that was logged just before it."""
    failed = [it for it in suspects if it.role is None and it.event.level == "ERROR" and (it.event.status or 0) >= 500]
    for position, suspect in enumerate(failed):
        if suspect.event.is_request:
            before = failed[max(0, position - 1)]
            return [before if _is_near(before.event, suspect.event, _SECONDS_OF_ONE_REQUEST) else suspect]
    return []


def _is_clients_fault(suspect: Suspect) -> bool:
    """The engine answers some invalid requests with a 500, so only a 4xx tells."""
    status, signature = suspect.chain[-1].status or 0, suspect.signature
    is_in_server = "EngineCore" not in suspect.event.process and not suspect.event.process.startswith("Worker")
    if signature and signature.is_request_error:
        return is_in_server
    return signature is None and 400 <= status < 500 and is_in_server


def _is_near(event: Event, later: Event, seconds: float = _SECONDS_BEFORE_DEATH) -> bool:
    return event.last_time is None or later.time is None or later.time - event.last_time <= seconds


def _first_sign(suspects: Sequence[Suspect]) -> Suspect:
    """Where no cause shows: an error that nothing explains, or the first of the consequences."""
    signs = [it for it in suspects if it.role in ("consequence", "echo") or (not it.role and it.event.level == "ERROR")]
    return next((sign for sign in signs if sign.event.is_exception and sign.role == "consequence"), signs[0])


def _cause(suspect: Suspect, outcome: Outcome, suspects: Sequence[Suspect]) -> Cause:
    """A worker's lines name no stage, but those of the process that then misses it do."""
    after = [it.event for it in suspects if it.role == "consequence" and it.event.line >= suspect.event.line]
    stages = [event.stage for event in (*suspect.chain, suspect.event, *after) if event.stage is not None]
    return Cause(suspect, outcome, stages[0] if stages else None)


def _refined(cause: Cause, suspects: Sequence[Suspect], start: Start) -> Cause:
    """Another line may say the same more exactly, or say why it happened."""
    root = cause.suspect
    later = [suspect for suspect in suspects if suspect.event.line > root.event.line]
    if not root.event.is_exception and root.role == "cause":
        root = next((it for it in later if it.kind == root.kind and it.event.is_exception), root)
    if root.signature is None or root.signature.is_vague or root.role != "cause":
        details = [it for it in later if it.event.text in root.event.detail and it.role == "cause"]
        root = replace(details[0], chain=root.chain) if details else root
    names = {root.signature.name} if root.signature else {exception_name(root.event)}
    for clue in suspects:
        if clue.signature and names & set(clue.signature.explains) and _still_applies(clue, start):
            stage = cause.stage if clue.event.stage is None else clue.event.stage
            return Cause(clue, cause.outcome, stage, symptom=root)
    return replace(cause, suspect=root)


def _still_applies(clue: Suspect, start: Start) -> bool:
    """A few retries that ended well do not explain a time-out."""
    event = clue.event
    is_retry = clue.signature is not None and clue.signature.is_retried
    return not is_retry or event.count > _FEW_RETRIES or start.progress.get(event.pid, 0) < event.last_line
