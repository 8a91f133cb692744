"""Follows a shell script through every branch, without running any of it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from omni_config.model import limits
from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.project.command import Command, Surroundings
from omni_config.project.readers.images import after_installing
from omni_config.project.readers.programs import Script, recognise, with_job_gpus
from omni_config.project.readers.shell_state import State
from omni_config.project.readers.shell_words import Expander, ShellSource
from omni_config.project.words import HOLE, Text

_MOST_STEPS = 20_000
_TEMPLATE = re.compile(r"\$?\{\{[^{}\"\n]*\}\}")
_NAME = re.compile(r"[A-Za-z_]\w*")
_ALL_EXPORT = re.compile(r"(?<!\S)([-+])(?:[A-Za-z]*a|[A-Za-z]*o allexport)")
_SETS_VARIABLES = ("read", "unset", "mapfile", "readarray", "getopts", "let")
_ONLY_READS = ("echo", "printf", "[", "test", "cat", "ls", "grep")
_MAKES_FILES = re.compile(
    r"(\S*/)?(wget|tar|unzip|make|rsync|scp|git clone|aws s3|gsutil|(hf|huggingface-cli) download"
    r"|curl .*-\w*O|(python[\d.]*|uv run) .*\.py)(?!\S)"
)


class Reading(NamedTuple):
    commands: list[Command]
    documents: list[Text]
    """The here-documents and other long texts that it hands to programs or writes to files."""


def read_script(text: Text, around: Surroundings, path: str | None = None) -> Reading:
    """Of a script whose arguments are unknown."""
    state = State.starting(with_job_gpus(text, around), None)
    if path is not None:
        state.variables["0"] = state.variables["BASH_SOURCE"] = Text.of(path)
    shell = _Shell()
    shell.script(text, state, with_unused_functions=True)
    return Reading(shell.commands, shell.documents)


def read_scripts(texts: Sequence[Text], around: Surroundings) -> Reading:
    """Snippets that are typed into one shell. What one exports says nothing of the GPUs of the next."""
    shell, state = _Shell(), State.starting(around, None)
    for text in texts:
        state.exported.clear()
        shell.script(text, state, with_unused_functions=True)
    return Reading(shell.commands, shell.documents)


def read_argv(words: Sequence[Text], around: Surroundings) -> list[Command]:
    """The commands that one process leads to."""
    shell = _Shell()
    shell.start([word.with_holes(_TEMPLATE) for word in words], around)
    return shell.commands


def after_script(text: Text, around: Surroundings) -> Surroundings:
    """With the files that a script writes and the release that it installs."""
    state = State.starting(around, None)
    _Shell().script(text, state)
    files = replace(around.files, mounts=state.around.files.mounts)
    after = state.around
    return replace(around, pin=after.pin, vllm=after.vllm, has_a_clone=after.has_a_clone, files=files)


class _Shell:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.documents: list[Text] = []
        self._functions: dict[str, tuple[ShellSource, Node]] = {}
        self._called: set[str] = set()
        self._running: list[object] = []
        """The functions and scripts under way, none of which is entered again."""
        self._callers: list[Location] = []
        self._depth = self._steps = 0
        self._just_served = False

    def script(self, text: Text, state: State, *, with_unused_functions: bool = False) -> None:
        source = ShellSource(text.with_holes(_TEMPLATE))
        self._visit(source, source.root, state)
        for name in list(self._functions) if with_unused_functions else ():
            if name not in self._called:
                self._call(name, None, state.copy())

    def start(self, words: Sequence[Text], around: Surroundings, given: Text | None = None) -> None:
        found = recognise(words, after_installing(words, around), given)
        if isinstance(found, Command):
            command = replace(found, callers=tuple(self._callers))
            if not any((it.place, it.arguments) == (command.place, command.arguments) for it in self.commands):
                self.commands.append(command)
                self._just_served = True
        elif isinstance(found, Script) and found.text not in self._running:
            callers = self._callers
            self._callers = [*callers, words[0].location] if found.is_file else callers
            with self._entering(found.text):
                self.script(found.text, State.starting(found.surroundings, found.arguments))
            self._callers = callers

    @contextmanager
    def _entering(self, code: object) -> Iterator[None]:
        self._running.append(code)
        yield
        self._running.pop()

    def _visit(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node] = ()) -> None:
        self._steps += 1
        if self._depth >= limits.NESTING or self._steps > _MOST_STEPS:
            limit = (
                f"{_MOST_STEPS:,} statements" if self._steps > _MOST_STEPS else f"{limits.NESTING} levels of nesting"
            )
            raise refusal(source[node].location, "limit-exceeded", f"the script exceeds the limit of {limit}")
        self._depth += 1
        children = node.named_children
        if node.type == "command":
            self._command(source, node, state, redirects)
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            self._visit(source, body, state, [*(it for it in children if it != body), *redirects])
        elif node.type == "variable_assignment":
            self._assign(source, node, state)
        elif node.type in ("declaration_command", "unset_command"):
            self._declare(source, node, state)
        elif node.type == "function_definition" and (body := node.child_by_field_name("body")):
            self._functions[source.plain(node.child_by_field_name("name"))] = (source, body)
        elif node.type == "list":
            self._list(source, node, state, redirects)
        elif node.type in ("pipeline", "subshell", "command_substitution"):
            inner = state.copy()
            for child in children:
                self._visit(source, child, inner, redirects if child == children[-1] else ())
            state.around = replace(state.around, files=replace(state.around.files, mounts=inner.around.files.mounts))
        elif node.type in (
            "if_statement",
            "case_statement",
            "for_statement",
            "c_style_for_statement",
            "while_statement",
        ):
            self._choice(source, node, state)
        elif node.type in (
            "program",
            "compound_statement",
            "do_group",
            "variable_assignments",
            "negated_command",
            "ERROR",
        ):
            self._each(source, children, state)
        self._depth -= 1

    def _each(self, source: ShellSource, nodes: Sequence[Node], state: State) -> State:
        for node in nodes:
            self._visit(source, node, state)
        return state

    def _list(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node]) -> None:
        steps = []
        while node.type == "list":
            steps.append((any(child.type == "||" for child in node.children), node.named_children[-1]))
            node = node.named_children[0]
        self._visit(source, node, state)
        is_guarded = node.type == "test_command" or source.plain(node).startswith(("test ", "((", "command -v"))
        for is_alternative, step in reversed(steps):
            is_guarded = is_guarded or is_alternative
            branch = state.copy() if is_guarded else state
            self._visit(source, step, branch, redirects if step == steps[0][1] else ())
            if is_guarded:
                state.meet([state.copy(), branch])

    def _choice(self, source: ShellSource, node: Node, state: State) -> None:
        clauses = [it for it in node.named_children if it.type in ("elif_clause", "else_clause", "case_item")]
        bodies = [clause.named_children for clause in clauses]
        if node.type != "case_statement":
            bodies.insert(0, [it for it in node.named_children if it not in clauses])
        if variable := node.child_by_field_name("variable"):
            state.variables.pop(source.plain(variable), None)
        last = clauses[-1] if clauses else node
        if last.type != "else_clause" and not source.plain(last).startswith("*)"):
            bodies.append([])
        state.meet([self._each(source, body, state.copy()) for body in bodies])

    def _expander(self, source: ShellSource, state: State) -> Expander:
        return Expander(source, state, lambda node: self._visit(source, node, state))

    def _assign(self, source: ShellSource, node: Node, state: State) -> str:
        name, bracket, _ = source.plain(node.child_by_field_name("name")).partition("[")
        value, expander = node.child_by_field_name("value"), self._expander(source, state)
        appends = any(child.type == "+=" for child in node.children)
        old = state.variables.get(name, source[node].as_unknown(f"${name}")) if appends else Text()
        if bracket:
            state.variables.pop(name, None)
        elif value is not None and value.type == "array":
            words = expander.words([child for child in value.named_children if child.type != "comment"])
            state.variables[name] = (*(old if isinstance(old, tuple) else [old] if old else []), *words)
            if len(state.variables[name]) > _MOST_STEPS:
                raise refusal(source[node].location, "limit-exceeded", f"an array grows past {_MOST_STEPS:,} words")
        elif isinstance(old, Text):
            state.variables[name] = old + expander.value(value)
        if state.exports_all:
            state.exported.add(name)
        return name

    def _declare(self, source: ShellSource, node: Node, state: State) -> None:
        keyword = node.children[0].type
        letters = "".join(it for it in map(source.plain, node.named_children) if it.startswith("-"))
        for child in node.named_children:
            name = self._assign(source, child, state) if child.type == "variable_assignment" else source.plain(child)
            if keyword == "export" or "x" in letters:
                state.exported.add(name)
            elif keyword == "unset" or (keyword == "local" and child.type == "variable_name"):
                state.variables.pop(name, None)

    def _command(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node]) -> None:
        expander, own = self._expander(source, state), state.copy()
        nodes, written, given, after = [], [], None, []
        pending = [*node.named_children, *redirects]
        while pending:
            child = pending.pop(0)
            if child.type == "variable_assignment":
                own.exported.add(self._assign(source, child, own))
            elif child.type == "file_redirect":
                # The grammar takes the arguments that follow a redirection for more of its targets.
                targets = child.children_by_field_name("destination")
                nodes += targets[1:]
                written += targets[:1] if source.plain(child).startswith(">") else []
            elif child.type == "heredoc_redirect":
                given = expander.document(child)
                pending += child.children_by_field_name("redirect") + child.children_by_field_name("argument")
                after += [it for it in child.named_children if it.type in ("pipeline", "command", "list")]
            elif child.type not in ("comment", "herestring_redirect"):
                nodes.append(child)
        words = expander.words(nodes)
        if words and words[0].value.startswith("--") and self._just_served:
            self.commands[-1] = replace(self.commands[-1], cut_off=words[0])
        self._just_served = False
        if words and not self._builtin(words, state):
            self.start(words, own.for_a_command(), given)
            self._note_effects(words, expander.words(written), given, state)
        # What `cat` only prints is a usage text.
        if given and words and given not in self.documents and (written or after or words[0].value != "cat"):
            self.documents.append(given)
        if words and words[0].value in ("echo", "printf"):
            # A unit is never printed as advice, so it counts even where the caller does the redirection.
            texts = [it for it in words[1:] if "\n" in it.value and (written or "[Service]\n" in it.value)]
            self.documents += [it for it in texts if it not in self.documents]
        self._each(source, after, state)

    def _builtin(self, words: list[Text], state: State) -> bool:
        name, arguments = words[0].value, words[1:]
        if name in self._functions:
            # A function that is told what to serve gives one deployment for each call.
            callers = self._callers
            self._callers = [*callers, words[0].location] if any(it.known for it in arguments) else callers
            self._call(name, arguments, state)
            self._callers = callers
        elif name in ("cd", "pushd") and arguments:
            state.around = replace(state.around, files=state.around.files.entering(arguments[-1]))
        elif name in ("source", ".") and arguments:
            self._source(arguments[0], state)
        elif name == "eval":
            self.script(Text.joined(arguments, " "), state)
        elif name == "set" and arguments and (arguments[0].value == "--" or arguments[0].value[:1] not in "-+"):
            state.variables["@"] = tuple(arguments[arguments[0].value == "--" :])
        elif name == "set":
            if option := _ALL_EXPORT.search(" ".join(word.value for word in arguments)):
                state.exports_all = option[1] == "-"
        elif name == "shift" and isinstance(old := state.variables.get("@"), tuple):
            count = int(arguments[0].value[:9]) if arguments and arguments[0].value.isdecimal() else 1
            state.variables["@"] = (
                old if any(it.value == HOLE for it in old[-1:][: count - len(old) + 1]) else old[count:]
            )
        elif name in _SETS_VARIABLES or (name == "printf" and arguments[:1] and arguments[0].value == "-v"):
            for word in arguments:
                if variable := _NAME.match(word.value):
                    state.variables.pop(variable[0], None)
        elif name in ("exit", "return"):
            state.has_ended = True
        else:
            return False
        return True

    def _call(self, name: str, arguments: Sequence[Text] | None, state: State) -> None:
        self._called.add(name)
        if name in self._running:
            return
        outer, had_ended = state.variables.pop("@", None), state.has_ended
        if arguments is not None:
            state.variables["@"] = tuple(arguments)
        with self._entering(name):
            self._visit(*self._functions[name], state)
        state.has_ended = had_ended
        state.variables.pop("@", None)
        if outer is not None:
            state.variables["@"] = outer

    def _source(self, path: Text, state: State) -> None:
        files = state.around.files
        is_followed = path.known and files.is_ours(path.value) and not path.value.endswith("activate")
        text = files.text_of(path.value) if is_followed else None
        if text is not None and text not in self._running:
            with self._entering(text):
                self.script(text, state)
            state.has_ended = False

    def _note_effects(self, words: list[Text], written: list[Text], given: Text | None, state: State) -> None:
        """A file that an earlier command writes, or may change, is not the one in the repository."""
        # What `uv run --with` brings is gone with its command.
        if not any(word.value in ("--with", "--from") for word in words):
            state.around = after_installing(words, state.around)
        name, files = words[0].value, state.around.files
        if files.is_host and _MAKES_FILES.match(" ".join(word.value for word in words[:12])):
            files = replace(files, may_have_grown=True)
        changes_files = name not in _ONLY_READS and not self._just_served
        for path in [*written, *(words[1:] if changes_files else [])]:
            if path.known and path.value.endswith((".yaml", ".yml", ".sh") if path in written else (".yaml", ".yml")):
                if given is not None and name in ("cat", "tee"):
                    files = files.with_file(path.value, given)
                elif path in written or name in ("sed", "yq", "tee") or not isinstance(files.find(path.value), str):
                    files = files.with_file(path.value, None)
        state.around = replace(state.around, files=files)
