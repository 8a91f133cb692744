"""`--help` with the commands by task and the options by subject."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import click

_MOST_IN_ONE_LIST = 8
# An option has one subject in every command that takes it.
_SUBJECTS = {
    "The deployment": "--model --plan --pipeline --pipelines --platform --target --gpus --place --layout --deployment",
    "Fixes": "--fix --unsafe-fixes --diff",
    "Measured figures": "--log --probe --python --trust-remote-code --probe-seconds --probe-gib",
    "The server": "--url --api-key",
    "The load": "--concurrency --waves --duration --endpoint --stream --requests --extra --timeout",
    "Limits of the search": "--budget --max-first-output --max-gap --allow-downtime --despite-traffic",
    "Starting": "--name --warm --no-preflight --smoke --forget-applied --secrets-from-env --dry-run",
    "Restarting and stopping": "--restart --max-restarts --probe-interval --probe-timeout --drain --grace --recreate",
    "Monitoring": "--status-port --status-host --echo-logs --pod-monitor",
    "Several machines": "--on-host --own-address --backend --ray-cluster --ray-wait",
    "The weight store": (
        "--weights-validation --weights-admission --weights-max-gib --weights-registration --weights-lock-timeout"
    ),
    "The cluster": "--image --image-pull-secret --namespace --secret",
    "Nodes and resources": (
        "--share-frontend --gpu-resource --node-selector --toleration --cpu-request --memory-request "
        "--disruption-budget"
    ),
    "The model cache": "--model-cache --model-cache-access --model-cache-size",
}


class OptionsBySubject(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [it for it in self.get_params(ctx) if isinstance(it, click.Option)]
        records = {it.opts[0]: record for it in options if (record := it.get_help_record(ctx))}
        if len(records) <= _MOST_IN_ONE_LIST:
            super().format_options(ctx, formatter)
            return
        sections = {
            subject: [records.pop(flag) for flag in flags.split() if flag in records]
            for subject, flags in _SUBJECTS.items()
        }
        for title, rows in {**sections, "Other options": list(records.values())}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class CommandsByTask(click.Group):
    tasks: ClassVar[Mapping[str, Sequence[str]]] = {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in self.tasks.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, names in self.tasks.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(task):
                formatter.write_dl([(name, it.get_short_help_str(limit=200)) for name, it in commands.items()])
