import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from omni_config import check
from omni_launch.cli import main
from omni_launch.contracts.spec import ProcessSpec
from omni_launch.weights import folders, root_checks
from omni_launch.weights.folders import WeightsError
from omni_launch.weights.start_policy import WeightsPolicy
from tests.omni_config.rules.examples import write_files
from tests.omni_launch.weights.plans import plan_of, prepare, role, stage

KEY = "a" * 64
FRONTEND = ProcessSpec("frontend", (), is_head=True)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "store").mkdir(mode=0o700)
    return tmp_path / "store"


def add_artifact(root, size=10):
    (root / "artifacts").mkdir(mode=0o700)
    (root / "artifacts" / KEY).mkdir()
    (root / "artifacts" / KEY / "weights.safetensors").write_bytes(bytes(size))


def serialized(*stages, **options):
    return prepare(*stages, admission="serialized", **options)[0]


def test_by_default_nothing_is_created_scanned_held_or_overridden(tmp_path, root, monkeypatch):
    add_artifact(root)
    monkeypatch.setattr(folders, "size_of", lambda path: pytest.fail("the size was scanned"))
    stages = stage(tmp_path / "new"), stage(root, "required", replicas=2)
    policy, said = prepare(*stages)
    assert [policy.try_enter(each) for each in (role(0), role(1), role(1, "twin"))] == [None] * 3
    assert (said, policy.stage_overrides(plan_of(*stages)), policy.queue_length(plan_of(*stages))) == ("", {}, 1)
    assert not (tmp_path / "new").exists()


def test_the_launcher_side_imports_no_engine():
    code = "import sys, omni_launch.cli.serve, omni_launch.cli.weights; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_store_over_the_limit_is_refused(root):
    add_artifact(root, 2 << 20)
    prepare(stage(root), max_gib=2 / 1024)
    with pytest.raises(WeightsError, match=r"holds 2\.0 MiB, over --weights-max-gib 0\.001"):
        prepare(stage(root), max_gib=0.001)


def test_required_mode_needs_an_artifact_that_is_not_denied(root):
    for missing in (root, root / "new"):
        with pytest.raises(WeightsError, match=r"stage 1 is in `required` mode.*is empty"):
            prepare(stage(), stage(missing, "required"))
    add_artifact(root)
    prepare(stage(root, "required"))
    (root / "deny").mkdir(mode=0o700)
    folders.deny_marker(root, KEY).touch()
    with pytest.raises(WeightsError, match="required"):
        prepare(stage(root, "required"))


def test_a_store_that_the_engine_never_opens_gives_only_a_warning(root, tmp_path):
    def said(model_class, *flags):
        index = {"_class_name": model_class, "_diffusers_version": "1"}
        write_files(tmp_path, {f"{model_class}/model_index.json": json.dumps(index)})
        store = ["--host-weight-runtime-mode", "preferred", "--host-weight-runtime-root", str(root)]
        lines = []
        checked = check(model=str(tmp_path / model_class), serve_flags=[*store, *flags])
        WeightsPolicy().prepare(checked, lines.append, [role(0)])
        return "\n".join(lines)

    root.chmod(0o777)
    offload = ["--enable-distributed-layerwise-offload", "--dlo-no-use-allgather"]
    with pytest.raises(WeightsError, match="writable by other users"):
        said("Flux2KleinPipeline", *offload)
    assert said("Flux2KleinPipeline").startswith("warning: host weight store")
    assert said("Flux2KleinPipeline", *offload, "--quantization", "fp8").startswith("warning: host weight store")
    assert said("StableDiffusion3Pipeline", *offload).startswith("warning: host weight store")
    assert prepare(stage(root / "file/below", "disabled"))[1] == ""


def write_policy(root, **changes):
    policy = {"schema_version": 1, "policy_version": 1, **root_checks.SERVING_CAPACITY, **changes}
    (root / folders.POLICY_FILE).write_text(json.dumps(policy))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: root.chmod(0o775), "writable by other users .permissions 0775.; run `chmod go-w"),
        (lambda root: (root / "tmp").symlink_to(root.parent), "tmp is a link"),
        (lambda root: (root / "locks").touch(), "locks is not a folder"),
        (lambda root: (root / "domain.json").write_text("{"), "domain.json is not valid JSON"),
        (lambda root: os.mkfifo(root / "domain.json"), "domain.json is not a regular file"),
        (lambda root: (root / "domain.json").write_text("{}"), "does not have the fields"),
        (lambda root: write_policy(root, max_store_bytes=5), "max_store_bytes is 5, not None"),
    ],
)
def test_a_root_that_the_engine_would_refuse_is_refused(root, spoil, cause):
    spoil(root)
    with pytest.raises(WeightsError, match=cause):
        prepare(stage(root))


def test_the_owner_and_the_filesystem_are_checked(root, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: root.stat().st_uid + 1)
    with pytest.raises(WeightsError, match=f"owned by user {root.stat().st_uid}"):
        prepare(stage(root))
    monkeypatch.setattr(root_checks, "filesystem_type", lambda path: "nfs4")
    with pytest.raises(WeightsError, match="on a nfs4 filesystem"):
        prepare(stage(root / "new"))


def test_a_root_below_a_file_is_refused(root):
    (root / "file").touch()
    with pytest.raises(WeightsError, match="file is not a folder"):
        prepare(stage(root / "file/store"))


def test_only_the_stores_of_this_launcher_s_roles_are_checked(root):
    stages = stage(), stage(root, "required")
    assert prepare(*stages, processes=[FRONTEND, role(0), role(1, host="gpu2")])[1] == ""


def test_a_flag_without_a_store_is_said_to_do_nothing():
    said = prepare(stage(execution_type="llm_ar"), validation="full", max_gib=1, registration="off")[1]
    assert said.count("has no effect") == 3


def test_registration_off_overrides_diffusion_stages_and_says_so(root):
    stages = stage(execution_type="llm_ar"), stage(root), stage(diffusion_offload_config={"pin_memory": True})
    policy, said = prepare(*stages, registration="off")
    assert policy.stage_overrides(plan_of(*stages)) == {1: {"pin_cpu_memory": False}, 2: {"pin_cpu_memory": False}}
    assert "registration is off for stage 1 (pin_cpu_memory: false" in said
    assert "no effect on stage 2" in said


def test_one_role_at_a_time_starts_against_a_store(root, tmp_path):
    stages = stage(root, replicas=2), stage(tmp_path / "other"), stage()
    policy = serialized(*stages)
    assert policy.queue_length(plan_of(*stages)) == 3
    assert policy.try_enter(role(0)) is None
    assert policy.try_enter(role(0, "twin")) == f"stage0 to finish loading from {root}"
    assert [policy.try_enter(each) for each in (role(1), role(2), FRONTEND)] == [None] * 3
    policy.leave(role(0))
    assert policy.try_enter(role(0, "twin")) is None
    assert (tmp_path / "other").stat().st_mode & 0o777 == 0o700
    assert list(root.iterdir()) == []


def test_a_second_launcher_waits_even_through_a_link(root, tmp_path):
    (tmp_path / "alias").symlink_to(root)
    first, second = serialized(stage(root)), serialized(stage(tmp_path / "alias"))
    assert first.try_enter(role(0)) is None
    assert second.try_enter(role(0)).startswith(f"the admission lock on {root}")
    first.leave(role(0))
    assert second.try_enter(role(0)) is None


def test_a_wait_ends_with_the_lock_s_name(root):
    serialized(stage(root)).try_enter(role(0))
    policy = serialized(stage(root), lock_timeout=0.05)
    with pytest.raises(WeightsError, match=f"stage0 was not admitted: timed out after 0.05 s .* lock on {root}"):
        any(policy.try_enter(role(0)) is None for _ in iter(int, 1))


def test_a_role_with_two_stores_never_holds_just_one(tmp_path):
    both = ProcessSpec("server", (), is_head=True, stages=(0, 1))
    serialized(stage(tmp_path / "b")).try_enter(role(0))
    assert serialized(stage(tmp_path / "a"), stage(tmp_path / "b")).try_enter(both) is not None
    assert serialized(stage(tmp_path / "a")).try_enter(role(0)) is None


def parse(*args):
    return CliRunner().invoke(main, ["serve", "model", *args])


def test_the_options_make_the_policy(monkeypatch):
    monkeypatch.setattr("omni_launch.launch.choices.choose", lambda _, __, policy, say: sys.exit(str(policy)))
    assert parse().output.strip() == str(WeightsPolicy())
    flags = "--weights-validation full --weights-admission serialized --weights-max-gib 1.5 --weights-registration off"
    expected = WeightsPolicy("full", "serialized", 1.5, "off", 7.0)
    assert parse(*flags.split(), "--weights-lock-timeout=7").output.strip() == str(expected)


@pytest.mark.parametrize("amount", ["-1", "nan", "inf", "big"])
def test_a_bad_amount_is_a_usage_error(amount):
    assert parse("--weights-max-gib", amount).exit_code == 2
