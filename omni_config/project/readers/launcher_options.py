"""The options that `omni-launch serve` keeps for itself. A test holds them against the command."""

from collections.abc import Sequence

from omni_config.model.command_line import SECRET_REFERENCE
from omni_config.project.words import Text

SWITCHES = {
    *("--dry-run", "--echo-logs", "--no-preflight", "--smoke", "--warm", "--no-warm"),
    *("--forget-applied", "--secrets-from-env"),
}
WITH_A_VALUE = {
    *("--plan", "--platform", "--pipeline", "--pipelines", "--target", "--gpus", "--place", "--layout", "--name"),
    *("--restart", "--max-restarts", "--drain", "--grace", "--probe-interval", "--probe-timeout"),
    *("--status-port", "--status-host", "--format", "--on-host", "--own-address"),
    *("--weights-validation", "--weights-admission", "--weights-max-gib", "--weights-registration"),
    *("--weights-lock-timeout", "--backend", "--ray-cluster", "--ray-wait"),
}


def split_options(words: Sequence[Text]) -> tuple[dict[str, list[Text]], list[Text]]:
    """The launcher's options with their values, and the words that are left for the engine."""
    options: dict[str, list[Text]] = {}
    rest, remaining = [], iter(words)
    for word in remaining:
        name, value = word.partition("=")
        if name.value in WITH_A_VALUE:
            options.setdefault(name.value, []).append(value or next(remaining, Text()))
        elif word.value not in SWITCHES and word.value != "--":
            rest.append(word)
    if any(word.value == "--secrets-from-env" for word in words):
        rest = [word.with_holes(SECRET_REFERENCE) for word in rest]
    return options, rest
