"""What a container runs, from its entry point and its command, and the ways in which the two do not fit."""

import re
from collections.abc import Sequence

from omni_config.model.images import dockerfile_with_launcher
from omni_config.project.command import Misstart, Surroundings
from omni_config.project.words import Text

_PUBLISHED = re.compile(
    r"(?:(?:index\.)?docker\.io/)?vllm/vllm-(omni|openai|openai-rocm)(?::(?:latest|nightly|v0\.(\d+)\.[\w.-]+))?"
)
# Before these, the images had other entry points.
_FIRST_MINOR = {"omni": 24, "openai": 12, "openai-rocm": 14}
_MODEL = re.compile(r"(?!bin/)\w[\w.-]*/[\w.-]+")
_PROGRAM = re.compile(r"(/\S*/)?(vllm|vllm-omni|omni-launch|python[\d.]*|(ba)?sh)|serve|\S+\.sh")
_STARTS_THE_LAUNCHER = re.compile(r"((/bin/)?(ba)?sh -\w*c\s+(exec )?)?(omni-launch)\s")
_HOLDS_PROGRAMS = re.compile(r"/((usr|opt|bin|sbin|root/\.local)(/.*)?|root)")


def published_entrypoint(image: Text) -> list[Text] | None:
    """None for any image but the vLLM project's own."""
    name = _PUBLISHED.fullmatch(image.value)
    if name is None or (name[2] and int(name[2][:9]) < _FIRST_MINOR[name[1]]):
        return None
    # They stand nowhere, so that the command is placed at its own words.
    return [] if name[1] == "omni" else [Text.of("vllm"), Text.of("serve")]


def as_meant(
    image: Text, entrypoint: Sequence[Text] | None, words: Sequence[Text], around: Surroundings
) -> tuple[list[Text], Misstart | None]:
    """The words that were meant to run, so that they are checked even if Docker would run something else."""
    if not words:
        return list(entrypoint or ()), None
    first = words[0]
    if not entrypoint:
        missing = _likely_entrypoint(image, words, around)
        is_no_program = first.value.startswith("--") or first.value == "serve" or _MODEL.fullmatch(first.value)
        if entrypoint is None or not (missing and is_no_program):
            return [*missing, *words], None
        message = f"the container has no entry point, so it runs `{first.partition('=')[0].shown}` as a program"
        advice = f"start the command with `{' '.join(it.value for it in missing)}`"
        return [*missing, *words], Misstart("wrong-entrypoint", first.location, message, advice)
    if [it.value for it in entrypoint[1:]] in (["serve"], ["serve", "--omni"]) and _PROGRAM.fullmatch(first.value):
        shown = " ".join(it.shown for it in entrypoint)
        message = f"the container's entry point is `{shown}`, which takes `{first.shown}` for the model"
        advice = "give only the model and the flags, or replace the entry point"
        meant = [first.holding("vllm"), *words] if first.value == "serve" else list(words)
        return meant, Misstart("wrong-entrypoint", first.location, message, advice)
    return [*(it if it.location.file else first.holding(it.value) for it in entrypoint), *words], None


def without_launcher(image: Text, argv: Sequence[Text], around: Surroundings) -> Misstart | None:
    """For an image that lacks `omni-launch`, unless an earlier command, a volume or `PATH` may bring it."""
    line, files = Text.joined(argv[:4], " "), around.files
    start = _STARTS_THE_LAUNCHER.match(line.value)
    if start is None or "PATH" in around.environment or files.may_have_grown:
        return None
    if any(_HOLDS_PROGRAMS.fullmatch(mount.target) for mount in files.mounts):
        return None
    advice = "build an image in a clone of omni-config, from `{}` and `{}`".format(
        *dockerfile_with_launcher(image.shown)
    )
    message = f"the image `{image.shown}` has no `omni-launch`"
    return Misstart("image-lacks-launcher", line.part(start, 5).location, message, advice)


def _likely_entrypoint(image: Text, words: Sequence[Text], around: Surroundings) -> list[Text]:
    """Arguments that start with a flag or a model are written for an image that runs `vllm serve`."""
    first, is_omni = words[0].value, any(word.value == "--omni" for word in words)
    if first == "serve":
        return [words[0].holding("vllm")]
    names_a_program = any(word.value in ("serve", "-m", "-c") for word in words) or first.endswith((".sh", ".py"))
    if names_a_program or not (is_omni or re.search(r"vllm[-_]omni", image.value)):
        return []
    if not first.startswith("-") and around.files.text_of(first) is not None:
        return []
    if is_omni or first.startswith("--") or _MODEL.fullmatch(first):
        return [words[0].holding(word) for word in ("vllm", "serve", *([] if is_omni else ["--omni"]))]
    return []
