"""What `--help` shows."""

import re
import shlex

import click
import pytest
from click.testing import CliRunner

import omni_config.cli
import omni_launch.cli

PROGRAMS = {"omni-config": omni_config.cli.main, "omni-launch": omni_launch.cli.main}
COMMANDS = [(program, name) for program, main in PROGRAMS.items() for name in main.list_commands(click.Context(main))]


def shown(program, *arguments):
    result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(("program", "name"), COMMANDS)
def test_each_command_is_listed_whole_and_has_an_example_with_its_own_options(program, name):
    (line,) = re.findall(rf"(?m)^  {name} .*", shown(program, "--help"))
    assert not line.endswith("...")
    example = re.search(rf"(?s)Examples?:.*?{program} {name}\b([^\n]*)", shown(program, name, "-h"))
    words = shlex.split(example[1])
    command = PROGRAMS[program].get_command(None, name)
    if isinstance(command, click.Group):
        command = command.commands[words[0]]
    known = {flag for option in command.params for flag in option.opts} | {"--port", "--max-num-seqs"}
    assert {word for word in words if re.match("--?[a-z]", word)} <= known


@pytest.mark.parametrize("command", [["serve"], ["export", "kubernetes"], ["smoke"], ["tune"]])
def test_a_long_list_of_options_is_grouped(command):
    others = shown("omni-launch", *command, "--help").partition("Other options:")[2]
    assert 1 <= len(re.findall(r"(?m)^  -", others)) <= 2


def test_the_engines_flags_are_shown_without_the_engine():
    everything = shown("omni-launch", "serve", "--help=all")
    assert [word for word in ("--status-port", "--stage-overrides", "bfloat16") if word not in everything] == []
    some = shown("omni-launch", "serve", "--target", "0.28.0", "--help=max_num")
    assert ("0.28.0" in some, "--max-num-seqs INT" in some, "--dtype" in some) == (True, True, False)
