"""The options of `omni-config fit` that ask the engine's loader."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from omni_config.checkpoint.headers import Unreadable
from omni_config.checkpoint.hub import TIMEOUT_VARIABLE, Hub
from omni_config.cli.options import Function
from omni_config.memory.options import options_for
from omni_config.memory.stage_model import stage_models
from omni_config.model.unknowns import UnknownError
from omni_config.probe.answers import cache_folder, recall
from omni_config.probe.question import Question, question_for
from omni_config.resolve.resolution import Resolution
from omni_config.text.wording import printable, shorten

if TYPE_CHECKING:
    from omni_config.probe.prober import Prober

_LONGEST_CAUSE = 300
_NAMES = ("probe", "python", "trust_remote_code", "probe_seconds", "probe_gib")


def probe_options(function: Function) -> Function:
    options: list[Callable[[Function], Function]] = [
        click.option(
            "--probe",
            is_flag=True,
            help="Ask the installed engine's loader what each stage holds, without weights or a GPU. "
            "The answers are kept, and later commands use them.",
        ),
        click.option("--python", metavar="PATH", help="The engine's interpreter, for --probe.  [default: this one]"),
        click.option("--trust-remote-code", is_flag=True, help="Let --probe run the checkpoint's own code."),
        click.option(
            "--probe-seconds",
            type=click.FloatRange(0, min_open=True),
            default=300,
            show_default=True,
            help="The time that --probe may take for one stage.",
        ),
        click.option(
            "--probe-gib",
            type=click.FloatRange(0, min_open=True),
            default=4,
            show_default=True,
            help="The host memory that --probe may use.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def take_probe_options(options: dict[str, Any]) -> dict[str, Any] | None:
    """Takes them out of the command's options. None without --probe."""
    taken = {name: options.pop(name) for name in _NAMES}
    if taken["python"] and not taken["probe"]:
        raise click.UsageError("--python needs --probe")
    # Only what was typed here gives trust. A deploy file or a script is input, and the bundled files always give it.
    taken["trust_remote_code"] |= "--trust-remote-code" in options["serve_flags"]
    return taken if taken["probe"] else None


def probe(resolution: Resolution, options: Mapping[str, Any], *, for_a_search: bool) -> None:
    """Fills the cache, and says which stages stay unknown to the loader."""
    from omni_config.probe.loader import Caps, Loader
    from omni_config.probe.prober import Prober
    from omni_config.sync.interpreter import NoEngine, installed_release

    # Tokenizers take longer to fetch than the few configs that a check waits for.
    hub = Hub() if os.environ.get(TIMEOUT_VARIABLE) else Hub(seconds=options["probe_seconds"])
    questions = [(label, it) for label, it in _questions(resolution, for_a_search) if not recall(hub, it)]
    if not questions:
        return
    python, wanted = options["python"] or sys.executable, resolution.release.version
    try:
        if (installed := installed_release(python)) != wanted:
            advice = f"pass `--target {installed}`, or name another interpreter with --python"
            raise click.UsageError(f"{python} has vLLM-Omni {installed}, and this is for {wanted}; {advice}")
    except NoEngine as error:
        raise click.UsageError(str(error)) from None
    click.echo("Importing the engine...", err=True)
    caps = Caps(options["probe_seconds"], options["probe_gib"])
    with tempfile.TemporaryDirectory(prefix="omni-probe-") as scratch, Loader(python, Path(scratch), caps) as loader:
        prober = Prober(hub, loader, Path(scratch), trusts_code=options["trust_remote_code"])
        try:
            for label, question in questions:
                _ask(prober, label, question)
        except NoEngine as error:
            raise click.ClickException(printable(str(error))) from None


def _questions(resolution: Resolution, for_a_search: bool) -> list[tuple[str, Question]]:
    """Each stage as it is, and in each further way that a search for a layout may give it other weights."""
    questions: dict[str, tuple[str, Question]] = {}
    for model in stage_models(resolution):
        stage = model.stage
        try:
            for changes in [{}, *(option.changes for option in (options_for(model, {}) if for_a_search else ()))]:
                question = question_for(resolution, stage, model.settings(changes))
                sizes = [f" with `{key}` {value}" for key, value in changes.items() if key.endswith("_size")]
                questions.setdefault(question.key, (stage.label + ",".join(sizes), question))
        except Unreadable as error:
            _say_unknown(stage.label, str(error))
        except UnknownError as error:
            _say_unknown(stage.label, f"it depends on {error.unknown.quoted}")
    return list(questions.values())


def _ask(prober: "Prober", label: str, question: Question) -> None:
    click.echo(printable(f"Probing {label}..."), err=True)
    try:
        prober.ask(question)
    except Unreadable as error:
        _say_unknown(label, str(error))
    except OSError as error:
        place = error.filename or cache_folder()
        raise click.ClickException(printable(f"cannot write {place}: {error.strerror}")) from None


def _say_unknown(label: str, cause: str) -> None:
    click.echo(printable(f"The probe of {label} has no answer: {shorten(cause, _LONGEST_CAUSE)}"), err=True)
