"""The readers keep up with the launcher's options and with what it exports."""

import click
import pytest
from click.testing import CliRunner

from omni_config.analysis import analyse
from omni_config.locate import locate
from omni_config.model import launcher_options
from omni_launch.cli import main as launcher
from tests.omni_config.project.repositories import check


@pytest.mark.parametrize(
    "options", [[], ["--layout=single"], ["--share-frontend"], ['--additional-config={"password": "a"}']]
)
def test_exported_manifests_pass(write, options):
    arguments = ["export", "kubernetes", "Qwen/Qwen3-Omni-30B-A3B-Instruct", "--image=a/b:1", *options]
    write({"a.yaml": CliRunner().invoke(launcher, arguments, catch_exceptions=False).stdout})
    assert check("--strict", notes=()) == []
    assert {analyse(it).resolution.pipeline.model_type for it in locate().deployments} == {"qwen3_omni_moe"}


def test_the_launchers_options_are_all_known():
    options = [it for it in launcher.get_command(None, "serve").params if it.param_type_name == "option"]
    names = [(name, it.is_flag) for it in options for name in (*it.opts, *it.secondary_opts)]
    assert {name for name, is_switch in names if is_switch} == launcher_options.SWITCHES
    assert {name for name, is_switch in names if not is_switch} == launcher_options.WITH_A_VALUE


def test_the_rule_takes_the_values_that_the_launcher_takes():
    for option in launcher.get_command(None, "serve").params:
        name = option.opts[0]
        assert tuple(getattr(option.type, "choices", ())) == launcher_options.CHOICES.get(name, ())
        assert hasattr(option.type, "min") == (name in launcher_options.NUMBERS)
        for text in (
            ("-1", "0", "0.5", "1", "65536", "1000001", "nan", "inf", "x") if hasattr(option.type, "min") else ()
        ):
            try:
                is_taken = option.type.convert(text, option, None) is not None
            except click.BadParameter:
                is_taken = False
            assert launcher_options.NUMBERS[name].admits(text) == is_taken, (name, text)
