"""Every pipeline gets a figure, and the manual counts them rightly."""

from collections import Counter

import pytest

from omni_config.checkpoint.facts import _shipped_facts
from omni_config.checkpoint.hub import Hub
from omni_config.memory import loading
from omni_config.memory.report import fit_report
from omni_config.releases.selection import select_release
from omni_config.resolve.inputs import Inputs
from omni_config.resolve.resolver import resolve
from tests.manual import ROOT
from tests.omni_config.memory import stubs

RELEASE = select_release("0.30.0")[0]


def kind_of(name):
    if loading.of_stage(name, 0):
        return "stages"
    return "components" if [stage.kind for stage in RELEASE.entry(name).stages] == ["diffusion"] else "estimate"


def test_the_manual_counts_the_pipelines_and_models():
    page, counts = (ROOT / "docs" / "fit.md").read_text(), Counter(map(kind_of, RELEASE.info["registry"]))
    claims = [
        f"has {counts.total()} pipelines",
        f"| {counts['stages']}: those of",
        f"| {counts['components']} with a single diffusion stage",
        f"the other {counts['estimate']} |",
        f"The {len(_shipped_facts())} models",
    ]
    assert [claim for claim in claims if claim not in page] == []


@pytest.mark.parametrize("name", [name for name in RELEASE.info["registry"] if kind_of(name) != "stages"])
def test_the_first_stage_of_any_readable_checkpoint_has_an_estimate(tmp_path, name):
    folder = tmp_path / (RELEASE.entry(name).stages[0].model_subdir or "")
    stubs.write_tensors(folder / "model.safetensors", stubs.matrices({"model.layers.{}.weight": 4}))
    resolution = resolve(Inputs(model=str(tmp_path), pipeline=name, target="0.30.0", hub=Hub.offline()))
    first = fit_report(resolution, [80] * 8).stages[0]
    if own_model := resolution.stages[0].values.get("model"):
        assert own_model in first.unknown
    else:
        assert (first.source, first.least_weights_gib, 0 < first.weights_gib <= 8) == ("estimate", None, True)
