"""What `$(...)` prints, for the few commands with which scripts find their folder, quote a long value or add a flag."""

import posixpath
import re
from collections.abc import Callable

from tree_sitter import Node

from omni_config.project.readers.shell_source import ShellSource
from omni_config.project.readers.shell_state import State
from omni_config.project.readers.shell_words import Expander, working_folder
from omni_config.project.words import Text

_GUARDED_FLAG = re.compile(
    r"""\s*\$\( *(?:\[|test )[^&|;]*&& *echo (["']?)(--[\w .=-]+?)\1 *(?:\|\| *(?:true|:|echo(?: ""| '')?) *)?\)"""
)
_DOCUMENT = re.compile(r"\s*\$\(\s*cat *<<-? *\S+ *\n")
_SILENCING = re.compile(r"(&>|\d?>) *(/dev/null|&1)")
_KNOWN_OUTPUT = re.compile(r"\s*(\$\(|`)\s*(cd|pwd|git|dirname|basename|realpath|readlink)\b")


def output_of(source: ShellSource, node: Node, state: State, expander_in: Callable[[State], Expander]) -> Text | None:
    code = source.plain(node)
    if guarded := _GUARDED_FLAG.fullmatch(code):
        return source[node].part(guarded, 2).as_optional()
    if not (_DOCUMENT.match(code) or _KNOWN_OUTPUT.match(code)) or node.has_error:
        return None
    state = state.copy()
    expander, steps = expander_in(state), [it for statement in node.named_children for it in _in_sequence(statement)]
    if _DOCUMENT.match(code):
        text = expander.document(steps[1]) if len(steps) == 2 else None
        return text and text[: len(text.value.rstrip("\n"))]
    output = None
    for step in steps:
        if step.type == "file_redirect" and _SILENCING.fullmatch(redirect := source.plain(step)):
            output = output if redirect.startswith("2") else None
            continue
        if step.type != "command" or output is not None:
            return None
        name, *words = expander.words(step.named_children)
        options = {word.value for word in words if word.value.startswith("-")} - {"--"}
        paths = [word for word in words if not word.value.startswith("-")]
        if name.value in state.functions:
            return None
        if name.value == "cd" and len(paths) == 1:
            state.with_files(state.around.files.entering(paths[0]))
        elif (output := _printed(name.value, options, paths, state)) is None:
            return None
    return output


def _in_sequence(node: Node) -> list[Node]:
    if node.type in ("list", "redirected_statement"):
        return [inner for child in node.children if child.type != "&&" for inner in _in_sequence(child)]
    return [node]


def _printed(name: str, options: set[str], paths: list[Text], state: State) -> Text | None:
    files = state.around.files
    if name == "pwd":
        return working_folder(state) if files.is_complete else None
    if name == "git":
        return Text.of(files.tree.root) if options == {"--show-toplevel"} else None
    if len(paths) != 1 or paths[0].is_optional or not (path := paths[0].known) or re.search(r"/$|//", path):
        return None
    if name == "dirname" and not options:
        return paths[0].holding(posixpath.dirname(path) or ".")
    if name == "basename" and not options:
        return paths[0].holding(posixpath.basename(path))
    if options <= {"-f", "-e", "-m"} and (name == "realpath" or (name == "readlink" and options)):
        is_placed = files.is_complete or path.startswith("/")
        return paths[0].holding(files.absolute(path)) if is_placed and working_folder(state) else None
    return None
