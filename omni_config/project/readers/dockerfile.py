"""The image that a Dockerfile builds. What is not listed here makes unknown the files that it could have changed."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from omni_config.model import limits
from omni_config.project.command import Command, Surroundings
from omni_config.project.filesystem import Elsewhere, Filesystem, Mount
from omni_config.project.readers.build_context import BuildContext
from omni_config.project.readers.dockerfile_syntax import (
    Instruction,
    expanded_document,
    expanded_word,
    instructions,
    json_words,
)
from omni_config.project.readers.env_files import unknown_variables
from omni_config.project.readers.images import Image
from omni_config.project.readers.shell import after_script, read_argv
from omni_config.project.words import Text, Variables, assignments, quoted_words

_CHANGES_NOTHING = ("EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "USER")
_OPTIONS = re.compile(r"^(--\S+\s+)+")
_COPY_OPTIONS = {"--from", "--chown", "--chmod", "--link", "--checksum"}
_PATTERN = re.compile(r"[*?\[]")
_URL = re.compile(r"\w+://|git@")
_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2?|txz|gz|bz2|xz|zst)$")
# These hold none of a project's files, so one that the build does not bring is missing.
_PUBLIC_BASE = re.compile(
    r"(docker\.io/|nvcr\.io/)?(library/)?"
    r"(scratch|python|ubuntu|debian|alpine|busybox|(vllm|nvidia|pytorch|rocm)/[\w-]+)([:@].*)?"
)
# These write no deploy file, except through a redirection, which the reader of scripts follows.
_HARMLESS_COMMAND = re.compile(
    r"((\S*/)?(python[\d.]* -m )?(uv )?pip[\d.]*|uv (sync|venv|cache)|apt|apt-get|apk|dnf|yum|dpkg|ldconfig"
    r"|update-[\w-]+|useradd|groupadd|adduser|addgroup|usermod|mkdir|chmod|chown|rm|cd|set|export|echo|printf|cat|ls"
    r"|true|ln -sf? \S+ /usr/(local/)?bin/\S+)(\s.*)?|#(?!!).*|#!.*sh|",
    re.DOTALL,
)
_COMMAND = re.compile(r"""(?:[^;&|\n"'\\]|\\.|"[^"]*"|'[^']*'|(?<=>)&)+""", re.DOTALL)
_ASSIGNMENTS = re.compile(r"^(\w+=\S*\s*)+")
_UNMODELLED_SHELL = re.compile(r"\$\(|`|>\s*\S*\$")


def read_dockerfile(text: Text, context: Filesystem) -> list[Command]:
    """Each stage that no other is built on can be built as a target."""
    build = _Build(text, context, {})
    images = [stage.image for stage in build.stages if not stage.is_a_base]
    commands = [it for image in images for it in read_argv(*image.started(image.surroundings))]
    return list({(it.place, it.arguments): it for it in commands}.values())


def built_image(text: Text, context: Filesystem, arguments: Variables, target: str | None) -> Image | None:
    build = _Build(text, context, arguments)
    stage = build.stage_named(target) if target else next(reversed(build.stages), None)
    return stage.image if stage else None


@dataclass
class _Stage:
    name: str
    image: Image
    variables: Variables = field(default_factory=dict)
    """Those of `ARG` and of `ENV`. A stage that is built on this one inherits both."""
    shell: Sequence[Text] = ()
    has_own_command: bool = False
    is_a_base: bool = False

    @property
    def files(self) -> Filesystem:
        return self.image.surroundings.files

    def surround(self, around: Surroundings) -> None:
        self.image = replace(self.image, surroundings=around)

    def hold(self, files: Filesystem) -> None:
        self.surround(replace(self.image.surroundings, files=files))

    def set_variables(self, variables: Variables) -> None:
        self.variables = self.variables | variables
        self.surround(self.image.surroundings.with_variables(variables))


class _Build:
    def __init__(self, text: Text, context: Filesystem, given: Variables) -> None:
        self.stages: list[_Stage] = []
        self._host = context
        self._context = BuildContext(context, text.location.file)
        self._given = given
        self._global: Variables = {}
        for instruction in instructions(text):
            if instruction.name == "FROM":
                self._start_stage(_words(instruction.text.without(_OPTIONS), self._global))
            elif instruction.name == "ARG":
                self._declare(instruction.text)
            elif self.stages and instruction.name not in _CHANGES_NOTHING:
                self._apply(instruction, self.stages[-1])

    def stage_named(self, name: str) -> _Stage | None:
        return next((it for at, it in enumerate(self.stages) if name.lower() in (it.name, str(at))), None)

    def _start_stage(self, words: list[Text]) -> None:
        if not words:
            return
        name = words[2].value.lower() if len(words) > 2 else str(len(self.stages))
        if base := self.stage_named(words[0].value):
            base.is_a_base = True
            self.stages.append(_Stage(name, base.image, dict(base.variables), base.shell))
        else:
            self.stages.append(_Stage(name, _base_image(words[0], self._host)))

    def _declare(self, text: Text) -> None:
        scope = self.stages[-1].variables if self.stages else self._global
        environment = self.stages[-1].image.surroundings.environment if self.stages else {}
        for name, default in (word.partition("=") for word in _words(text, scope)):
            value = self._given.get(name.value, self._global.get(name.value) if default is None else default)
            if value is not None:
                # Docker's two builders differ in whether it then hides an `ENV` of that name.
                is_contested = environment.get(name.value, value).value != value.value
                scope[name.value] = name.as_unknown(f"${name.value}") if is_contested else value

    def _apply(self, instruction: Instruction, stage: _Stage) -> None:
        name, text, _ = instruction
        if name in ("COPY", "ADD", "RUN", "ONBUILD"):
            stage.image = replace(stage.image, is_unchanged=False)
        if name == "CMD":
            stage.image, stage.has_own_command = replace(stage.image, command=_argv(text, stage)), True
        elif name == "ENTRYPOINT":
            command = stage.image.command if stage.has_own_command else ()
            stage.image = replace(stage.image, entrypoint=_argv(text, stage), command=command)
        elif name == "SHELL":
            stage.shell = json_words(text) or ()
        elif name == "ENV":
            stage.set_variables(_variables(text, stage.variables))
        elif name == "WORKDIR":
            stage.hold(stage.files.entering(expanded_word(text, stage.variables)))
        elif name == "VOLUME":
            # What the image lacks there may be mounted when it is run.
            beneath = [Mount(stage.files.absolute(it.value), None) for it in _words(text, stage.variables)]
            stage.hold(replace(stage.files, mounts=(*beneath, *stage.files.mounts)))
        elif name in ("COPY", "ADD"):
            stage.hold(stage.files.with_mounts(*self._copied(instruction, stage)))
        elif name == "RUN":
            _run(instruction, stage)
        else:
            stage.set_variables(unknown_variables(stage.image.surroundings.environment))
            stage.hold(stage.files.after_unknown_changes())
            stage.image = stage.image if name == "ONBUILD" else stage.image.out_of_sight()

    def _copied(self, instruction: Instruction, stage: _Stage) -> Iterator[Mount]:
        written = _OPTIONS.match(instruction.text.value)
        options = assignments(_words(instruction.text[: written.end() if written else 0], stage.variables))
        *sources, last = _words(instruction.text.without(_OPTIONS), stage.variables) or [Text()]
        known_part = last.value if last.known else posixpath.dirname(last.shown.partition("$")[0]) or "/"
        target = stage.files.absolute(known_part)
        is_folder = last.value.endswith(("/", ".")) or len(sources) > 1 or target == stage.files.folders[0]
        if not last.known or options.keys() - _COPY_OPTIONS:
            yield Mount(target, None)
            return
        for document in instruction.documents:
            text = expanded_document(document, stage.variables)
            yield Mount(posixpath.join(target, document.name) if is_folder else target, text)
        for source in (it for it in sources if not it.value.startswith("<<")):
            is_unpacked = instruction.name == "ADD" and (_ARCHIVE.search(source.value) or ".git" in source.value)
            if source.unknown or is_unpacked:
                yield Mount(target, None)
            elif _URL.match(source.value):
                name = posixpath.basename(source.value.partition("?")[0])
                yield Mount(posixpath.join(target, name).rstrip("/") if is_folder else target, None)
            elif "--from" in options:
                yield from self._from_a_stage(options["--from"].value, source.value, target, is_folder=is_folder)
            else:
                yield from self._context.mounts(source.value, target, is_folder=is_folder)

    def _from_a_stage(self, name: str, source: str, target: str, *, is_folder: bool) -> Iterator[Mount]:
        stage = self.stage_named(name)
        if stage is None or stage is self.stages[-1] or len(self.stages) > limits.NESTING or _PATTERN.search(source):
            yield Mount(target, None)
            return
        path = posixpath.normpath(posixpath.join("/", source))
        found = stage.files.find(path)
        if isinstance(found, Text) or (isinstance(found, str) and not self._host.tree.is_folder(found)):
            inside = posixpath.join(target, posixpath.basename(path))
            yield from (Mount(it, found, merges=True) for it in ([inside] if is_folder else [target, inside]))
        else:
            yield Mount(target, Elsewhere(stage.files, path))


def _words(text: Text, variables: Variables) -> list[Text]:
    return [expanded_word(word, variables) for word in json_words(text) or quoted_words(text)]


def _argv(text: Text, stage: _Stage) -> list[Text]:
    """The shell form of an entrypoint takes no arguments: they become its `$0`, `$1` and so on."""
    words = json_words(text)
    shell = [text.holding(word.value) for word in stage.shell] or [text.holding("sh"), text.holding("-c")]
    return [*shell, text] if words is None else words


def _variables(text: Text, known: Variables) -> Variables:
    if old_form := re.fullmatch(r"([^\s=]+)\s+(.*)", text.value):
        return {old_form[1]: expanded_word(text.part(old_form, 2), known)}
    return assignments(_words(text, known))


def _run(instruction: Instruction, stage: _Stage) -> None:
    line = instruction.text.without(_OPTIONS)
    script = commands = Text.joined(json_words(line) or [line], " ")
    if instruction.documents and line.value.startswith("<<"):
        script = commands = instruction.documents[0].text
    else:
        for document in instruction.documents:
            script = Text.joined([script, document.text + Text.of(document.name)], "\n")
    around = stage.image.surroundings
    built = after_script(script, replace(around, environment=stage.variables))
    files = around.files if _is_harmless(commands.value) else around.files.after_unknown_changes(script.value)
    written = built.files.mounts[len(around.files.mounts) :]
    stage.surround(replace(built, environment=around.environment, files=files.with_mounts(*written)))


def _is_harmless(script: str) -> bool:
    commands = (_ASSIGNMENTS.sub("", command.strip()) for command in _COMMAND.findall(script))
    return not _UNMODELLED_SHELL.search(script) and all(map(_HARMLESS_COMMAND.fullmatch, commands))


def _base_image(name: Text, context: Filesystem) -> Image:
    """Where the base lacks vLLM-Omni, the build installs it, most likely as the repository's requirements say."""
    image = Image.named(name, context)
    files = image.surroundings.files
    files = files if _PUBLIC_BASE.fullmatch(name.value) else files.with_mounts(Mount("/", None))
    has_own_engine = "omni" in name.value.lower() or name.known is None
    return replace(image, surroundings=replace(image.surroundings, files=files, has_own_engine=has_own_engine))
