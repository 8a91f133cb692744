from pathlib import Path

import pytest

from omni_config.locate import locate_one


@pytest.mark.parametrize(
    "line",
    [
        "base_config: ../middle.yaml",
        "base_config: '../base.yaml'  # why\r",
        "# base_config: other.yaml\nbase_config: ../base.yaml",
        "base_config:\n  ../base.yaml",
        "base_config: ${oc.env:UNSET_HERE,../base.yaml}",
        "\ufeffbase_config: ../base.yaml",
        '{"base_config": "../middle.yaml"}',
    ],
)
def test_an_inheritor_is_found_however_it_names_its_base(write, line):
    write(
        {
            "base.yaml": "pipeline: voxcpm2\n",
            "middle.yaml": "base_config: base.yaml\n",
            "prod/top.yaml": f"{line}\n".encode(),
            "other/base.yaml": "pipeline: voxcpm2\n",
            "other/top.yaml": "base_config: base.yaml\n",
        }
    )
    inheritors = locate_one(["base.yaml"]).readers_of(str(Path("base.yaml").absolute()))
    assert {it.file for it in inheritors} == {Path("middle.yaml"), Path("prod/top.yaml")}
