"""`omni-config pipelines`."""

import json

import click

from omni_config.cli.inputs import echo_findings
from omni_config.cli.options import pipelines_option, target_option
from omni_config.releases.pipeline_entries import PipelineEntry
from omni_config.releases.release import Registry
from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import PLATFORMS
from omni_config.text.wording import closest, did_you_mean, printable
from omni_config.text.yaml_output import to_yaml


@click.command("pipelines")
@click.argument("key", required=False)
@target_option
@click.option("--platform", type=click.Choice(PLATFORMS), default="cuda", help="`cpu` adds the entries for it.")
@pipelines_option
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def command(key: str | None, target: str | None, platform: str, pipelines: list[str], output_format: str) -> None:
    """List the registered pipelines, or print the entry of one.

    \b
    Example:
      omni-config pipelines qwen3_tts
    """
    release, note = select_release(target, pipelines)
    echo_findings([note] if note else [])
    registry = Registry(release, platform, pipelines)
    if key is not None and key not in registry:
        advice = did_you_mean(closest(key, registry.keys)) or "leave KEY out to list them"
        raise click.BadParameter(printable(f"there is no pipeline `{key}`; {advice}"), param_hint="KEY")
    entries = {name: registry[name] for name in ([key] if key else sorted(registry.keys, key=str.lower))}
    if output_format == "json":
        listed = [{"key": name, **entry.as_written()} for name, entry in entries.items()]
        click.echo(json.dumps({"target": release.version, "pipelines": listed}, indent=2))
    elif key is not None:
        click.echo(to_yaml(entries[key].as_written()), nl=False)
    else:
        _print_table(entries)


def _print_table(entries: dict[str, PipelineEntry]) -> None:
    from omni_config.render.console import print_trimmed, table

    rows = [
        (
            key,
            ", ".join(dict.fromkeys(str(stage.final_output_type) for stage in entry.stages if stage.final_output)),
            entry.default_deploy_config_name or "-",
            ", ".join(stage.model_stage for stage in entry.stages),
        )
        for key, entry in entries.items()
    ]
    print_trimmed(table(["Pipeline", "Output", "Default file", "Stages"], rows))
