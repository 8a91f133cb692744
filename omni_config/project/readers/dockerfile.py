"""The image that a Dockerfile builds."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from omni_config.project.command import Command
from omni_config.project.filesystem import Filesystem, Mount
from omni_config.project.readers.images import Image
from omni_config.project.readers.shell import after_script, read_argv
from omni_config.project.words import Text, Variables, assignments, split_words, substituted

_INSTRUCTION = re.compile(r"(?m)^[ \t]*([A-Za-z]+)[ \t]+((?:\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*|.)*)")
_CONTINUATION = re.compile(r"\\[ \t]*\n(?:[ \t]*(?:#.*)?\n)*")
_HERE_DOCUMENT = re.compile(r"""<<-?["']?([A-Za-z_]\w*)["']?""")
_OPTIONS = re.compile(r"^(--\S+\s+)+")
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')


class _Instruction(NamedTuple):
    name: str
    text: Text
    document: Text | None


def read_dockerfile(text: Text, context: Filesystem) -> list[Command]:
    """Each stage that says what to run can be built as a target."""
    build = _Build(context, {})
    build.follow(text)
    commands = [it for image in build.runnable() for it in read_argv(image.argv(), image.surroundings)]
    return list({(it.place, it.arguments): it for it in commands}.values())


def built_image(text: Text, context: Filesystem, arguments: Variables, target: str | None) -> Image | None:
    build = _Build(context, arguments)
    build.follow(text)
    return build.stages.get(target.lower()) if target else build.image


class _Build:
    def __init__(self, context: Filesystem, given: Variables) -> None:
        self.stages: dict[str, Image] = {}
        self.image: Image | None = None
        self._context = context
        self._given = given
        self._global: Variables = {}
        self._arguments: Variables = {}
        self._stage = ""
        self._has_own_command = False
        self._bases: set[str] = set()

    def runnable(self) -> list[Image]:
        return [image for name, image in self.stages.items() if name not in self._bases]

    def follow(self, text: Text) -> None:
        for instruction in _instructions(text):
            if instruction.name == "FROM":
                self._start_stage(split_words(substituted(instruction.text.without(_OPTIONS), self._global)))
            elif instruction.name == "ARG":
                self._declare(instruction.text)
            elif self.image is not None:
                self.image = self.stages[self._stage] = self._apply(instruction, self.image)

    def _start_stage(self, words: list[Text]) -> None:
        if words:
            base = words[0].value.lower()
            self._bases.add(base)
            self.image = self.stages.get(base) or _base_image(words[0], self._context)
            self._stage = words[2].value.lower() if len(words) > 2 else str(len(self.stages))
            self._bases.discard(self._stage)
            self.stages[self._stage], self._arguments, self._has_own_command = self.image, {}, False

    def _declare(self, text: Text) -> None:
        scope = self._global if self.image is None else self._arguments
        for word in self._words(text):
            name, default = word.partition("=")
            value = self._given.get(name.value, default or self._global.get(name.value))
            if value is not None:
                scope[name.value] = value

    def _words(self, text: Text) -> list[Text]:
        known = self._arguments | self.image.surroundings.environment if self.image else self._global
        return [substituted(word, known) for word in _json_words(text) or split_words(text)]

    def _apply(self, instruction: _Instruction, image: Image) -> Image:
        name, text, document = instruction
        around = image.surroundings
        if name in ("CMD", "ENTRYPOINT"):
            words = _json_words(text)
            if words is None:
                # The shell form of an entrypoint takes no arguments: they become its `$0`, `$1` and so on.
                words = [text.holding("sh"), text.holding("-c"), text]
            if name == "CMD":
                self._has_own_command = True
                return replace(image, command=words)
            return replace(image, entrypoint=words, command=image.command if self._has_own_command else ())
        if name == "ENV" and (words := self._words(text)):
            is_pairs = "=" in words[0].value
            around = around.with_variables(
                assignments(words) if is_pairs else {words[0].value: Text.joined(words[1:], " ")}
            )
        elif name == "WORKDIR" and (words := self._words(text)):
            around = replace(around, files=around.files.entering(words[0]))
        elif name in ("COPY", "ADD"):
            around = replace(around, files=around.files.with_mounts(*self._copied(text, document, around.files)))
        elif name == "RUN":
            script = text.without(_OPTIONS)
            if document is not None:
                marker = _HERE_DOCUMENT.findall(script.value)[0]
                script = (
                    document if script.value.startswith("<<") else script + Text.of("\n") + document + Text.of(marker)
                )
            built = after_script(script, replace(around, environment=self._arguments | around.environment))
            around = replace(built, environment=around.environment)
        return replace(image, surroundings=around)

    def _copied(self, text: Text, document: Text | None, files: Filesystem) -> Iterator[Mount]:
        *sources, last = self._words(text.without(_OPTIONS)) or [Text()]
        if last.known is None:
            return
        target = files.absolute(last.value)
        if document is not None or "--from=" in text.value or any(source.known is None for source in sources):
            yield Mount(target, document, merges=True)
            return
        paths = [path for source in sources for path in self._matching(source.value.lstrip("/"))]
        is_folder = last.value.endswith(("/", ".")) or len(paths) > 1 or target == files.folders[0]
        for path in paths:
            is_named_anew = self._context.tree.is_folder(path) or not is_folder
            yield Mount(target if is_named_anew else posixpath.join(target, os.path.basename(path)), path, merges=True)

    def _matching(self, pattern: str) -> list[str]:
        if "*" not in pattern and "?" not in pattern:
            return [self._context.absolute(pattern)]
        folder, name = os.path.split(pattern)
        folder = self._context.absolute(folder)
        files = self._context.tree.files
        return [it for it in files if os.path.dirname(it) == folder and fnmatchcase(os.path.basename(it), name)]


def _base_image(name: Text, context: Filesystem) -> Image:
    """Where the base lacks vLLM-Omni, the build installs it, most likely as the repository's requirements say."""
    image = Image.named(name, context)
    has_own_engine = "omni" in name.value.lower() or name.known is None
    return replace(image, surroundings=replace(image.surroundings, has_own_engine=has_own_engine))


def _instructions(text: Text) -> Iterator[_Instruction]:
    at = 0
    while match := _INSTRUCTION.search(text.value, at):
        name, line, document, at = match[1].upper(), text.part(match, 2).without(_CONTINUATION), None, match.end()
        if name in ("RUN", "COPY", "ADD") and (marker := _HERE_DOCUMENT.search(line.value)):
            end = re.compile(rf"(?m)^\t*{marker[1]}$").search(text.value, at)
            if end:
                document, at = text[at + 1 : end.start()], end.end()
        yield _Instruction(name, line, document)


def _json_words(text: Text) -> list[Text] | None:
    try:
        values = json.loads(text.value)
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        return None
    return [written.decoded_as(value) for written, value in zip(text.find_all(_JSON_TEXT), values, strict=True)]
