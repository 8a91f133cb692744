"""The releases that a file pins, and those of the images that it builds."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from omni_config.model import limits
from omni_config.model.findings import ConfigError
from omni_config.model.images import VERSION
from omni_config.project.filesystem import Filesystem, read_text
from omni_config.project.kinds import kind_by_name
from omni_config.project.pins import Pin, is_a_requirement_file, pin_of_image, pinned_in
from omni_config.project.tree import Tree
from omni_config.project.words import Text, Variables, assignments, read_env_file, split_words, substituted

_LARGEST_LOCK_FILE = 64 * 2**20
_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")
_CONTINUATION = re.compile(r"\\\n")
_MAKE_VARIABLE = re.compile(r"\$\((\w+)\)")
_MAKE_ASSIGNMENT = re.compile(r"(?m)(?<=\w) *[:?]?= *")
_OMNI_IMAGE = re.compile(r"[\w./-]*vllm[-_]omni[\w-]*:[\w.-]+(?![\w.\ue000-])")
# Kustomize and Helm keep the tag apart from the name.
_TAG_APART = re.compile(rf"""vllm[-_]omni["']?,?\s+(?:newTag|tag): *["']?(v?{VERSION})""")
_INSTALL = re.compile(r"(?m)^.*\b(?:install|add|--with|--from) .*$")
_CLONE = re.compile(r"\bgit +clone\b.*/vllm-omni\b.*(?:\n.*){0,5}")
_BUILD = re.compile(r"\b(?:docker|podman|nerdctl) +(?:image +|buildx +)?build +([^\n;&|]*)")
_BUILD_OPTIONS = {"-t": "--tag", "-f": "--file"}
_BUILD_SWITCH = re.compile(r"-q|--(no-cache|pull|push|load|quiet|rm|force-rm|squash)")


def pins_in_file(path: str, tree: Tree) -> Iterator[Pin]:
    """Raises ConfigError for a file that is past a limit."""
    if is_a_requirement_file(path):
        pins = [pinned_in(read_text(tree, path) or _entry_of_a_large_lock_file(path, tree))]
    elif kind_by_name(path) == "dockerfile":
        pins = [_of_dockerfile(read_text(tree, path) or Text(), _host(path, tree), {}, None)]
    else:
        text = _with_variables_filled_in(path, tree)
        pins = [*map(pin_of_image, text.find_all(_OMNI_IMAGE)), *map(pinned_in, text.find_all(_INSTALL))]
        pins += [Pin(tag[2], text.part(tag, 1).location) for tag in _TAG_APART.finditer(text.value)]
        pins += [_of_clone(clone, _host(path, tree)) for clone in text.find_all(_CLONE)]
    return filter(None, pins)


def pins_of_builds(image: str, path: str, tree: Tree) -> Iterator[Pin]:
    """Of each build in the file that gives an image of that name. Its registry and its tag do not matter."""
    with suppress(ConfigError):
        is_manifest = kind_by_name(path) == "manifest"
        yield from filter(None, (_compose_builds if is_manifest else _docker_builds)(_bare(image), path, tree))


def _docker_builds(image: str, path: str, tree: Tree) -> Iterator[Pin | None]:
    text, host = _with_variables_filled_in(path, tree), _host(path, tree)
    for build in _BUILD.finditer(text.value):
        options, context = _build_options(split_words(text.part(build, 1)))
        if any(_bare(tag.value) == image for tag in options.get("--tag", ())):
            named = options.get("--file", [Text()])[-1].known or os.path.join(context, "Dockerfile")
            files = Filesystem(tree, (host.absolute(context),))
            target = options.get("--target", [Text()])[-1].known
            yield _of_dockerfile(
                host.text_of(named) or Text(), files, assignments(options.get("--build-arg", ())), target
            )


def _compose_builds(image: str, path: str, tree: Tree) -> Iterator[Pin | None]:
    from omni_config.project.readers.compose import images_built_by
    from omni_config.project.readers.manifests import read_documents

    for document in read_documents(read_text(tree, path) or Text()):
        for name, built in images_built_by(document, _host(path, tree)):
            if _bare(name) == image:
                yield built.surroundings.pin


def _build_options(words: list[Text]) -> tuple[dict[str, list[Text]], str]:
    """The values of each option, and the context."""
    options: dict[str, list[Text]] = {}
    context = "."
    while words:
        word = words.pop(0)
        if not word.value.startswith("-"):
            context = word.known or context
        elif not _BUILD_SWITCH.fullmatch(word.value):
            name, value = word.partition("=")
            if value is None and words:
                value = words.pop(0)
            options.setdefault(_BUILD_OPTIONS.get(name.value, name.value), []).append(value or Text())
    return options, context


def _of_dockerfile(text: Text, context: Filesystem, arguments: Variables, target: str | None) -> Pin | None:
    from omni_config.project.readers.dockerfile import built_image

    image = built_image(text, context, arguments, target)
    return image.surroundings.pin if image else None


def _of_clone(lines: Text, host: Filesystem) -> Pin | None:
    """The lines after it may check out a tag."""
    from omni_config.project.command import Surroundings
    from omni_config.project.readers.shell import after_script

    return after_script(lines, Surroundings(host)).pin


def _with_variables_filled_in(path: str, tree: Tree) -> Text:
    """Without comments, and with the values of the file's own plain assignments and of the `.env` beside it."""
    text = (read_text(tree, path) or Text()).without(_COMMENT).without(_CONTINUATION)
    assigning = text
    if os.path.basename(path).lower().endswith("makefile"):
        text = text.replaced(_MAKE_VARIABLE, lambda match: Text.of(f"${{{match[1]}}}"))
        assigning = text.replaced(_MAKE_ASSIGNMENT, lambda _: Text.of("="))
    beside = read_text(tree, os.path.join(os.path.dirname(path), ".env")) or Text()
    return substituted(text, read_env_file(Text.joined([beside, assigning], "\n")))


def _entry_of_a_large_lock_file(path: str, tree: Tree) -> Text:
    """A lock file with all of vLLM's wheels can be past the limit of size, so only the package's own entry is read."""
    content = tree.content(path) or b""
    # The disk's reader stops one byte past the limit.
    if len(content) == limits.FILE_BYTES + 1:
        with suppress(OSError), open(path, "rb") as stream:
            content = stream.read(_LARGEST_LOCK_FILE)
    entry = re.search(rb'(?m)^name = "vllm-omni"\r?\nversion = .*', content)
    if entry is None:
        return Text()
    lines_before = "\n" * content.count(b"\n", 0, entry.start())
    return Text.of(lines_before + entry[0].decode(errors="replace").replace("\r", ""), tree.label(path))


def _host(path: str, tree: Tree) -> Filesystem:
    return Filesystem(tree, tuple(tree.folders_above(path)))


def _bare(image: str) -> str:
    return image.rpartition("/")[2].partition("@")[0].partition(":")[0]
