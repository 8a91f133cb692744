"""Parses `vllm serve` flags as the engine does, but goes on after a mistake and keeps each flag's tokens."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from omni_config.model import limits
from omni_config.model.command_line import Argument
from omni_config.model.findings import ConfigError, Fault, Finding
from omni_config.model.nodes import FLAGS, Location, Node, Unknown, is_stage_number
from omni_config.model.rule_names import RuleName
from omni_config.model.unknowns import UnknownNode, known
from omni_config.releases.flag_values import convert_flag_value, dotted_value
from omni_config.releases.history import change_of
from omni_config.releases.release import Release
from omni_config.releases.selection import select_release
from omni_config.sources.files import Document, Reader, load_document, read_disk
from omni_config.text.wording import closest, did_you_mean, listing, printable, shorten, show

_NEGATIVE_NUMBER = re.compile(r"-\d+|-\d*\.\d+")
_PER_STAGE_FLAG = re.compile(r"--stage-(\d+)-(.+)")
_REPLACED_FLAGS = {
    "--stage-configs-path": "--deploy-config",
    "--diffusion-batch-size": "--max-num-seqs",
    "--disable-log-requests": "--no-enable-log-requests",
}


class WrittenFlag(NamedTuple):
    dest: str | None
    """The name that its value is stored under; None if the flag was not understood."""
    node: Node
    tokens: tuple[str, ...]


@dataclass
class ServeFlags:
    """The flags that were typed. Names are the engine's own, such as `max_num_seqs`."""

    model: str | None = None
    written: list[WrittenFlag] = field(default_factory=list)
    nodes: dict[str, Node] = field(default_factory=dict)
    skipped: list[Node] = field(default_factory=list)
    """Entries of a `--config` file that become no flag."""
    findings: list[Finding] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    model_node: Node | None = None
    unknown_model: str | None = None
    """As it is written, if a part of it is known only at run time."""
    unknown: list[Unknown] = field(default_factory=list)
    """The words of a script whose values, or whose presence, are known only at run time."""
    further: Unknown | None = None
    """One of those that may be any flags, such as `"$@"`. Only `nodes` then tells what is written."""
    descriptions: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """What the release's tables say of each name in `nodes`."""
    is_a_call: bool = False
    """They were written as the keywords of `Omni(...)`, so there is no API server."""

    @classmethod
    def parse(
        cls, argv: Sequence[str], target: str | None = None, pipelines: Sequence[str | Path] = ()
    ) -> "ServeFlags":
        return parse_flags(argv, select_release(target, pipelines)[0], read_disk)

    def __contains__(self, name: object) -> bool:
        """Raises UnknownError, like `get`."""
        known(self.further)
        return isinstance(name, str) and name in self.nodes and known(self.nodes[name].unknown) is None

    def get(self, name: str, default: Any = None) -> Any:
        """Raises UnknownError if the flag is known only at run time."""
        return self.nodes[name].plain() if name in self else default

    def without(self, *names: str) -> list[str]:
        """The tokens as typed, less the model and the flags named, with `--config` spelled out."""
        return [token for flag in self.written if flag.dest not in names for token in flag.tokens]


def parse_flags(argv: Sequence[str], release: Release, read: Reader) -> ServeFlags:
    return _Parser(release, read).parse(list(argv)) if argv else ServeFlags()


class _Token(NamedTuple):
    text: str
    location: Location = Location()
    unknown: str | None = None
    optional: bool = False
    from_file: bool = False

    @classmethod
    def of(cls, word: str) -> "_Token":
        return cls(str(word), word.location, word.unknown, word.optional) if isinstance(word, Argument) else cls(word)

    @property
    def is_flag(self) -> bool:
        return _is_flag(self.text)


class _Parser:
    def __init__(self, release: Release, read: Reader) -> None:
        self._release = release
        self._read = read
        self._dests = _dests_by_name(release)
        self._result = ServeFlags()
        self._dotted: dict[str, tuple[Location, dict[str, Any], list[str]]] = {}
        self._unknown_dotted: list[WrittenFlag] = []
        self._positional: _Token | None = None
        self._model_flag = False

    def parse(self, argv: list[str]) -> ServeFlags:
        # The file's flags come first, so that the command line wins.
        from_file = []
        if "--config" in argv[:-1]:
            at = argv.index("--config")
            flag, file = map(_Token.of, argv[at : at + 2])
            if file.unknown or file.optional:
                self._add_further(_unknown_flag("config", flag, [file]))
            else:
                from_file = self._config_tokens(file.text, flag.location)
            del argv[at : at + 2]
        for tokens in (from_file, [_Token.of(word) for word in argv]):
            tokens.reverse()
            previous = None
            while tokens:
                token = tokens.pop()
                if token.is_flag:
                    self._flag(token, tokens)
                else:
                    self._loose_word(token, previous)
                previous = token
        # The engine gathers the dotted keys of a flag and passes them last.
        for dest, (location, value, typed) in self._dotted.items():
            self._store(dest, location, [json.dumps(value)], typed)
        for _, node, tokens_typed in self._unknown_dotted:
            self._keep(node.key, node, list(tokens_typed))
        self._settle_model()
        return self._result

    def _settle_model(self) -> None:
        word = self._positional
        if word is None:
            return
        if not (word.unknown or word.optional):
            self._result.model = word.text or self._result.model
            self._result.model_node = Node(word.text, word.location, FLAGS, ("model",))
        elif not self._model_flag:
            self._result.unknown_model = word.text
            self._result.unknown.insert(0, Unknown(("model",), word.unknown or word.text, word.location))
        if word.unknown and (self._model_flag or _is_many_words(word)):
            self._leave_open(word)

    def _leave_open(self, token: _Token) -> None:
        self._add_further(Unknown((), token.unknown or token.text, token.location))

    def _add_further(self, unknown: Unknown) -> None:
        self._result.unknown.append(unknown)
        self._result.further = self._result.further or unknown

    def _keep_unknown(
        self, dest: str, location: Location, flag: _Token, values: list[_Token], *, is_dotted: bool
    ) -> None:
        unknown = _unknown_flag(dest, flag, values)
        self._result.unknown.append(unknown)
        node, typed = UnknownNode(unknown, location, FLAGS, (dest,)), [it.text for it in (flag, *values)]
        if is_dotted:
            self._unknown_dotted.append(WrittenFlag(dest, node, tuple(typed)))
        elif dest != "model":
            self._keep(dest, node, typed)
        for value in values:
            if _is_many_words(value) or (value.unknown and value is not values[0]):
                self._leave_open(value)

    def _flag(self, token: _Token, rest: list[_Token]) -> None:
        spelled, equals, inline = token.text.partition("=")
        if token.unknown and token.unknown.partition("=")[0] in spelled:
            _take(rest, 0 if equals else 1)
            return self._leave_open(token)
        name, dot, keys = spelled.partition(".")
        name = name.replace("_", "-") if name.startswith("--") else name
        if name.startswith("-O"):
            inline = token.text[2:].removeprefix("=")
            name, equals = "--optimization-level", "=" if inline else ""
        matches = (
            [name] if name in self._dests else [it for it in self._dests if name[1] == "-" and it.startswith(name)]
        )
        location = token.location._replace(flag=matches[0] if len(matches) == 1 else name)
        if len({self._dests[match] for match in matches}) != 1 or (name == "--config" and not equals and rest):
            taken = [] if equals else _take(rest, len(rest))
            return self._refuse_name(name, matches, location, [it.text for it in (token, *taken)])

        dest = self._dests[matches[0]]
        flag = self._release.flags[dest]
        action = flag["names"][matches[0]]
        is_switch = action in ("true", "false", "toggle")
        most = 0 if equals or (is_switch and not dot) else len(rest) if flag.get("nargs") == "+" and not dot else 1
        taken = _take(rest, most)
        typed = [it.text for it in (token, *taken)]
        values = [inline] if equals else typed[1:]
        self._model_flag |= dest == "model"
        if any(it.unknown or it.optional for it in (token, *taken)):
            self._keep_unknown(dest, location, token, taken, is_dotted=bool(dot))
        elif is_switch and (values or dot):
            self._refuse(location, typed, "invalid-flag-value", f"`{matches[0]}` takes no value", "leave the value out")
        elif is_switch:
            negated = action == "false" or (action == "toggle" and matches[0].startswith("--no-"))
            self._keep(dest, Node(not negated, location, FLAGS, (dest,)), typed)
        elif not values and flag.get("nargs") == "?":
            self._keep(dest, Node(True, location, FLAGS, (dest,)), typed)
        elif not values:
            self._refuse(location, typed, "invalid-flag-value", f"`{matches[0]}` needs a value", fault="value")
        elif dot:
            self._add_dotted(dest, location, keys, values[0], typed)
        else:
            self._store(dest, location, values, typed)
        return None

    def _store(self, dest: str, location: Location, texts: list[str], typed: list[str]) -> None:
        flag = self._release.flags[dest]
        values: list[Any] = []
        for text in texts:
            try:
                values.append(_stage_id(text) if dest == "stage_id" else convert_flag_value(text, flag))
            except ValueError as error:
                given = "" if flag["type"].startswith("json") else f", not {show(text, dest)}"
                return self._refuse(location, typed, "invalid-flag-value", f"`{location.flag}` {error}{given}")
            if "choices" in flag and values[-1] not in flag["choices"]:
                return self._refuse_choice(location, typed, text, dest)
        if dest == "model":
            self._result.model, self._result.model_node = values[0], Node(values[0], location, FLAGS, (dest,))
            return None
        is_list = flag.get("nargs") == "+" or "append" in flag["names"].values()
        return self._keep(dest, Node.of(values if is_list else values[0], location, FLAGS, (dest,)), typed)

    def _keep(self, dest: str, node: Node, typed: list[str]) -> None:
        self._result.written.append(WrittenFlag(dest, node, tuple(typed)))
        self._result.nodes[dest], self._result.descriptions[dest] = node, self._release.flags[dest]

    def _add_dotted(self, dest: str, location: Location, keys: str, text: str, typed: list[str]) -> None:
        *parents, last = keys.removesuffix("+").split(".")
        if len(parents) >= limits.NESTING:
            message = f"`{location.flag}` exceeds the limit of {limits.NESTING} levels of nesting"
            return self._refuse(location, typed, "limit-exceeded", message)
        _, target, tokens = self._dotted.setdefault(dest, (location, {}, []))
        tokens += typed
        for key in parents:
            if not isinstance(target.get(key), dict):
                target[key] = {}
            target = target[key]
        value = text.split(",") if keys.endswith("+") else dotted_value(text)
        target[last] = _combined(target.get(last), value)
        return None

    def _loose_word(self, token: _Token, previous: _Token | None) -> None:
        first = self._positional
        if previous and previous.is_flag and "=" not in previous.text and token.text.lower() in ("true", "false"):
            place = previous.location._replace(flag=previous.text)
            message = f"`{previous.text}` takes no value, so `{token.text}` would be read as the model"
            self._refuse(place, [token.text], "invalid-flag-value", message, "leave the value out")
        elif first is None and not token.from_file:
            self._positional = token
        elif token.unknown or token.optional:
            self._leave_open(token)
        elif first and first.unknown and not token.from_file:
            # The unknown word was not the model, or it ended in a flag that takes this one.
            self._leave_open(first)
            self._positional = token if "/" in token.text else first
        elif not (previous and previous.unknown and not previous.is_flag):
            place = token.location._replace(flag=shorten(printable(token.text)))
            message = f"{show(token.text)} belongs to no flag, and the model is already given"
            self._refuse(place, [token.text], "unknown-flag", message, "quote a value that holds spaces")

    def _refuse_name(self, name: str, matches: list[str], location: Location, typed: list[str]) -> None:
        message, suggestion = f"`vllm serve --omni` has no flag `{shorten(printable(name))}`", None
        if name == "--config":
            message, advice = "`--config` can be given only once", None
        elif matches:
            message, advice = f"`{name}` is short for several flags", f"write {listing(matches[:6], 'or')}"
        elif per_stage := _PER_STAGE_FLAG.fullmatch(name):
            example = json.dumps({per_stage[1]: {per_stage[2].replace("-", "_"): "..."}})
            advice = f"set one stage's keys with `--stage-overrides '{example}'`"
        elif change := change_of(self._release, lambda release: name in _dests_by_name(release)):
            message += f" in {self._release.version}: it was {change}"
            suggestion = _REPLACED_FLAGS.get(name) if _REPLACED_FLAGS.get(name) in self._dests else None
            advice = f"use `{suggestion}`" if suggestion else f"leave it out, or {change.advice}"
        else:
            suggestion = _REPLACED_FLAGS.get(name) or closest(name, self._dests)
            advice = did_you_mean(suggestion)
        self._refuse(location, typed, "unknown-flag", message, advice, suggestion)

    def _refuse_choice(self, location: Location, typed: list[str], text: str, dest: str) -> None:
        flag = self._release.flags[dest]
        # The engine lists `None` among the choices of optional flags, but converts it before it compares.
        allowed = [str(choice) for choice in flag["choices"] if not (flag.get("nullable") and choice == "None")]
        suggestion = closest(text, allowed)
        advice = did_you_mean(suggestion) or f"it takes {listing(allowed, 'or')}"
        message = f"`{location.flag}` does not take {show(text)}"
        if change := change_of(
            self._release, lambda release: text in (release.flags.get(dest, {}).get("choices") or ())
        ):
            message += f" in {self._release.version}: it was {change}"
            suggestion, advice = None, f"write {listing(allowed, 'or')}, or {change.advice}"
        self._refuse(location, typed, "invalid-flag-value", message, advice, suggestion)

    def _refuse(
        self,
        location: Location,
        typed: list[str],
        rule: RuleName,
        message: str,
        advice: str | None = None,
        suggestion: str | None = None,
        fault: Fault | None = None,
    ) -> None:
        name = location.flag or ""
        node = Node(" ".join(typed[1:]), location, FLAGS, (self._dests.get(name, name.lstrip("-")),))
        self._result.written.append(WrittenFlag(None, node, tuple(typed)))
        self._result.findings.append(Finding.at(node, rule, message, help=advice, suggestion=suggestion, fault=fault))

    def _config_tokens(self, file: str, location: Location) -> list[_Token]:
        named_at = Node(file, location._replace(flag="--config"), FLAGS, ("config",))
        if not file.endswith((".yaml", ".yml")):
            self._refuse(named_at.location, ["--config", file], "invalid-flag-value", "`--config` takes a .yaml file")
            return []
        try:
            document = load_document(Path(file), FLAGS, self._read, named_at, interpolated=False)
        except ConfigError as error:
            self._result.findings += error.findings
            return []
        self._result.documents.append(document)
        tokens = []
        for key, node in document.root.value.items():
            texts = _spell_out(key, node.plain())
            tokens += [_Token(text, node.location, from_file=True) for text in texts]
            if not texts:
                dest = self._dests.get(f"--{key}".replace("_", "-"), key)
                self._result.skipped.append(Node.of(node.plain(), node.location, FLAGS, (dest,)))
        return tokens


def _spell_out(key: object, value: Any) -> list[str]:
    # The engine looks for `--no-KEY` on its top parser, which has no serve flag, so `false` never becomes one.
    if value is False or value == []:
        return []
    if value is True:
        return [f"--{key}"]
    if isinstance(value, list):
        return [f"--{key}", *map(str, value)]
    return [f"--{key}", json.dumps(value) if isinstance(value, dict) else str(value)]


@cache
def _dests_by_name(release: Release) -> dict[str, str]:
    return {name: dest for dest, flag in release.flags.items() for name in flag["names"]}


def _is_flag(text: str) -> bool:
    return len(text) > 1 and text[0] == "-" and not _NEGATIVE_NUMBER.fullmatch(text) and " " not in text.split("=")[0]


def _take(rest: list[_Token], most: int) -> list[_Token]:
    taken: list[_Token] = []
    while rest and len(taken) < most and not rest[-1].is_flag:
        taken.append(rest.pop())
    return taken


def _unknown_flag(dest: str, flag: _Token, values: list[_Token]) -> Unknown:
    first = next((it.unknown for it in (flag, *values) if it.unknown), None)
    return Unknown((dest,), first if first and not flag.optional else flag.text.partition("=")[0], flag.location)


def _is_many_words(token: _Token) -> bool:
    return token.unknown is not None and ("@" in token.unknown or "*" in token.unknown)


def _stage_id(text: str) -> int | str:
    """Anything else stays text, to be refused once the pipeline's ids can be listed."""
    return int(text) if is_stage_number(text) else "none" if text.lower() == "none" else text


def _combined(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _combined(old.get(key), value) for key, value in new.items()}
    return old + new if isinstance(old, list) and isinstance(new, list) else new
