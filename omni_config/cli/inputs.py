"""What the commands about a single deployment share."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import click

from omni_config.analysis import Analysis, analyse
from omni_config.cli.options import reader_for, wants_color
from omni_config.locate import locate_one
from omni_config.model.findings import Finding
from omni_config.report import format_findings
from omni_config.text.masking import harmless


def analysis_or_exit(names: Sequence[str], options: Mapping[str, Any]) -> Analysis:
    """Exits with 2 if nothing was named, or a file that cannot be read."""
    located = locate_one(names, options, read=reader_for(names))
    analysis = analyse(deployment := located.resolvable())
    if deployment is not located:
        click.echo(f"Only the names in its release are known, so {deployment.inputs.target} stands in.", err=True)
    resolution, inputs = analysis.resolution, deployment.inputs
    if deployment.command is not None:
        if any(os.path.abspath(name) == analysis.deploy_file for name in names):
            click.echo(harmless(f"This is {deployment.place}, the command that serves the file."), err=True)
    elif inputs.file is None:
        if not (resolution.model or inputs.pipeline or "deploy_config" in resolution.flags.nodes or resolution.unknown):
            raise click.UsageError("give a deploy file, a script or a manifest, a model, or --pipeline")
    elif not resolution.documents and any(it.fault == "named-file" for it in resolution.ledger.findings):
        echo_findings(analysis.errors)
        raise click.exceptions.Exit(2)
    return analysis


def echo_findings(findings: Sequence[Finding]) -> None:
    if findings:
        color = wants_color(err=True)
        click.echo(format_findings(findings, color=color), err=True, color=color)
