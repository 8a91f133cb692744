"""The failures that are known, from pipelines/signatures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import yaml

from omni_config.diagnosis.wordings import Wording
from omni_config.logs.start import Event
from omni_config.model.rule_names import RuleName
from omni_config.releases.release import data_folder

Role = Literal["cause", "clue", "consequence", "echo", "harmless"]


@dataclass(frozen=True, eq=False)
class Signature:
    """docs/diagnose.md describes the fields."""

    name: str
    example: str
    role: Role = "cause"
    says: Sequence[Wording] = ()
    raises: Sequence[str] = ()
    within: Sequence[str] = ()
    report: str | None = None
    rule: RuleName = "unknown-failure"
    message: str = ""
    help: str = ""
    advice: str | None = None
    explains: Sequence[str] = ()
    is_vague: bool = False
    is_request_error: bool = False
    only_at_start: bool = False
    counts_as_warning: bool = False
    waits_for_others: bool = False
    is_retried: bool = False
    is_fatal: bool = False
    may_pass: bool = False


class Match(NamedTuple):
    signature: Signature
    fields: Mapping[str, str]


@cache
def signatures() -> Mapping[str, Signature]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found = {}
    for path in sorted((data_folder("pipelines") / "signatures").glob("*.yaml")):
        for name, entry in yaml.load(path.read_bytes(), loader).items():
            wordings = [Wording(template, source) for template, source in entry.get("says", {}).items()]
            found[name] = Signature(name, **entry | {"says": wordings})
    return found


def exception_name(event: Event) -> str | None:
    return event.text.partition(":")[0].rpartition(".")[2] if event.is_exception else None


def recognise(event: Event) -> Match | None:
    """The most specific signature that fits."""
    for match in _matches(event.text, exception_name(event)):
        signature = match.signature
        if signature.only_at_start and event.while_serving:
            continue
        if signature.within and not any(cue in frame for cue in signature.within for frame in event.frames):
            continue
        if signature.is_vague and not (event.is_exception or event.level == "ERROR" or "Error" in event.text):
            continue
        return match
    return None


def is_tolerated(text: str) -> bool:
    return any(match.signature.role == "harmless" for match in _matches(text, None))


@lru_cache(maxsize=4096)
def _matches(text: str, exception: str | None) -> list[Match]:
    ranked = []
    for signature in signatures().values():
        said = (fields for wording in signature.says if (fields := wording.fields_in(text)) is not None)
        fields = next(said, None)
        if fields is not None or exception in signature.raises:
            is_aftermath = signature.role in ("consequence", "echo")
            rank = (
                is_aftermath,
                signature.is_vague,
                not signature.within,
                fields is None,
                signature.role != "harmless",
            )
            ranked.append((rank, Match(signature, fields or {})))
    return [match for _, match in sorted(ranked, key=lambda pair: pair[0])]
