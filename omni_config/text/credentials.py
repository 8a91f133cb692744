"""Finds and masks the credentials in values, environments and command lines."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from omni_config.text.credential_names import is_credential as is_credential
from omni_config.text.credential_spans import MASK as MASK
from omni_config.text.credential_spans import Span, masked, spans_in_data, spans_in_variable

# A shorter secret would also be found inside text that has nothing to do with it.
_SHORTEST_TELLING = 8


class Secret(str):
    """Text that a reference has carried away from a credential's name. It is masked wherever it stands."""

    def __str__(self) -> "Secret":
        return self


class Credential(NamedTuple):
    """A scalar that is a credential or has one in it."""

    route: tuple[Any, ...]
    """The keys and indexes that lead to it."""
    name: str
    value: Any
    spans: list[Span]
    """The secret parts of its text."""


def credentials_in(name: object, value: Any) -> Iterator[Credential]:
    """At any depth. `name` may be the whole path to the value."""
    if isinstance(name, tuple):
        return _credentials(_telling_name(name), value, (), in_env=any(map(_is_env, name)))
    return _credentials(name, value, (), in_env=False)


def _credentials(name: object, value: Any, route: tuple[Any, ...], *, in_env: bool) -> Iterator[Credential]:
    """All that stands under the name of a credential is one, and so is all in an `env` that could be one."""
    in_env = in_env or _is_env(name)
    if isinstance(value, dict):
        for key, item in value.items():
            own_name = value.get("name") if key == "value" else key
            yield from _credentials(name if is_credential(name) else own_name, item, (*route, key), in_env=in_env)
    elif isinstance(value, list):
        flag = ""
        for index, item in enumerate(value):
            flag = item if is_flag(item) else flag
            own_name = flag if item is not flag and is_credential(flag) else name
            yield from _credentials(own_name, item, (*route, index), in_env=in_env)
    elif value is not None and not isinstance(value, bool):
        text = str(value)
        if is_credential(name) or isinstance(value, Secret):
            spans = [(0, len(text))]
        elif in_env:
            spans = spans_in_variable(str(name).rpartition(".")[2], text)
        else:
            spans = spans_in_data(text)
        if spans:
            yield Credential(route, str(name), value, spans)


def _is_env(name: object) -> bool:
    """Also as a step of a dotted flag, such as `--stage-overrides.0.env.NAME`."""
    return "env" in str(name).split(".")


def holds_credential(name: object, value: Any) -> bool:
    return next(credentials_in(name, value), None) is not None


def _telling_name(path: tuple[Any, ...]) -> object:
    """The value of an item like `{name: HF_TOKEN, value: ...}` has lost its name, and so counts as secret."""
    if path[-1:] == ("value",) and "env" in path:
        return "secret"
    return next(filter(is_credential, path), path[-1] if path else "")


def with_replaced(value: Any, replacements: Mapping[tuple[Any, ...], Any], route: tuple[Any, ...] = ()) -> Any:
    """A copy of plain data with other values at these routes."""
    if route in replacements:
        return replacements[route]
    if isinstance(value, dict):
        return {key: with_replaced(item, replacements, (*route, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_replaced(item, replacements, (*route, index)) for index, item in enumerate(value)]
    return value


def mask_value(name: object, value: Any) -> Any:
    """The value with each credential in it masked, at any depth. `name` may be the whole path to it."""
    return with_replaced(value, {it.route: masked(str(it.value), it.spans) for it in credentials_in(name, value)})


def secrets_in(name: object, value: Any) -> set[str]:
    """The secret parts, and of a URL's user part also the password alone, as a client library may log it."""
    secrets = set()
    for found in credentials_in(name, value):
        text = str(found.value)
        for start, end in (*found.spans, *spans_in_data(text)):
            secrets.add(text[start:end].strip("\"'"))
            if text[:start].endswith("://"):
                secrets.add(text[start:end].partition(":")[2])
    return secrets - {""}


def marked(value: Any, secrets: Collection[str], referenced: Collection[str] = ()) -> Any:
    """A copy of plain data in which each text that holds one of the secrets is a `Secret`.

    The `referenced` ones are known to have been put into some text, so they count however short they are.
    """
    if isinstance(value, dict):
        return {key: marked(item, secrets, referenced) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item, secrets, referenced) for item in value]
    telling = (it for it in secrets if it == value or len(it) >= _SHORTEST_TELLING or it in referenced)
    if isinstance(value, str) and any(it in value for it in telling):
        return Secret(value)
    return value


def mask_env(env: Mapping[str, str]) -> dict[str, str]:
    return {mask_value("", name): mask_value(("env", name), value) for name, value in env.items()}


def mask_argv(argv: Sequence[str]) -> list[str]:
    return [prefix + _mask_text(flag, text) for flag, prefix, text in _flag_values(argv)]


def credential_values(argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """The credentials in a command line and an environment, longest first, for scrubbing its output."""
    found = secrets_in("", dict(env))
    for flag, _, text in _flag_values(argv):
        found |= secrets_in(flag, json_object(text) or text)
    return sorted(found, key=lambda secret: (-len(secret), secret))


def is_flag(token: object) -> bool:
    """A value may start with dashes too, as a private key does."""
    return isinstance(token, str) and token.startswith("--") and " " not in token.partition("=")[0]


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _mask_text(flag: str, text: str) -> str:
    document = json_object(text)
    if document is None:
        return str(mask_value(flag, text)) if text else text
    hidden = mask_value(flag, document)
    return text if hidden == document else json.dumps(hidden)


def _flag_values(argv: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each token as the flag it belongs to, the part that names the flag, and the part that is a value."""
    flag = ""
    for token in argv:
        if is_flag(token):
            name, equals, text = token.partition("=")
            flag = "" if equals else name
            yield name, name + equals, text
        else:
            yield flag, "", token
