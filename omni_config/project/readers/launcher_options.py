"""Takes the options of `omni-launch serve` out of its command line."""

from collections.abc import Sequence

from omni_config.model.command_line import SECRET_REFERENCE
from omni_config.model.launcher_options import SWITCHES, WITH_A_VALUE
from omni_config.project.words import Text


def split_options(words: Sequence[Text]) -> tuple[dict[str, list[Text]], list[Text]]:
    """The launcher's options with their values, and the words that are left for the engine. A switch is its own."""
    options: dict[str, list[Text]] = {}
    rest, remaining = [], iter(words)
    for word in remaining:
        name, value = word.partition("=")
        if name.value in WITH_A_VALUE:
            options.setdefault(name.value, []).append(next(remaining, Text()) if value is None else value)
        elif word.value in SWITCHES:
            options[word.value] = [word]
        elif word.value != "--":
            rest.append(word)
    if "--secrets-from-env" in options:
        rest = [word.with_holes(SECRET_REFERENCE) for word in rest]
    return options, rest
