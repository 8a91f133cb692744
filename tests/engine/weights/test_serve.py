import json

from click.testing import CliRunner

from omni_launch.cli import main
from omni_launch.weights.admission import Admission
from tests.engine.config.oracle import engine_config
from tests.engine.deployment import deployment, wait_for
from tests.engine.models import tiny
from tests.engine.weights.artifacts import Weights

OFFLOAD = ["--enable-distributed-layerwise-offload", "--dlo-no-use-allgather"]
BAGEL = """
pipeline: bagel
async_chunk: false
stages:
  - {stage_id: 0, devices: "0"}
  - {stage_id: 1, devices: "1", pin_cpu_memory: true}
"""


def store_flags(root):
    return ["--host-weight-runtime-mode", "preferred", "--host-weight-runtime-root", str(root)]


def test_the_flags_reach_the_resolver_s_stage_config(tmp_path):
    def dry_run(*flags):
        command = ["serve", str(tiny("image")), "--dry-run", "--format", "json", *flags]
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)["processes"]

    store = [*store_flags(tmp_path / "store"), *OFFLOAD, "--dlo-host-registration-limit-gib", "2"]
    settings = {
        "host_weight_runtime_mode": "preferred",
        "host_weight_runtime_root": str(tmp_path / "store"),
        "dlo_host_registration_limit_gib": 2.0,
    }
    on, off = {**settings, "pin_cpu_memory": True}, {**settings, "pin_cpu_memory": False}
    (tmp_path / "bagel.yaml").write_text(BAGEL)
    registered = ["--deploy-config", str(tmp_path / "bagel.yaml")]
    users = ["--stage-overrides", '{"0": {"pin_cpu_memory": true, "dlo_host_registration_limit_gib": 3}}']
    cases = [
        (store, [on]),
        ([*store, "--weights-registration", "off"], [off]),
        ([*store, *users, "--weights-registration", "off"], [{**off, "dlo_host_registration_limit_gib": 3.0}]),
        ([*store, *registered], [{}, on]),
        ([*store, *registered, "--weights-registration", "off", "--layout", "split"], [{}, off]),
    ]
    for flags, expected in cases:
        for process in dry_run(*flags):
            _, _, model, *role_flags = process["argv"]
            stages = [stage["engine_args"] for stage in engine_config(model, role_flags)["stages"]]
            assert [{name: stage[name] for name in on if name in stage} for stage in stages] == expected


def test_a_deployment_starts_under_the_whole_policy_and_passes_smoke(store):
    corrupt = Weights("corrupt").build(store)
    corrupt.flip_a_bit(store)
    other = Admission(timeout=600)
    assert other.try_enter("other", [store.root]) is None
    policy = "--weights-validation full --weights-admission serialized --weights-max-gib 1 --weights-registration off"
    with deployment(tiny("image"), *store_flags(store.root), *policy.split(), wait=False) as served:
        waiting = f"the admission lock on {store.root}"
        wait_for(lambda: waiting in served.output() or served.process.poll() is not None, "the wait", 120)
        assert f"artifact {corrupt.key} is corrupt" in served.output()
        assert (store.deny_dir / f"{corrupt.key}.json").exists()
        assert "registration is off for stage 0" in served.output()
        assert [role["pid"] for role in served.status()["roles"]] == [None]

        other.leave("other")
        wait_for(lambda: served.status()["roles"][0]["pid"], "the stage to start")
        assert other.try_enter("other", [store.root]).startswith(waiting)
        served.wait_state("ready")
        assert other.try_enter("other", [store.root]) is None
        other.leave("other")

        for target in ([served.name], ["--url", served.url]):
            smoke = served.cli("smoke", *target, "--concurrency", 2, "--waves", 2, "--format", "json")
            assert smoke.returncode == 0, smoke.stdout + smoke.stderr
            assert [json.loads(smoke.stdout)[field] for field in ("endpoint", "succeeded")] == ["image", 4]
