"""`serve --help=all`: the engine's flags, from the data of its release, so that it needs no engine and no wait."""

from collections.abc import Iterator, Mapping
from typing import Any

import click

from omni_config.text.help_pages import OptionsBySubject
from omni_config.text.wording import printable


class TakesEngineFlags(OptionsBySubject):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if word := next((it.removeprefix("--help=") for it in args if it.startswith("--help=")), None):
            formatter = ctx.make_formatter()
            if word == "all":
                self.format_help(ctx, formatter)
            _write_engine_flags(formatter, _target_in(ctx, self, args), "" if word == "all" else word)
            click.echo(formatter.getvalue().rstrip("\n"))
            ctx.exit()
        return super().parse_args(ctx, args)


def _target_in(ctx: click.Context, command: click.Command, args: list[str]) -> str | None:
    options, _, _ = command.make_parser(ctx).parse_args([it for it in args if not it.startswith("--help=")])
    target = options.get("target")
    return target if isinstance(target, str) else None


def _write_engine_flags(formatter: click.HelpFormatter, target: str | None, word: str) -> None:
    from omni_config import check

    checked = check(target=target)
    if checked.release is None:
        raise click.UsageError(checked.findings[0].message)
    rows = list(_rows(checked.release.flags, word.lower().replace("_", "-")))
    if not rows:
        raise click.UsageError(printable(f"No flag of the engine has `{word}` in its name; --help=all lists them."))
    with formatter.section(f"The flags of `vllm serve --omni` in vLLM-Omni {checked.release.version}"):
        formatter.write_dl(rows, col_max=30)
    formatter.write_paragraph()
    formatter.write_text("`vllm serve --omni --help=all` has the engine's own description of each.")


def _rows(flags: Mapping[str, Mapping[str, Any]], word: str) -> Iterator[tuple[str, str]]:
    from omni_config.text.meanings import meanings

    for key, flag in sorted(flags.items()):
        names = ", ".join(flag["names"])
        if word in names:
            value = f" {flag['type'].upper()}" + ("..." if "nargs" in flag else "") if "type" in flag else ""
            choices = f"One of: {', '.join(map(str, flag['choices']))}." if "choices" in flag else ""
            yield names + value, f"{meanings().get(key, '')} {choices}".strip()
