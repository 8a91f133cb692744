"""Which steps take one deployment to another."""

from types import SimpleNamespace

import pytest

from omni_config import check
from omni_config.model.occupancy import GIB, Demand
from omni_launch.contracts.spec import LOCAL_HOST, ProcessSpec
from omni_launch.describe.layout import LayoutOptions, describe
from omni_launch.launch.site import with_demands
from omni_launch.supervise.steps import plan_steps
from tests.omni_config.memory import stubs
from tests.omni_launch.deploys import TTS

NO_ROOM = ", which does not fit beside it"


def stage(devices, share=0.9, number=0):
    names = [f"s{number}r{at}" for at in range(len(devices))] if len(devices) > 1 else [f"s{number}"]
    return [
        ProcessSpec(name, (), stages=(number,), devices=(device,), demand=Demand(number, share) if share else None)
        for name, device in zip(names, devices, strict=True)
    ]


@pytest.mark.parametrize(
    ("old", "new", "changed", "steps"),
    [
        (stage("0"), stage("0"), [], []),
        (stage("0"), stage("01"), [], ["Add s0r1"]),
        (stage("01"), stage("0"), [], ["Retire s0r1"]),
        (stage("0"), stage("1"), [], ["Start a new s0, then retire the old one"]),
        (stage("0", 0.4), stage("0", 0.55), [0], ["Start a new s0, then retire the old one"]),
        (stage("0", 0.5), stage("0", 0.5), [0], [f"Retire s0, then start a new one{NO_ROOM}!"]),
        (stage("0", 0), stage("0", 0), [0], ["Start a new s0, then retire the old one"]),
        (stage("01"), stage("01"), [0], [f"Retire s0r{at}, then start a new one{NO_ROOM}" for at in "01"]),
        # The added replica keeps the stage serving while the first is replaced.
        (stage("0"), stage("01"), [0], ["Add s0r1", f"Retire s0, then start a new s0r0{NO_ROOM}"]),
        # The surplus replica does the same, so it goes last.
        (stage("01"), stage("0"), [0], [f"Retire s0r0, then start a new s0{NO_ROOM}", "Retire s0r1"]),
        # Unless it holds the device that the other moves to.
        (stage("01"), stage("1"), [], ["Retire s0r1", "Start a new s0, then retire the old s0r0"]),
        # The other stage's share counts too.
        (
            stage("0", 0.3) + stage("0", 0.5, 1),
            stage("0", 0.3) + stage("0", 0.5, 1),
            [0],
            [f"Retire s0, then start a new one{NO_ROOM}!"],
        ),
        # An addition waits for the replacement that makes room for it.
        (
            stage("01"),
            stage("011", 0.4),
            [0],
            [*(f"Retire s0r{at}, then start a new one{NO_ROOM}" for at in "01"), "Add s0r2"],
        ),
    ],
)
def test_steps(old, new, changed, steps):
    """An exclamation mark stands for a step that interrupts service."""
    assert [str(step) + "!" * step.interrupts for step in plan_steps(old, new, changed)] == steps


def starts_new_first(flags, gib, stage_id=0, **options):
    checked = check(serve_flags=flags, **options)
    hosts = {LOCAL_HOST: SimpleNamespace(gpu_sizes=lambda: [gib * GIB] if gib else [])}
    processes = with_demands(describe(checked, LayoutOptions(split=True)), checked, hosts).processes
    (step,) = plan_steps(processes, processes, [stage_id])
    return step.new_first


@pytest.mark.parametrize(("gib", "new_first"), [(80, False), (141, True), (None, False)])
@pytest.mark.parametrize("share", [[], ["--gpu-memory-utilization", "0.1"]])
def test_a_diffusion_stage_takes_its_weights_whatever_its_share(tmp_path, share, gib, new_first):
    """It has 45 GiB of weights."""
    flags = [str(stubs.diffusers(tmp_path, "WanPipeline")), *share]
    assert starts_new_first(flags, gib, pipeline="wan2_2_ti2v") == new_first


def test_weights_that_are_unknown_leave_no_room(tmp_path):
    assert not starts_new_first([str(tmp_path), "--gpu-memory-utilization", "0.1"], 141, pipeline="wan2_2_ti2v")


@pytest.mark.parametrize(("gib", "new_first"), [(80, True), (6, False)])
def test_a_generation_stage_takes_its_weights_beside_the_share_of_its_neighbour(gib, new_first):
    assert starts_new_first([TTS], gib, stage_id=1) == new_first
