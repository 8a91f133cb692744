"""The `ExecStart` lines of a systemd unit, with its drop-ins."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Filesystem, read_text
from omni_config.project.readers.shell import read_argv
from omni_config.project.readers.shell_files import after_program
from omni_config.project.tree import Tree
from omni_config.project.words import Text, Variables

Settings = dict[str, list[Text]]

_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*\n?")
_LINE = re.compile(r"(?:\\[\s\S]|.)+")
_BACKSLASH = re.compile(r"\\[\s\S]")
_SETTING = re.compile(r"\s*(?:\[(.*)\]|(\w+)\s*=\s*(.*?))\s*")
_WORD = re.compile(r"""(?:[^\s"'\\]|\\.?|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(["'].*))+""")
_QUOTED = re.compile(r"""\\.|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'""")
_ESCAPES = {"\\": "\\", '"': '"', "'": "'", "s": " ", "n": "\n", "t": "\t"}
_SPECIFIER = re.compile(r"%[%a-zA-Z0-9]")
_VARIABLE = re.compile(r"\$\$|\$\{([^}]*)\}")
_PREFIXES = re.compile(r"[-@:+!]*")
_FILE_ENTRY = re.compile(
    r"""(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(?:"([^"\\]*)"|'([^']*)'|([^\\"'\n][^\\\n]*?|)|(?:\\\n|.)*)[ \t]*$"""
)
_REARRANGES_FILES = ("RootDirectory", "RootImage", "BindPaths", "BindReadOnlyPaths", "TemporaryFileSystem")


def read_unit(text: Text, host: Filesystem, path: str | None = None) -> list[Command]:
    """Of a unit, or of a drop-in that has a command of its own."""
    is_drop_in = path is not None and path.endswith(".conf")
    settings = settings_of(texts_of_unit(text, path, host.tree) if path else [text])
    # A unit names files as they lie on the server, where the repository may be checked out anywhere.
    files = host.entering_unknown()
    for folder in settings.get("WorkingDirectory", [])[-1:]:
        files = replace(files.entering(_without_specifiers(folder.without(re.compile("^-")))), is_complete=False)
    variables = environment_of(settings, files)
    for words in command_lines(settings.get("ExecStartPre", []), variables):
        files = after_program(words, files)
    around = Surroundings(files.container() if any(map(settings.get, _REARRANGES_FILES)) else files, variables)
    commands = []
    for line in settings.get("ExecStart", ()):
        found = [it for words in command_lines([line], variables) for it in read_argv(words, around)]
        if line.location.file == text.location.file:
            commands += found
        elif not is_drop_in:
            commands += [replace(it, callers=(text[:1].location, *it.callers)) for it in found]
    return commands


def texts_of_unit(text: Text, path: str, tree: Tree) -> list[Text]:
    """The unit and the drop-ins beside it, in the order in which they apply."""
    unit = os.path.dirname(path).removesuffix(".d") if path.endswith(".conf") else path
    folder, name = os.path.split(unit)
    prefixes = [name[: it.end()] for it in re.finditer("-", name.partition("@")[0])]
    owners = ["service", *(f"{it}.service" for it in prefixes), re.sub(r"@.*", "@.service", name), name]
    # Of two with one name, the more specific counts.
    drop_ins = {
        file: os.path.join(folder, f"{owner}.d", file)
        for owner in owners
        for file in tree.entries(os.path.join(folder, f"{owner}.d"))[1]
        if file.endswith(".conf") and not file.startswith(".")
    }
    paths = [unit, *(drop_ins[file] for file in sorted(drop_ins))]
    return [(text if it == path else read_text(tree, it)) or Text() for it in paths]


def settings_of(texts: list[Text]) -> Settings:
    """Those of `[Service]`. A fragment may lack the heading."""
    settings: Settings = {}
    for text in texts:
        section = "Service"
        for written in text.without(_COMMENT).find_all(_LINE):
            line = _joined(written)
            if match := _SETTING.fullmatch(line.value):
                section = match[1] or section
                if match[2] and section == "Service":
                    # An empty value forgets the earlier ones.
                    settings[match[2]] = [*settings.get(match[2], []), line.part(match, 3)] if match[3] else []
    return settings


def environment_of(settings: Settings, files: Filesystem) -> Variables:
    variables: Variables = {}
    for line in settings.get("Environment", ()):
        is_understood = True
        for written in line.find_all(_WORD):
            # systemd gives up on a line at a word that it cannot read.
            word = _word(written)
            is_understood = is_understood and word is not None
            name, value = (word or written.without(re.compile("[\"']"))).partition("=")
            if value is not None and re.fullmatch(r"[A-Za-z_]\w*", name.value):
                variables[name.value] = value if is_understood else value.as_unknown(f"${name.value}")
    for file in settings.get("EnvironmentFile", ()):
        text = files.text_of(path) if files.is_ours(path := file.value.removeprefix("-")) else None
        if text is None:
            variables = Surroundings(files, variables).with_unknown_variables().environment
        else:
            variables |= _environment_file(text)
    for word in (word for line in settings.get("UnsetEnvironment", ()) for word in _words(line)):
        variables.pop(word.value.partition("=")[0], None)
    return variables


def command_lines(lines: list[Text], variables: Variables | None) -> Iterator[list[Text]]:
    """Without `variables`, those are left as written."""
    for line in lines:
        commands: list[list[Text]] = [[]]
        for written in line.find_all(_WORD):
            if written.value == ";":
                commands.append([])
            else:
                commands[-1] += [written[1:]] if written.value == "\\;" else _words(written)
        for program, *arguments in filter(None, commands):
            prefixes = next(program.find_all(_PREFIXES))
            # After `@`, the second word is the name that the process is given.
            arguments = arguments["@" in prefixes.value :]
            if variables is not None and ":" not in prefixes.value:
                arguments = [word for argument in arguments for word in _expanded(argument, variables)]
            yield [program[len(prefixes) :], *arguments]


def _joined(line: Text) -> Text:
    return line.replaced(_BACKSLASH, lambda it: Text.of(" ") if it[0] == "\\\n" else line.part(it))


def _words(line: Text) -> list[Text]:
    words = ((_word(written), written) for written in line.find_all(_WORD))
    return [written.as_unknown() if word is None else word for word, written in words]


def _word(written: Text) -> Text | None:
    """Escapes count within quotes of both kinds. None for one that is not modelled, and for an open quote."""
    match = _WORD.fullmatch(written.value)
    if not match or match[1] or not set(re.findall(r"\\(.?)", written.value)) <= set(_ESCAPES):
        return None
    bare = written.replaced(_QUOTED, lambda it: written.part(it, it.lastindex or 0))
    return _without_specifiers(bare.replaced(_BACKSLASH, lambda it: bare.part(it).holding(_ESCAPES[it[0][1]])))


def _without_specifiers(text: Text) -> Text:
    return text.replaced(_SPECIFIER, lambda it: text.part(it)[:1] if it[0] == "%%" else text.part(it).as_unknown())


def _environment_file(text: Text) -> Variables:
    """Unlike a shell, systemd expands nothing here, and takes a `#` after a value for part of it."""
    return {
        match[1]: text.part(match, match.lastindex or 0)
        if match.lastindex != 1
        else text.part(match).as_unknown(f"${match[1]}")
        for match in _FILE_ENTRY.finditer(text.value)
    }


def _expanded(word: Text, variables: Variables) -> list[Text]:
    def value_of(match: re.Match[str]) -> Text:
        written = word.part(match)
        return written[:1] if match[0] == "$$" else variables.get(match[1], written.as_unknown()).read_from(match[1])

    if not re.match(r"\$(?![${])", word.value):
        return [word.replaced(_VARIABLE, value_of)]
    value = variables.get(word.value[1:])
    if value is None or re.search(r"[\\%]", value.value):
        return [word.as_unknown(may_split=True)]
    return _words(value.read_from(word.value[1:]))
