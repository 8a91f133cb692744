"""Follows a shell script through every branch, without running any of it.

What is not modelled makes unknown whatever it could have changed. docs/check.md lists what is.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from omni_config.model import limits
from omni_config.model.findings import refusal
from omni_config.model.nodes import Location
from omni_config.project.command import Command, Surroundings
from omni_config.project.readers.images import after_installing
from omni_config.project.readers.programs import Script, recognise
from omni_config.project.readers.shell_builtins import (
    BUILTINS,
    DECLARING,
    Assignment,
    assign,
    declare_words,
    forget_printed,
    is_builtin,
)
from omni_config.project.readers.shell_files import after_program, after_writing, is_well_known
from omni_config.project.readers.shell_outputs import output_of
from omni_config.project.readers.shell_source import Function, ShellSource
from omni_config.project.readers.shell_state import EXPORTED, NAME, UNTRACKED, Hidden, State, is_input, is_one_word
from omni_config.project.readers.shell_tests import (
    EITHER,
    Outcomes,
    branches,
    outcomes_of,
    outcomes_of_case,
    without_inputs,
)
from omni_config.project.readers.shell_words import Expander
from omni_config.project.readers.slurm import in_job
from omni_config.project.words import HOLE, Text

_MOST_STEPS = 20_000
_MOST_ROUNDS = 6
_TEMPLATE = re.compile(r"\$?\{\{[^{}\"\n]*\}\}")
_SEQUENCES = ("program", "compound_statement", "do_group", "variable_assignments", "else_clause")
# Taken to succeed, so that what follows `&&` is no less certain than they are.
_SUCCEEDS = re.compile(r"(cd|pushd|popd|export|source|\.|set|mkdir|echo|true|:)(?!\S)|\w+\+?=(?!.*(`|\$\())")
# These set up an interpreter or a toolkit, and leave a script's own variables alone.
_ACTIVATION = re.compile(
    r".*(\bactivate|/(conda|mamba|modules|lmod|set_env|setvars)\.sh|/\.(cargo|local/bin)/env)"
    r"|\$\(\S*(conda|mamba|pyenv)\W* \W*(shell|init)\b.*"
)
_FOLLOWING_FLAGS = re.compile(r"[ \t\\]*(?:\s*#.*)*\s*\n[ \t]*(--[^\s\\]+)(?:.*\\\n|.*\n(?=[ \t]*(?:--|#)))*.*")
_OMNI_FLAG = re.compile(r"(?<![\w-])--omni(?![\w-])")


class Reading(NamedTuple):
    commands: list[Command]
    documents: list[Text]
    """The here-documents and other long texts that it hands to programs or writes to files."""


def read_script(text: Text, around: Surroundings, path: str | None = None) -> Reading:
    """Of a script whose arguments are unknown."""
    state = State.starting(in_job(text, [], around), None)
    if path is not None:
        state.variables["0"] = state.variables["BASH_SOURCE"] = Text.of(path)
    shell = _Shell()
    shell.whole_script(text, state)
    return Reading(shell.commands, shell.documents)


def read_scripts(texts: Sequence[Text], around: Surroundings) -> Reading:
    """Snippets that are typed into one shell. What one exports says nothing of the GPUs of the next."""
    shell, state = _Shell(), State.starting(around, None)
    for text in texts:
        state.attributes.clear()
        state.has_ended = state.is_lost = False
        shell.whole_script(text, state)
    return Reading(shell.commands, shell.documents)


def read_argv(words: Sequence[Text], around: Surroundings) -> list[Command]:
    """The commands that one process leads to."""
    shell = _Shell()
    shell.start([word.with_holes(_TEMPLATE) for word in words], State.starting(around, None))
    return shell.commands


def after_script(text: Text, around: Surroundings) -> Surroundings:
    """With the files that a script writes and the release that it installs."""
    state = State.starting(around, None)
    _Shell().script(text, state)
    return replace(state.around, files=replace(around.files, mounts=state.around.files.mounts))


class _Streams(NamedTuple):
    arguments: list[Node]
    """The grammar takes the arguments that follow a redirection for more of its targets."""
    replaced: list[Text]
    appended: list[Text]
    after: list[Node]
    """The rest of the line on which a here-document starts."""
    given: Text | None = None


class _Shell:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.documents: list[Text] = []
        self._uncalled: dict[Function, None] = {}
        self._running: list[object] = []
        """The functions and scripts under way, none of which is entered again."""
        self._callers: list[Location] = []
        self._returns: list[State] = []
        self._breaks: list[State] = []
        self._depth = self._steps = 0

    def script(self, text: Text, state: State) -> None:
        source = ShellSource(text.with_holes(_TEMPLATE))
        self._visit(source, source.root, state)

    def whole_script(self, text: Text, state: State) -> None:
        """With the functions that it never calls by name."""
        self.script(text, state)
        for function in list(self._uncalled):
            if function in self._uncalled:
                self._call(function, None, state.copy())

    def start(self, words: Sequence[Text], state: State, given: Text | None = None) -> bool:
        """False if it is neither a server nor a script that can be followed."""
        found = recognise(words, after_installing(words, state.for_a_command()), given)
        if isinstance(found, Command):
            self._add(found)
        elif isinstance(found, Script) and found.text not in self._running:
            inner = State.starting(found.surroundings, found.arguments)
            inner.functions = {name: it for name, it in state.functions.items() if state.has(f"{name}()", EXPORTED)}
            with self._entering(found.text, words[0] if found.is_file else None), self._apart():
                self.script(found.text, inner)
            if inner.around.files.is_host == state.around.files.is_host:
                _take_files(inner, state)
        return found is not None

    def _add(self, command: Command) -> None:
        if _identity(command) not in map(_identity, self.commands):
            self.commands.append(replace(command, callers=tuple(self._callers)))

    @contextmanager
    def _entering(self, code: object, caller: Text | None = None) -> Iterator[None]:
        callers = self._callers
        self._callers = callers if caller is None else [*callers, caller.location]
        self._running.append(code)
        yield
        self._running.pop()
        self._callers = callers

    @contextmanager
    def _apart(self) -> Iterator[list[State]]:
        """Code that `return` and `break` do not lead out of. It gives the states in which that code returns."""
        outer = self._returns, self._breaks
        self._returns, self._breaks = [], []
        yield self._returns
        self._returns, self._breaks = outer

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Only to see what some code changes."""
        before = list(self.commands), list(self.documents), dict(self._uncalled)
        yield
        self.commands, self.documents, self._uncalled = before

    # Control flow

    def _visit(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node] = ()) -> None:
        self._steps += 1
        if self._depth >= limits.NESTING or self._steps > _MOST_STEPS:
            limit = (
                f"{_MOST_STEPS:,} statements" if self._steps > _MOST_STEPS else f"{limits.NESTING} levels of nesting"
            )
            raise refusal(source[node].location, "limit-exceeded", f"the script exceeds the limit of {limit}")
        self._depth += 1
        if node.type in ("command", "unset_command"):
            self._command(source, node, state, redirects)
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            self._visit(source, body, state, [*(it for it in node.named_children if it != body), *redirects])
        elif node.type in ("list", "negated_command", "test_command"):
            before = state.copy()
            state.become(before.either(self._condition(source, node, state, redirects)))
        elif node.type == "pipeline":
            for child in node.named_children:
                with self._subshell(state) as inner:
                    self._visit(source, child, inner, redirects if child.end_byte == node.end_byte else ())
        else:
            streams = self._streams(
                source, node.named_children if node.type == "redirected_statement" else redirects, state
            )
            self._statement(source, node, state)
            if written := streams.replaced + streams.appended:
                state.with_files(after_writing(written, None, state.around.files))
            self._perhaps(source, streams.after, state)
        self._depth -= 1

    def _statement(self, source: ShellSource, node: Node, state: State) -> None:
        kind = node.type
        if kind == "variable_assignment":
            assign(self._assignment(source, node, state), state)
        elif kind == "declaration_command":
            self._declaration(source, node, state)
        elif kind == "function_definition" and (body := node.child_by_field_name("body")):
            function = Function(source, body)
            state.functions = {**state.functions, source.plain(node.child_by_field_name("name")): (function,)}
            self._uncalled[function] = None
        elif kind == "compound_statement" and node.children[0].type == "((":
            state.forget_targets(source.plain(node))
        elif kind in _SEQUENCES:
            self._each(source, node.named_children, state)
        elif kind == "subshell":
            with self._subshell(state) as inner:
                self._each(source, node.named_children, inner)
        elif kind == "if_statement":
            self._if(source, node, state)
        elif kind == "case_statement" and any(it.children[-1].type in (";&", ";;&") for it in _case_items(node)):
            self._loop(state, lambda it: self._perhaps(source, _case_bodies(node), it))
        elif kind == "case_statement":
            self._case(source, node, state)
        elif kind in ("for_statement", "c_style_for_statement", "while_statement"):
            self._loop(state, lambda it: self._round(source, node, it))
        elif kind not in ("comment", "redirected_statement"):
            self._unparsed(source, node, state)

    def _unparsed(self, source: ShellSource, node: Node, state: State) -> None:
        """It may set any variable that it mentions, and its parts may run or not."""
        state.forget(re.findall(r"(?<![$\w{])([A-Za-z_]\w*)\+?=", source.plain(node)))
        if node.type == "ERROR":
            self._perhaps(source, node.named_children, state)

    def _each(self, source: ShellSource, nodes: Sequence[Node], state: State) -> State:
        for at, node in enumerate(nodes):
            if (following := node.next_sibling) and following.type == "&":
                with self._subshell(state) as inner:
                    self._visit(source, node, inner)
            else:
                self._visit(source, node, state)
            if node.type == "ERROR":
                # It may have opened a branch.
                self._perhaps(source, nodes[at + 1 :], state)
                break
        return state

    def _perhaps(self, source: ShellSource, nodes: Sequence[Node], state: State) -> None:
        for node in nodes:
            branch = state.copy()
            self._visit(source, node, branch)
            state.become(state.either([state, branch]))

    @contextmanager
    def _subshell(self, state: State) -> Iterator[State]:
        inner = state.copy()
        with self._apart():
            yield inner
        _take_files(inner, state)

    def _condition(
        self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node] = ()
    ) -> tuple[State, State]:
        """The states in which it has succeeded and failed. `state` is used up."""
        if node.type == "negated_command":
            held, failed = self._condition(source, node.named_children[0], state, redirects)
            return failed, held
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")) and body.type == "list":
            return self._condition(source, body, state, [*node.named_children[1:], *redirects])
        if node.type == "list":
            return self._list(source, node, state, redirects)
        code = source.plain(node)
        if node.type == "test_command" or code.startswith(("test ", "((")):
            return branches(state, code, *self._test(source, node, state))
        self._visit(source, node, state, redirects)
        return branches(state, code, EITHER, frozenset([False]) if code.startswith("getopts") else EITHER)

    def _list(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node]) -> tuple[State, State]:
        steps = []
        while node.type == "list":
            steps.append((any(child.type == "||" for child in node.children), node.named_children[-1]))
            node = node.named_children[0]
        before = state.copy()
        held, failed = self._condition(source, node, state)
        # Only an `||` shows that the script expects such a command to fail.
        expects_failure = any(is_alternative for is_alternative, _ in steps)
        failed.has_ended |= not expects_failure and bool(_SUCCEEDS.match(source.plain(node)))
        for is_alternative, step in reversed(steps):
            own = redirects if step == steps[0][1] else ()
            if is_alternative:
                rescued, failed = self._condition(source, step, failed, own)
                held = before.either([held, rescued])
            else:
                held, stopped = self._condition(source, step, held, own)
                stopped.has_ended |= not expects_failure and bool(_SUCCEEDS.match(source.plain(step)))
                failed = before.either([stopped, failed])
        return held, failed

    def _test(self, source: ShellSource, node: Node, state: State) -> tuple[Outcomes, Outcomes]:
        code = source.plain(node)
        if code.startswith("((") or re.search(r"[&|()<>]|=~", code):
            state.forget_targets(code if code.startswith("((") else " ".join(re.findall(r"\(\(.*?\)\)", code)))
            state.forget(re.findall(r"\$\{(\w+):?=", code))
            return frozenset(), frozenset([False]) if re.fullmatch(r'[( "]*\$#"? *(> *0 *)?\)+', code) else EITHER
        inside = node.children[1:-1] if node.type == "test_command" else node.children[1:]
        words, files = self._expander(source, state).words(inside, keeps_empty=True), state.around.files
        return outcomes_of(words, files), outcomes_of(list(map(without_inputs, words)), files)

    def _if(self, source: ShellSource, node: Node, state: State) -> None:
        before, rest, ends = state.copy(), state, []
        for clause in [node, *(it for it in node.named_children if it.type in ("elif_clause", "else_clause"))]:
            statements = [it for it in clause.named_children if it.type not in ("elif_clause", "else_clause")]
            then = next((it.start_byte for it in clause.children if it.type == "then"), 0)
            if tests := [it for it in statements if it.start_byte < then and it.type != "comment"]:
                held, rest = self._condition(source, tests[-1], self._each(source, tests[:-1], rest))
                ends.append(self._each(source, [it for it in statements if it.start_byte > then], held))
            else:
                self._each(source, statements, rest)
        state.become(before.either([*ends, rest]))

    def _case(self, source: ShellSource, node: Node, state: State) -> None:
        subject = node.child_by_field_name("value") or node
        value = self._expander(source, state).value(subject.start_byte, subject.end_byte)
        before, rest, ends = state.copy(), state, []
        for item in _case_items(node):
            patterns = item.children_by_field_name("value")
            written = [source.plain(it) for it in patterns]
            outcomes = outcomes_of_case(value, written), outcomes_of_case(without_inputs(value), written)
            held, rest = branches(rest, source.plain(subject), *outcomes)
            rest.has_ended |= "*" in written
            ends.append(self._each(source, [it for it in item.named_children if it not in patterns], held))
        state.become(before.either([*ends, rest]))

    def _loop(self, state: State, one_round: Callable[[State], None]) -> None:
        """Goes round until the state allows for any number of rounds. Only the last one tells what the commands are."""
        outer, found = self._breaks, (len(self.commands), len(self.documents))
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            del self.commands[found[0] :], self.documents[found[1] :]
            self._breaks, end = [], state.copy()
            one_round(end)
            if not state.widen([end, *self._breaks]):
                break
            if rounds_left == 1:
                state.forget_variables()
        self._breaks = outer

    def _round(self, source: ShellSource, node: Node, state: State) -> None:
        body = node.child_by_field_name("body")
        head = [it for it in node.named_children if it != body and it.type != "comment"]
        if node.type == "while_statement" and head:
            held, failed = self._condition(source, head[-1], self._each(source, head[:-1], state))
            held, failed = (failed, held) if node.children[0].type == "until" else (held, failed)
            self._breaks.append(failed.copy())
            state.become(held)
        elif node.type == "for_statement":
            values = self._expander(source, state).words(head[1:]) if head[1:] else state.arguments
            name = source.plain(node.child_by_field_name("variable"))
            is_option = all(map(is_input, values))
            state.needs_input |= is_option and not any(map(is_one_word, values))
            state.set(name, Text().as_unknown(f"${name}", is_input=is_option))
        else:
            state.forget_targets(source.code[node.start_byte + len("for") : (body or node).start_byte])
        if body is not None:
            self._visit(source, body, state)

    # Simple commands

    def _expander(self, source: ShellSource, state: State) -> Expander:
        def substituted(node: Node) -> Text | None:
            output = output_of(source, node, state, lambda inner: self._expander(source, inner))
            if output is None and re.search("serve|sbatch|>", source.plain(node)):
                with self._subshell(state) as inner:
                    self._each(source, node.named_children, inner)
            return output

        return Expander(source, state, substituted)

    def _assignment(self, source: ShellSource, node: Node, state: State) -> Assignment:
        target, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        expander, appends = self._expander(source, state), any(child.type == "+=" for child in node.children)
        if value is None or value.type != "array":
            start = (target or node).end_byte + len("+=" if appends else "=")
            return Assignment(source.plain(target), expander.value(start, node.end_byte), appends)
        words = expander.array(value)
        if len(words) > _MOST_STEPS:
            raise refusal(source[node].location, "limit-exceeded", f"an array grows past {_MOST_STEPS:,} words")
        if any(re.match(r"\[.*\]\+?=", source.plain(it)) for it in value.named_children):
            words = [source[value].as_unknown(f"${{{source.plain(target)}[@]}}", may_split=True)]
        return Assignment(source.plain(target), tuple(words), appends)

    def _declaration(self, source: ShellSource, node: Node, state: State) -> None:
        # All words are expanded before the first is assigned.
        parts: list[Assignment | Text] = []
        for child in node.named_children:
            if child.type == "variable_assignment":
                parts.append(self._assignment(source, child, state))
            elif child.type != "comment":
                parts += self._expander(source, state).words([child])
        if any(one.end_byte == other.start_byte for one, other in zip(node.children, node.children[1:], strict=False)):
            # The grammar has cut a word in two.
            parts = list(self._expander(source, state).words(node.named_children))
        declare_words(node.children[0].type, parts, state)

    def _streams(self, source: ShellSource, redirects: Sequence[Node], state: State) -> _Streams:
        streams, pending = _Streams([], [], [], []), list(redirects)
        while pending:
            node, expander = pending.pop(0), self._expander(source, state)
            if node.type == "file_redirect":
                targets, code = node.children_by_field_name("destination"), source.plain(node)
                streams.arguments.extend(targets[1:])
                paths = expander.words(targets[:1])
                if re.match(r"[1&]?>(?![>&])", code):
                    streams.replaced.extend(paths)
                elif re.match(r"[\d&]?>(?!&)", code):
                    streams.appended.extend(paths)
            elif node.type == "heredoc_redirect":
                streams = streams._replace(given=expander.document(node))
                pending += node.children_by_field_name("redirect")
                streams.arguments.extend(node.children_by_field_name("argument"))
                streams.after.extend(it for it in node.named_children if it.type in ("pipeline", "command", "list"))
            elif node.type == "herestring_redirect":
                expander.words(node.named_children)
        return streams

    def _command(self, source: ShellSource, node: Node, state: State, redirects: Sequence[Node]) -> None:
        children = [it for it in node.children if it.type != "comment"]
        prefixes = [it for it in children if it.type == "variable_assignment"]
        own = [it for it in children if it.type.endswith("_redirect")]
        streams = self._streams(source, [*own, *redirects], state)
        nodes = [it for it in children if it not in prefixes and it not in own]
        words = self._expander(source, state).words([*nodes, *streams.arguments])
        if (following := node.next_sibling) and following.type == "ERROR" and _are_on_one_line(node, following):
            words.append(source[following].as_unknown("*", may_split=True))
        hidden: dict[str, Hidden] = {}
        served = len(self.commands)
        for prefix in prefixes:
            assignment = self._assignment(source, prefix, state)
            if words and (name := assignment.name):
                hidden.setdefault(name, state.hide(name))
                state.mark(name, EXPORTED)
            assign(assignment, state)
        given = {name: (state.variables.get(name), state.attributes[name]) for name in hidden}
        if words:
            self._run(words, streams, state)
            self._note_cut_off(source, (*redirects, node), words, served, state)
        for name, before in hidden.items():
            # Shells differ in what outlasts the command.
            has_changed = (state.variables.get(name), state.attributes.get(name)) != given[name]
            state.reveal(name, before)
            if has_changed or words[0].value in (":", ".", "eval", *DECLARING):
                state.forget([name])
        self._note_texts(words, streams, state)
        self._perhaps(source, streams.after, state)

    def _note_cut_off(
        self, source: ShellSource, nodes: Sequence[Node], words: list[Text], served: int, state: State
    ) -> None:
        """Flags on the following lines, which the shell takes for a command of their own."""
        match = _FOLLOWING_FLAGS.match(source.code, max(it.end_byte for it in nodes))
        if match is None or words[0].value.startswith("-"):
            return
        flag = source.text.part(match, 1)
        if len(self.commands) > served:
            self.commands[-1] = replace(self.commands[-1], cut_off=flag)
        elif omni := _OMNI_FLAG.search(source.code, *match.span()):
            meant = recognise([*words, source.text.part(omni)], state.for_a_command())
            if isinstance(meant, Command) and all(word.value != "--omni" for word in words):
                lost = replace(meant, arguments=meant.arguments[:-1], cut_off=flag, lost_omni=source.text.part(omni))
                self._add(lost)

    def _note_texts(self, words: list[Text], streams: _Streams, state: State) -> None:
        """A file that an earlier command writes is not the one in the repository."""
        name, given = words[0].value if words else "", streams.given
        files, written = state.around.files, streams.replaced + streams.appended
        if written or name == "tee":
            is_copy = name in ("cat", "tee") and not any(word.value.startswith("-") for word in words[1:])
            content = given if is_copy and (name == "tee" or len(words) == 1) else None
            files = after_writing([*streams.replaced, *(words[1:] if name == "tee" else [])], content, files)
            state.with_files(after_writing(streams.appended, None, files))
        # What `cat` only prints is a usage text.
        texts = [given] if given and (written or streams.after or name != "cat") else []
        if name in ("echo", "printf"):
            # A unit is never printed as advice, so it counts even where the caller does the redirection.
            texts += [it for it in words[1:] if "\n" in it.value and (written or "[Service]\n" in it.value)]
        self.documents += [it for it in texts if it not in self.documents]

    def _run(self, words: list[Text], streams: _Streams, state: State) -> None:
        while words[0].value == "time" and len(words) > 1:
            words = words[1:]
        name, arguments = words[0].value, words[1:]
        if words[0].is_optional and not name.startswith("-"):
            # Without it, the next word is the command.
            self.start(words, state, streams.given)
            state.after_unseen_code()
        elif name in state.functions:
            self._call_one_of(state.functions[name], words, state)
        elif name in ("command", "builtin") and arguments and is_builtin(arguments[0].value):
            self._builtin(arguments[0].value, arguments[1:], state)
        elif is_builtin(name):
            self._builtin(name, arguments, state)
        elif not forget_printed(name, arguments, state):
            self._program(words, streams, state)

    def _program(self, words: list[Text], streams: _Streams, state: State) -> None:
        name = words[0].value
        is_followed = self.start(words, state, streams.given)
        # What `uv run --with` brings is gone with its command.
        if not any(word.value in ("--with", "--from") for word in words):
            state.around = after_installing(words, state.around)
        if is_followed:
            return
        if (files := after_program(words, state.around.files)) is not state.around.files:
            state.with_files(files)
        if re.match(r"\w+\+?=", name):
            state.forget(NAME.findall(" ".join(word.value for word in words)))
        elif "/" in name or name.startswith("-") or is_well_known(words):
            return
        elif state.has_unseen_functions:
            state.after_unseen_code(inputs_too=False)
        elif HOLE in name and not (is_input(words[0]) and NAME.search(words[0].shown)):
            # It may be one of the script's functions, or a command of the shell.
            pattern = re.compile(".*".join(map(re.escape, name.split(HOLE))))
            functions = [it for key, alike in state.functions.items() if pattern.fullmatch(key) for it in alike]
            # A variable mostly holds a program's path, which gives no cause to report what a function would serve.
            with self._quietly() if re.fullmatch(r"\$\{?\w+\}?", words[0].shown) else nullcontext():
                self._call_one_of([None, *(it for it in functions if it not in self._running)], words, state)
            state.forget(name for word in words[1:] for name in re.findall(r"^(\w+)\+?=", word.value))

    def _builtin(self, name: str, arguments: list[Text], state: State) -> None:
        if name in DECLARING:
            declare_words(name, arguments, state)
        elif name in ("source", "."):
            self._source(arguments, state)
        elif name == "eval":
            self._eval(Text.joined(arguments, " "), state)
        elif name == "trap":
            self._trap(arguments, state)
        elif name in BUILTINS:
            BUILTINS[name](arguments, state)
        else:
            if name in ("break", "continue") and arguments and arguments[0].value != "1":
                state.is_lost = True
            if name != "exit":
                (self._returns if name == "return" else self._breaks).append(state.copy())
            state.has_ended = True

    def _call_one_of(self, functions: Sequence[Function | None], words: list[Text], state: State) -> None:
        ends = [state.copy() for _ in functions]
        # A function that is told what to serve gives one deployment for each call.
        with self._entering(None, words[0] if any(it.known for it in words[1:]) else None):
            for function, end in zip(functions, ends, strict=True):
                if function is not None:
                    self._call(function, words[1:], end)
        state.become(state.either(ends))

    def _call(self, function: Function, arguments: Sequence[Text] | None, state: State) -> None:
        self._uncalled.pop(function, None)
        if function in self._running:
            return state.after_unseen_code()
        before, outer_arguments = state.copy(), state.hide("@")
        state.hidden = {}
        state.variables.pop("@", None)
        if arguments is not None:
            state.variables["@"] = tuple(arguments)
        with self._entering(function), self._apart() as returns:
            self._visit(function.source, function.body, state)
        for end in (state, *returns):
            for name, hidden in {**(end.hidden or {}), "@": outer_arguments}.items():
                end.reveal(name, hidden)
            end.hidden = before.hidden
        return state.become(before.either([state, *returns]))

    def _source(self, arguments: list[Text], state: State) -> None:
        if not arguments or _ACTIVATION.fullmatch(arguments[0].shown):
            return None
        path, files = arguments[0], state.around.files
        text = files.text_of(path.value) if path.known and files.is_ours(path.value) else None
        if text is None or text in self._running:
            return state.after_unseen_code(inputs_too=False)
        before, own = state.copy(), {"BASH_SOURCE": path.holding(files.absolute(path.value))}
        hidden = {name: state.hide(name) for name in [*own, *(["@"] if arguments[1:] else [])]}
        given = tuple(arguments[1:])
        state.variables.update(own | {"@": given} if given else own)
        with self._entering(text), self._apart() as returns:
            self.script(text, state)
        state.become(before.either([state, *returns]))
        has_new_arguments = given and state.variables.get("@") != given
        for name, it in hidden.items():
            state.reveal(name, it)
        return state.forget(["@"] if has_new_arguments else [])

    def _eval(self, code: Text, state: State) -> None:
        if not _ACTIVATION.fullmatch(code.shown):
            self.script(code, state)
            if code.value.lstrip().startswith(HOLE):
                state.after_unseen_code()

    def _trap(self, arguments: list[Text], state: State) -> None:
        """The handlers that run between commands may change their variables at any time."""
        if any(word.value.upper() in ("DEBUG", "RETURN", "ERR", HOLE) for word in arguments[1:]):
            end = state.copy()
            with self._quietly(), self._apart():
                self._eval(arguments[-2:][0] if arguments[0].value == "--" else arguments[0], end)
            for name in {*end.variables, *state.variables} if not end.has_ended else ():
                if end.variables.get(name) is not state.variables.get(name):
                    state.mark(name, UNTRACKED)


def _identity(command: Command) -> object:
    return command.place, command.arguments, command.surroundings.environment, command.surroundings.gpus


def _take_files(inner: State, state: State) -> None:
    """What another process has written stays."""
    theirs, ours = inner.around.files, state.around.files
    if theirs is not ours:
        state.with_files(replace(ours, mounts=theirs.mounts, may_have_grown=theirs.may_have_grown))


def _case_items(node: Node) -> list[Node]:
    return [it for it in node.named_children if it.type == "case_item"]


def _case_bodies(node: Node) -> list[Node]:
    items = _case_items(node)
    return [it for item in items for it in item.named_children if it not in item.children_by_field_name("value")]


def _are_on_one_line(first: Node, second: Node) -> bool:
    return first.end_point.row == second.start_point.row
