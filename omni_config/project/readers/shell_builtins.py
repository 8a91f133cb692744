"""What assignments and the shell's own commands do to its state."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from omni_config.project.readers.shell_state import (
    EXPORTED,
    HIDES_ANOTHER,
    NAME,
    READ_ONLY,
    UNTRACKED,
    State,
    Value,
    is_input,
    is_one_word,
)
from omni_config.project.words import HOLE, Text

DECLARING = ("export", "declare", "typeset", "local", "readonly")
_ASSIGNMENT = re.compile(r"([^=+]*)(\+?=)?")
_HARMLESS_OPTION = re.compile(
    r"[-+][euxvEfhmTCbo]*|errexit|nounset|pipefail|xtrace|verbose|errtrace|functrace|noglob|noclobber|monitor|history"
    r"|-[suq]|nullglob|dotglob|globstar|extglob|failglob|inherit_errexit|huponexit|checkwinsize"
)
_TAKES_NO_NAME = re.compile(r"-\w*[ptdnNui]")


class Assignment(NamedTuple):
    target: str
    """A name, perhaps with a subscript."""
    value: Value | None
    appends: bool = False

    @classmethod
    def of(cls, word: Text) -> "Assignment":
        match = _ASSIGNMENT.match(word.value)
        assert match is not None
        value = word[match.end() :] if match[2] else None
        if value is not None and (value.value.startswith("(") or not is_one_word(word)):
            value = value.as_unknown()
        return cls(match[1], value, match[2] == "+=")

    @property
    def name(self) -> str | None:
        name = self.target.partition("[")[0]
        return name if NAME.fullmatch(name) else None


def assign(assignment: Assignment, state: State) -> None:
    name, value = assignment.name, assignment.value
    if name is None:
        return state.forget_variables()
    if name != assignment.target:
        state.forget_targets(assignment.target[len(name) + 1 : -1])
        return state.forget([name])
    old = state.get(name)
    if isinstance(value, tuple):
        if assignment.appends and old is not None:
            start = old if isinstance(old, tuple) else (old.as_unknown(f"${{{name}[@]}}", may_split=True),)
            value = (*start, *value)
    elif isinstance(old, tuple):
        # That sets only the first element.
        return state.forget([name])
    elif assignment.appends and value is not None:
        value = (value.as_unknown(f"${name}", is_input=True) if old is None else old) + value
    return state.set(name, value)


def declare(keyword: str, options: str, assignments: Sequence[Assignment], state: State) -> None:
    letters = set(options) - set("- ")
    if letters & set("fFp"):
        return
    is_local = keyword in ("local", "declare", "typeset") and "g" not in letters and state.hidden is not None
    for assignment in assignments:
        if (name := assignment.name) is None:
            # As in `export $(xargs < .env)`, which is another way to give inputs.
            state.forget_variables(inputs_too=assignment.value is not None)
            continue
        if keyword == "local" and not is_local:
            state.forget([name])
            continue
        if is_local and name not in (state.hidden or {}):
            # A read-only local keeps bash from undoing an assignment in front of the call.
            state.is_lost |= "r" in letters and state.has(name, HIDES_ANOTHER)
            _make_local(name, state)
        if "n" in letters and keyword != "export":
            _refer(assignment, state)
        if letters - set("xrag" + "n" * (keyword == "export")) or ("g" in letters and state.has(name, HIDES_ANOTHER)):
            state.mark(name, UNTRACKED)
            state.is_lost |= "g" in letters and state.has(name, HIDES_ANOTHER)
        if assignment.value is not None:
            assign(assignment, state)
        if "a" in letters:
            state.variables.setdefault(name, ())
        if keyword == "export" and "n" in letters:
            state.unexport(name)
        elif keyword == "export" or "x" in letters:
            state.mark(name, EXPORTED)
        if keyword == "readonly" or "r" in letters:
            state.mark(name, READ_ONLY)


def _make_local(name: str, state: State) -> None:
    # A local starts without a value, except over one that was set in front of the call.
    may_inherit = state.has(name, HIDES_ANOTHER)
    state.hidden = {**(state.hidden or {}), name: state.hide(name)}
    if may_inherit or state.has(name, EXPORTED):
        state.forget([name])
    else:
        state.set(name, None)


def _refer(reference: Assignment, state: State) -> None:
    target = reference.value
    if isinstance(target, Text) and NAME.fullmatch(target.value) and not state.has(target.value, HIDES_ANOTHER):
        state.mark(target.value, UNTRACKED)
    else:
        state.is_lost = True


def _unset(arguments: list[Text], state: State) -> None:
    options = {word.value for word in arguments if word.value.startswith("-")}
    for word in arguments:
        name = Assignment(word.value, None).name
        if word.value in options:
            continue
        if name in state.functions and "-v" not in options:
            state.functions = {**state.functions, name: (*state.functions[name], None)}
        if "-f" in options:
            continue
        if name is None:
            state.forget_variables()
        elif name != word.value or word.is_optional or state.has(name, HIDES_ANOTHER):
            state.forget([name])
        else:
            state.set(name, None)
            state.unexport(name)


def _read(arguments: list[Text], state: State) -> None:
    state.forget(["REPLY", "MAPFILE"])
    for before, word in zip([Text(), *arguments], arguments, strict=False):
        # `-t` takes a value for `read`, and none for `mapfile`.
        if NAME.fullmatch(word.value) or not _TAKES_NO_NAME.fullmatch(before.value):
            _forget_named(word.value, state)


def _forget_named(word: str, state: State) -> None:
    if HOLE in word:
        state.forget_variables()
    elif name := NAME.match(re.sub(r"^-\w*?[av]", "", word)):
        state.forget([name[0]])


def _getopts(arguments: list[Text], state: State) -> None:
    state.forget(["OPTIND", "OPTARG", *(word.value for word in arguments[1:2])])
    if len(arguments) == 2 and all(map(is_input, state.arguments)):
        for name in ("OPTARG", arguments[1].value):
            state.set(name, Text().as_unknown(f"${name}", is_input=True))


def _let(arguments: list[Text], state: State) -> None:
    state.forget_targets(",".join(word.value for word in arguments))


def _set(arguments: list[Text], state: State) -> None:
    for at, word in enumerate(arguments):
        option, before = word.value, arguments[at - 1].value if at else ""
        if option == "--" or not (option.startswith(("-", "+")) or (before.endswith("o") and before[0] in "-+")):
            state.variables["@"] = tuple(arguments[at + (option == "--") :])
            return
        if option == "allexport" or (option[0] in "-+" and "a" in option):
            state.exports_all = (before if option == "allexport" else option)[0] == "-"
        elif not _HARMLESS_OPTION.fullmatch(option):
            state.is_lost = True


def _shopt(arguments: list[Text], state: State) -> None:
    state.is_lost |= not all(_HARMLESS_OPTION.fullmatch(word.value) for word in arguments)


def _shift(arguments: list[Text], state: State) -> None:
    old, count = state.get("@"), arguments[0].value if arguments else "1"
    if old is None or (isinstance(old, tuple) and all(is_input(it) and not is_one_word(it) for it in old)):
        return
    if isinstance(old, tuple) and re.fullmatch(r"[0-9]{1,4}", count) and all(map(is_one_word, old[: int(count)])):
        state.variables["@"] = old[int(count) :] if int(count) <= len(old) else old
    else:
        state.forget(["@"])


def _cd(arguments: list[Text], state: State) -> None:
    paths = [word for word in arguments if word.value not in ("--", "-P", "-L")]
    if [word.value for word in paths] == ["-"]:
        state.return_to(state.previous)
    elif len(paths) != 1 or paths[0].is_optional or paths[0].value[:1] in "-+" or "CDPATH" in state.variables:
        state.return_to(None)
    else:
        state.previous = state.around.files
        state.with_files(state.around.files.entering(paths[0]))


def _pushd(arguments: list[Text], state: State) -> None:
    is_plain = len(arguments) == 1 and not arguments[0].value.startswith(("-", "+"))
    state.pushed = (*state.pushed, state.around.files) if is_plain else ()
    _cd(arguments if is_plain else [], state)


def _popd(arguments: list[Text], state: State) -> None:
    pushed = () if arguments else state.pushed
    state.return_to(pushed[-1] if pushed else None)
    state.pushed = pushed[:-1]


def _lose(_: list[Text], state: State) -> None:
    state.is_lost = True
    state.return_to(None)


def forget_printed(name: str, arguments: list[Text], state: State) -> bool:
    """`printf -v` and `wait -p` assign what they would print."""
    option = {"printf": "-v", "wait": "-p"}.get(name)
    words = [word.value for word in arguments[: 2 if name == "printf" else None]]
    at = next((at for at, word in enumerate(words) if option and word.startswith(option)), None)
    if at is not None:
        _forget_named(words[at][2:] or "".join(words[at + 1 : at + 2]), state)
    return at is not None


BUILTINS: dict[str, Callable[[list[Text], State], None]] = {
    "cd": _cd,
    "pushd": _pushd,
    "popd": _popd,
    "set": _set,
    "shopt": _shopt,
    "shift": _shift,
    "unset": _unset,
    "getopts": _getopts,
    "let": _let,
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    # The rest of those that can change the shell itself, in bash and in zsh.
    **dict.fromkeys(("alias", "enable", "fc", "bind", "coproc", "setopt", "unsetopt", "emulate"), _lose),
}


def is_builtin(name: str) -> bool:
    return name in BUILTINS or name in (
        *DECLARING,
        "source",
        ".",
        "eval",
        "trap",
        "exit",
        "return",
        "break",
        "continue",
    )


def declare_words(keyword: str, parts: Sequence[Assignment | Text], state: State) -> None:
    options = [it.value for it in parts if isinstance(it, Text) and it.value.startswith(("-", "+"))]
    rest = [it for it in parts if not (isinstance(it, Text) and it.value in options)]
    assignments = [Assignment.of(it) if isinstance(it, Text) else it for it in rest]
    for assignment in assignments if keyword == "export" and "-f" in options else ():
        state.mark(f"{assignment.target}()", EXPORTED)
    declare(keyword, " ".join(options), assignments, state)
