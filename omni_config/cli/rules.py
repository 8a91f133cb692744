"""`omni-config rules`."""

import json
import textwrap

import click
from click.shell_completion import CompletionItem

from omni_config.rules.catalogue import Rule, as_markdown, catalogue, families
from omni_config.text.wording import closest, did_you_mean, printable

_FIXES = {"safe": "`check --fix` can mend it.", "unsafe": "`check --fix --unsafe-fixes` can mend it.", None: ""}
_WIDTH = 100


def _complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(name, help=rule.summary) for name, rule in catalogue().items() if name.startswith(typed)]


@click.command("rules")
@click.argument("name", required=False, shell_complete=_complete)
@click.option("--format", "form", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True)
def command(name: str | None, form: str) -> None:
    """List the rules of `check`, or explain one.

    \b
    Example:
      omni-config rules unknown-flag
    """
    if name is not None and name not in catalogue():
        advice = did_you_mean(closest(name, catalogue())) or "`omni-config rules` lists them"
        raise click.UsageError(f"there is no rule `{printable(name)}`; {advice}")
    if name is not None and form == "markdown":
        raise click.UsageError("--format markdown prints the page of all rules, so it takes no NAME")
    rules = list(catalogue().values()) if name is None else [catalogue()[name]]
    if form == "markdown":
        click.echo(as_markdown(), nl=False)
    elif form == "json":
        click.echo(json.dumps({"rules_version": 1, "rules": list(map(_as_data, rules))}, indent=2))
    else:
        click.echo(_overview(rules) if name is None else _explanation(rules[0]))


def _as_data(rule: Rule) -> dict[str, str | None]:
    described = {name: getattr(rule, name) for name in ("name", "severity", "summary", "details", "fix")}
    return described | {"bad": rule.bad.text, "good": rule.good.text}


def _overview(rules: list[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    sections = []
    for family, title in families().items():
        rows = [f"  {it.name:{width}}  {it.severity:7}  {it.summary}" for it in rules if it.family == family]
        sections.append("\n".join([title, *rows]))
    return "\n\n".join(sections)


def _explanation(rule: Rule) -> str:
    paragraphs = [
        f"{rule.name} ({rule.severity})",
        textwrap.fill(f"{rule.summary} {rule.details} {_FIXES[rule.fix]}", _WIDTH, break_on_hyphens=False),
        "Bad:\n" + textwrap.indent(rule.bad.text.rstrip(), "    "),
        "Good:\n" + textwrap.indent(rule.good.text.rstrip(), "    "),
    ]
    return "\n\n".join(paragraphs)
