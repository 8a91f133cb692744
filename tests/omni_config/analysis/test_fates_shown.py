"""`check`, `explain`, `diff` and `render` tell one story about each setting."""

import dataclasses
import re

import pytest
from rich.console import Console

from omni_config.analysis import analyse
from omni_config.diff.compare import Side, differences_of_plans
from omni_config.project.deployment import Deployment
from omni_config.render.explanation import explanation
from omni_config.render.plan_text import plan_text
from omni_config.resolve.inputs import Inputs
from tests.omni_config.resolve.test_fates import resolutions
from tests.omni_config.rules.examples import TARGETS, invoke, write_files

ROLE = ["--stage-id", "0", "--omni-master-address", "127.0.0.1", "--omni-master-port", "26000"]
DIFFUSION = "pipeline: hunyuan_image3_dit\nstages:\n- stage_id: 0\n"
LLM = "pipeline: voxcpm2\nstages:\n- stage_id: 0\n"
UNREAD = {
    "cache_config": (DIFFUSION, "cache_config: {rel_l1_thresh: 0.1}", []),
    "text": (DIFFUSION, "cache_config: '{\"rel_l1_thresh\": 0.1}'", []),
    "cache key": (DIFFUSION + "  cache_backend: tea_cache\n", "cache_config: {nonsense: 1}", []),
    "offload": (DIFFUSION + "  enable_layerwise_offload: true\n", "enable_cpu_offload: true", []),
    "store": (DIFFUSION, "host_weight_runtime_root: /srv/weights", []),
    "env": (DIFFUSION, "env: {DIFFUSION_CACHE_BACKEND: tea_cache}", []),
    "headless": (LLM, "env: {A: b}", [*ROLE, "--headless"]),
    "replicas": (LLM, "num_replicas: 2", ROLE),
}


@pytest.mark.parametrize(("start", "setting", "flags"), UNREAD.values(), ids=UNREAD)
def test_what_a_stage_never_reads_is_dead_to_every_command(tmp_path, start, setting, flags):
    write_files(tmp_path, {"with.yaml": f"{start}  {setting}\n", "without.yaml": start})
    place = f"with.yaml:{len(start.splitlines()) + 1}"

    def lines(*arguments):
        return invoke(tmp_path, *arguments, "--", *flags).stdout.splitlines()

    assert any("has no effect" in line for line in lines("check", "with.yaml"))
    explained = [line for line in lines("explain", setting.partition(":")[0], "with.yaml") if place in line]
    assert [line.split()[0] for line in explained] == ["ignored"]
    assert all("ignored" in line for line in lines("render", "with.yaml") if place in line)
    sides = [
        (name, Deployment.of(Inputs(tmp_path / name, serve_flags=flags))) for name in ("without.yaml", "with.yaml")
    ]
    assert differences_of_plans(*Side.pair(*sides)) == []


def test_render_shows_each_replica_that_a_role_starts(tmp_path):
    shown = invoke(tmp_path, "render", "--pipeline", "voxcpm2", "--", *ROLE, "--omni-dp-size-local", "2").stdout
    assert re.findall(r"^  (\d) .*replica (\d)", shown, re.MULTILINE) == [("0", "0"), ("1", "1")]
    assert re.search(r"num_replicas +2 +--omni-dp-size-local", shown)


def test_a_resolution_cannot_be_changed():
    resolution = analyse(Deployment.of(Inputs(pipeline="voxcpm2"))).resolution
    with pytest.raises(dataclasses.FrozenInstanceError):
        resolution.async_chunk = True
    with pytest.raises(TypeError):
        resolution.stages[0].values["max_num_seqs"] = 1


def printed(renderable):
    console = Console(width=1000)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get().splitlines()


def lines_at(node, lines):
    return [line for line in lines if re.search(rf"  {re.escape(str(node.location))}\b", line)]


@pytest.mark.parametrize("target", TARGETS)
def test_the_commands_give_each_setting_the_same_fate(tmp_path, target):
    nothing = Side.of("other", analyse(Deployment.of(Inputs(pipeline="gepard", target=target))))
    seen = set()
    for case, resolved in resolutions(tmp_path, target, range(80)):
        analysis = analyse(Deployment.of(resolved.inputs))
        resolution = analysis.resolution
        if not resolution.resolves or not resolution.documents:
            continue
        called_dead = {
            setting
            for finding in analysis.findings
            if finding.node and re.search("(has|have) no effect|changes nothing", finding.message)
            for setting in finding.node.settings()
        }
        compared = {it.b.node for it in differences_of_plans(nothing, Side.of("case", analysis)) if it.b}
        rendered = printed(plan_text(analysis))
        for setting, fate in resolution.fates():
            # A value for one stage has one fate; one for all may have another on each.
            if setting.location.file not in case.files or setting.address[0] is None or not setting.value:
                continue
            if setting.address[1] in [(), ("stage_id",)]:
                continue
            if fate.status == "in-force":
                fate = analysis.refusal_of(setting) or fate
            context, in_force = f"{setting.key} at {setting.location} in {case}", fate.status == "in-force"
            explained = lines_at(setting, printed(explanation(analysis, (str(setting.address[1][-1]),), None)))
            assert explained, context
            assert all(line.strip().startswith(fate.status.replace("-", " ")) for line in explained), context
            marks = [re.findall("; (ignored|refused): ", line) for line in lines_at(setting, rendered)]
            assert all(mark == ([] if in_force else [fate.status]) for mark in marks), context
            assert fate.status in ("in-force", "refused") or setting not in compared, context
            assert not (in_force and setting in called_dead and not resolution.ledger.displaced_something(setting)), (
                context
            )
            seen.add((fate.status, setting in called_dead, setting in compared, bool(lines_at(setting, rendered))))
    assert seen >= {
        ("in-force", False, True, True),
        ("ignored", True, False, False),
        ("overridden", True, False, False),
    }


@pytest.mark.parametrize(
    ("key", "text", "flags", "reason"),
    [
        ("max_num_seqs", LLM, ["--max-num-seqs", "0"], "must be a whole number"),
        ("max_num_seqs", LLM + "  max_num_seqs: 0\n", [], "must be a whole number"),
        ("dtype", LLM, ["--dtype", "bogus"], "does not take"),
        ("port", LLM, ["--port", "x"], "takes a whole number"),
    ],
)
def test_explain_calls_nothing_in_force_beside_a_refused_value(tmp_path, key, text, flags, reason):
    write_files(tmp_path, {"deploy.yaml": text})
    *_, row = invoke(tmp_path, "explain", key, "deploy.yaml", "--", *flags).stdout.splitlines()
    assert (row.split()[0], reason in row) == ("refused", True)
