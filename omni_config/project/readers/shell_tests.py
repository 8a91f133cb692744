"""Where a test leads with the values that a script's variables have.

The other branch is read too, since the user may choose it. But it cannot be reached with those values.
"""

import operator
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from omni_config.project.filesystem import Filesystem, Missing
from omni_config.project.readers.shell_state import NAME, Doubted, State
from omni_config.project.words import HOLE, Text

Outcomes = frozenset[bool]
"""The results that agree with the values. Empty for a test that is not modelled."""

EITHER: Outcomes = frozenset((True, False))
_NOT_MODELLED: Outcomes = frozenset()
_OF_NUMBERS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_READ_VARIABLE = re.compile(r"\$\{?#?([A-Za-z_]\w*|\d)")


def outcomes_of(words: Sequence[Text], files: Filesystem) -> Outcomes:
    """Of the words between the brackets."""
    values = [word.value for word in words]
    if any(word.is_optional for word in words):
        return _NOT_MODELLED
    if values[:1] == ["!"]:
        return frozenset(not it for it in outcomes_of(words[1:], files))
    if len(words) <= 3 and any(HOLE in it for it in values):
        return EITHER
    match values:
        case [value] | ["-n", value]:
            return frozenset([bool(value)])
        case ["-z", value]:
            return frozenset([not value])
        case ["-f" | "-e" | "-r" | "-s" | "-d" | "-x", path]:
            found = files.find(path)
            return frozenset([False]) if isinstance(found, Missing) else EITHER
        case [left, "=" | "==" | "!=" as sign, right] if not re.search(r"[*?\[(]", right):
            return frozenset([(left == right) != (sign == "!=")])
        case [left, sign, right] if sign in _OF_NUMBERS and re.fullmatch(r"-?\d{1,9} -?\d{1,9}", f"{left} {right}"):
            return frozenset([_OF_NUMBERS[sign](int(left), int(right))])
    return _NOT_MODELLED


def outcomes_of_case(value: Text, patterns: Sequence[str]) -> Outcomes:
    if "*" in patterns:
        return frozenset([True])
    if value.known is None:
        return EITHER
    bare = [re.sub(r"""^(["'])([\w .,/=-]*)\1$""", r"\2", it) for it in patterns]
    if value.is_optional or not all(re.fullmatch(r"[\w .,/=*?-]*", it) for it in bare):
        return _NOT_MODELLED
    return frozenset([any(fnmatchcase(value.value, it) for it in bare)])


def without_inputs(word: Text) -> Text:
    """As it is when the script is given nothing."""
    return Text.of("0") if word.unknown == ["$#"] else Text(it for it in word.pieces if not it.is_input)


def branches(state: State, code: str, outcomes: Outcomes, by_default: Outcomes) -> tuple[State, State]:
    """The states in which a test has held and failed. `by_default` has the outcomes without inputs."""
    held, failed = state, state.copy()
    held.needs_input |= by_default == {False}
    failed.needs_input |= by_default == {True}
    names = NAME.findall(code) if code.startswith("((") else _READ_VARIABLE.findall(code)
    for result, branch in ((True, held), (False, failed)):
        for name in names if result not in outcomes else ():
            key = "@" if name.isdecimal() and name != "0" else name
            value = branch.variables.get(key, ())
            if value != () and not (isinstance(value, Text) and value.value == HOLE):
                branch.variables[key] = Doubted(key, value, is_ruled_out=bool(outcomes))
    return held, failed
