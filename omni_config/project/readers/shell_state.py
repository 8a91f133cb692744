"""What a shell remembers, and what is left of it where two branches meet."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from omni_config.project.command import Surroundings
from omni_config.project.filesystem import Filesystem, Mount
from omni_config.project.readers.shell_source import Function
from omni_config.project.words import HOLE, Text

Value = Text | tuple[Text, ...]
"""Text, or an array."""

DEFAULT_IFS = Text.of(" \t\n")
EXPORTED, PERHAPS_EXPORTED, READ_ONLY, UNTRACKED, HIDES_ANOTHER = "x", "X", "r", "?", "h"
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_ARITHMETIC_TARGET = re.compile(
    r"([^\s(,;?:=!<>&|*/%^+-]+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*([^\s),;]+)"
)


class Doubted(Text):
    """A hole for a variable in a branch that its value does not lead to, or may not."""

    def __init__(self, name: str, value: Value, *, is_ruled_out: bool) -> None:
        super().__init__(Text().as_unknown(f"${name}").pieces)
        self.stands_for, self.is_ruled_out = value, is_ruled_out


class ShellOption(Text):
    """An input that is assigned only if the user gives one, as in a loop over the arguments."""


class Hidden(NamedTuple):
    """A variable as it was before `local`, or before an assignment in front of a command."""

    value: Value | None
    attributes: str


@dataclass
class State:
    around: Surroundings
    variables: dict[str, Value] = field(default_factory=dict)
    """`@` is the array of the script's arguments and `0` its name. What is not here is an input."""
    attributes: dict[str, str] = field(default_factory=dict)
    hidden: dict[str, Hidden] | None = None
    """By the locals of the function under way; None outside functions."""
    functions: dict[str, tuple[Function | None, ...]] = field(default_factory=dict)
    """The definitions that a name may have."""
    pushed: tuple[Filesystem, ...] = ()
    """The folders that `popd` returns to."""
    previous: Filesystem | None = None
    """The folder that `cd -` returns to."""
    exports_all: bool | None = False
    """After `set -a`; None if only some branches have that."""
    has_unseen_variables: bool = False
    """The script may have set any variable, so none is an input any more."""
    has_unseen_functions: bool = False
    is_lost: bool = False
    """The shell no longer works as it is modelled here, so not even a later assignment counts."""
    needs_input: bool = False
    """A script that is given no argument and no variable does not get here."""
    has_ended: bool = False

    @classmethod
    def starting(cls, around: Surroundings, arguments: Sequence[Text] | None) -> "State":
        """`arguments` start at `$0`; None if they are unknown."""
        state = cls(around, {**around.environment, "IFS": DEFAULT_IFS}, dict.fromkeys(around.environment, EXPORTED))
        if arguments is not None:
            state.variables["@"] = tuple(arguments[1:])
        if arguments:
            state.variables["0"] = state.variables["BASH_SOURCE"] = arguments[0]
        return state

    def copy(self) -> "State":
        twin = State(**vars(self))
        twin.variables, twin.attributes = dict(self.variables), dict(self.attributes)
        return twin

    def become(self, other: "State") -> None:
        vars(self).update(vars(other))

    def get(self, name: str) -> Value | None:
        if self.is_lost or self.has(name, UNTRACKED):
            return _unknown(name)
        value = self.variables.get(name)
        return _unknown(name) if value is None and self.has_unseen_variables and name != "@" else value

    @property
    def arguments(self) -> Sequence[Text]:
        value = self.get("@")
        if value is None:
            return [Text().as_unknown("$@", is_input=True, may_split=True)]
        return value if isinstance(value, tuple) else [value.as_unknown("$@", may_split=True)]

    def set(self, name: str, value: Value | None) -> None:
        """None unsets it."""
        if self.has(name, READ_ONLY):
            self.forget([name])
        elif value is None:
            self.variables.pop(name, None)
        else:
            is_option = self.needs_input and isinstance(value, Text) and is_input(value)
            self.variables[name] = ShellOption(value.pieces) if is_option and isinstance(value, Text) else value
        if value is not None and self.exports_all is not False:
            self.mark(name, EXPORTED if self.exports_all else PERHAPS_EXPORTED)

    def has(self, name: str, attribute: str) -> bool:
        return attribute in self.attributes.get(name, "")

    def mark(self, name: str, attribute: str) -> None:
        self.attributes[name] = _letters(self.attributes.get(name, "") + attribute)

    def unexport(self, name: str) -> None:
        self.attributes[name] = self.attributes.get(name, "").replace(EXPORTED, "").replace(PERHAPS_EXPORTED, "")

    def hide(self, name: str) -> Hidden:
        hidden = Hidden(self.variables.get(name), self.attributes.get(name, ""))
        self.mark(name, HIDES_ANOTHER)
        return hidden

    def reveal(self, name: str, hidden: Hidden) -> None:
        self.variables.pop(name, None)
        if hidden.value is not None:
            self.variables[name] = hidden.value
        self.attributes[name] = hidden.attributes

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.variables[name] = _unknown(name)
            if self.exports_all is not False:
                self.mark(name, PERHAPS_EXPORTED)

    def forget_variables(self, *, inputs_too: bool = True) -> None:
        """A file of the server is an input itself, so it leaves the defaults in force. Nor does it set IFS."""
        kept = ("@", "0", "BASH_SOURCE", "IFS")
        self.forget([name for name in self.variables if name not in kept])
        self.has_unseen_variables |= inputs_too

    def forget_targets(self, arithmetic: str) -> None:
        """The variables that an arithmetic expression assigns. It evaluates the values of those that it reads, too."""
        values = [it.value for name in NAME.findall(arithmetic) if isinstance(it := self.variables.get(name), Text)]
        for match in _ARITHMETIC_TARGET.finditer(",".join([arithmetic, *values])):
            if name := NAME.fullmatch((match[1] or match[2]).partition("[")[0].strip("\"'")):
                self.forget([name[0]])
            else:
                self.forget_variables()

    def after_unseen_code(self, *, inputs_too: bool = True) -> None:
        self.forget_variables(inputs_too=inputs_too)
        self.forget(["@"] if self.variables.get("@") else [])
        self.has_unseen_functions = True
        self.with_files(replace(self.around.files.entering_unknown(), may_have_grown=True))

    def with_files(self, files: Filesystem) -> None:
        self.around = replace(self.around, files=files)

    def return_to(self, folder: Filesystem | None) -> None:
        files = self.previous = self.around.files
        if folder is None:
            self.with_files(files.in_another_folder())
        else:
            self.with_files(replace(files, folders=folder.folders, is_complete=folder.is_complete))

    def for_a_command(self) -> Surroundings:
        environment = {}
        for name, attributes in self.attributes.items():
            if EXPORTED in attributes or PERHAPS_EXPORTED in attributes:
                value = self.get(name)
                if isinstance(value, Text):
                    is_sure = EXPORTED in attributes and not value.is_optional
                    environment[name] = value if is_sure else value.as_unknown(f"${name}")
        return replace(self.around, environment=environment)

    def either(self, branches: Sequence["State"]) -> "State":
        """The end of one of `branches`, each of which started as a copy of this state."""
        ends = [it for it in branches if not it.has_ended] or list(branches)
        met = ends[0].copy()
        for name in {name for it in ends for name in it.variables}:
            values = [it.variables.get(name) for it in ends]
            if isinstance(values[0], Doubted) or any(value is not values[0] for value in values):
                met.variables[name] = _either(name, self.variables.get(name), values)
        for name in {name for it in ends for name in it.attributes}:
            met.attributes[name] = _either_attributes([it.attributes.get(name, "") for it in ends])
        if any(it.hidden != met.hidden for it in ends):
            met.hidden = _either_hidden([it.hidden or {} for it in ends])
        if any(it.functions != met.functions for it in ends):
            met.functions = {
                name: tuple(dict.fromkeys(one for it in ends for one in it.functions.get(name, (None,))))
                for name in dict.fromkeys(name for it in ends for name in it.functions)
            }
        met.around = _either_surroundings([it.around for it in ends])
        met.pushed = met.pushed if all(it.pushed == met.pushed for it in ends) else ()
        met.previous = met.previous if all(it.previous == met.previous for it in ends) else None
        met.exports_all = met.exports_all if all(it.exports_all == met.exports_all for it in ends) else None
        met.has_unseen_variables = any(it.has_unseen_variables for it in ends)
        met.has_unseen_functions = any(it.has_unseen_functions for it in ends)
        met.needs_input = all(it.needs_input for it in ends)
        met.is_lost = any(it.is_lost for it in ends)
        return met

    def widen(self, ends: Sequence["State"]) -> bool:
        """Allow for one more round of a loop. False if that changes nothing."""
        met = self.either([self.copy(), *ends])
        for name, value in met.variables.items():
            if (old := self.variables.get(name)) is not None and old is not value and _covers(old, value):
                met.variables[name] = old
        met.has_ended = self.has_ended
        has_changed = met != self
        self.become(met)
        return has_changed


def is_input(value: Value | None) -> bool:
    return isinstance(value, Text) and bool(value) and all(piece.is_input for piece in value.pieces)


def is_one_word(word: Text) -> bool:
    return not any(piece.may_split or piece.optional for piece in word.pieces)


def _unknown(name: str) -> Value:
    return (Text().as_unknown("$@", may_split=True),) if name == "@" else Text().as_unknown(f"${name}")


def _letters(attributes: str) -> str:
    return "".join(sorted(set(attributes)))


def _either_attributes(ends: Sequence[str]) -> str:
    joined = "".join(ends)
    return _letters(joined if all(EXPORTED in it for it in ends) else joined.replace(EXPORTED, PERHAPS_EXPORTED))


def _either_hidden(ends: Sequence[dict[str, Hidden]]) -> dict[str, Hidden]:
    """What is local in only some branches may have been assigned outside."""
    return {
        name: hidden
        if all(other.get(name) == hidden for other in ends)
        else Hidden(_unknown(name), _either_attributes([hidden.attributes, ""]))
        for end in ends
        for name, hidden in end.items()
    }


def _either_surroundings(ends: Sequence[Surroundings]) -> Surroundings:
    if all(it is ends[0] for it in ends):
        return ends[0]
    files, others = ends[0].files, [it.files for it in ends[1:]]
    if any(it.folders != files.folders for it in others):
        files = files.in_another_folder()
    files = replace(
        files,
        is_complete=all(it.files.is_complete for it in ends),
        may_have_grown=any(it.files.may_have_grown for it in ends),
    )
    # A file that only some branches write may hold anything.
    last = [{mount.target: mount for mount in it.files.mounts} for it in ends]
    doubtful = {target for end in last for target, mount in end.items() if any(it.get(target) != mount for it in last)}
    kept = [mount for mount in files.mounts if mount.target not in doubtful]
    files = replace(files, mounts=(*kept, *(Mount(target, None) for target in sorted(doubtful))))
    return replace(next((it for it in ends if it.pin), ends[0]), files=files)


def _either(name: str, before: Value | None, values: list[Value | None]) -> Value:
    doubts = [it for it in values if isinstance(it, Doubted) and it is not before]
    values = [it for it in values if not any(it is doubt for doubt in doubts)]
    values += [it.stands_for for it in doubts if not it.is_ruled_out]
    if not values:
        return doubts[0]
    # A default that an option may replace counts as `${X:-default}` does.
    if before and any(it is before for it in values):
        values = [it for it in values if it is before or not isinstance(it, ShellOption)]
    if any(map(is_input, values)) and all(is_input(it) or not it for it in values) and () not in values:
        inputs = [it for it in values if isinstance(it, Text) and it]
        return next((it for it in inputs if not isinstance(it, ShellOption)), inputs[0])
    if values[0] is not None and all(it is not None and _compared(it) == _compared(values[0]) for it in values):
        return values[0]
    arrays = [value for value in values if isinstance(value, tuple)]
    texts = [value for value in values if isinstance(value, Text)]
    if arrays and name != "@":
        return _either_array(before, [(it,) if isinstance(it, Text) else it or () for it in values])
    start = before if isinstance(before, Text) and all(it.value.startswith(before.value) for it in texts) else Text()
    added = [text[len(start) :] for text in texts if len(text) > len(start)]
    if added and all(re.match(r"\s+--" if start else r"\s*--", text.value) for text in added):
        return Text.joined([start, *((Text.of(" ") + text).as_optional() for text in added)])
    return _unknown(name)


def _either_array(before: Value | None, arrays: list[tuple[Text, ...]]) -> Value:
    columns = zip(*map(_compared, arrays), strict=False)
    shared = len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
    # Two arrays can share a flag and differ in its value.
    shared -= shared > 0 and arrays[0][:shared] != before and arrays[0][shared - 1].value.startswith("-")
    tails = dict.fromkeys(tuple(word.as_optional() for word in array[shared:]) for array in arrays)
    return (*arrays[0][:shared], *(word for tail in tails for word in tail))


def _compared(value: Value) -> tuple[object, ...]:
    if isinstance(value, Text):
        return (value.shown, is_one_word(value), is_input(value), None)
    return tuple(map(_compared, value))


def _covers(old: Value, new: Value) -> bool:
    """Whether `new` has only more of what is optional in `old`. A flag is no less known for being repeated."""
    if isinstance(old, Text) and isinstance(new, Text):
        optional = {piece.unknown or piece.text for piece in old.pieces if piece.optional}
        added = new[len(old) :].pieces
        is_longer = new.value.startswith(old.value) and _compared(new[: len(old)]) == _compared(old)
        return (old.value == HOLE and not is_input(old)) or (
            is_longer and all((piece.unknown or piece.text) in optional for piece in added)
        )
    if isinstance(old, tuple) and isinstance(new, tuple):
        optional = {word.shown for word in old if word.is_optional}
        is_longer = _compared(new[: len(old)]) == _compared(old)
        return is_longer and all(word.shown in optional for word in new[len(old) :])
    return isinstance(old, Text) and old.value == HOLE and not is_input(old)
