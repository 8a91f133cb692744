"""What `serve --dry-run` shows, which is what runs."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from omni_config import check, compile_plan
from omni_launch.cli import main
from omni_launch.describe.layout import LayoutOptions, describe
from tests.omni_config.memory.stubs import token_weights
from tests.omni_launch.deploys import tts_file

TTS = "Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice"
OMNI = "Qwen/Qwen3-Omni-30B-A3B-Instruct"
IMAGE = "Qwen/Qwen-Image"
MASTER = ["--omni-master-address", "10.0.0.1", "--omni-master-port", "2600"]


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("OMNI_LAUNCH_HOME", str(tmp_path / "home"))
    for name in ("CUDA_VISIBLE_DEVICES", "VLLM_LOGGING_LEVEL", "VLLM_PLUGINS", "VLLM_API_KEY", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)


def serve(*arguments):
    return CliRunner().invoke(main, ["serve", *map(str, arguments), "--dry-run"], catch_exceptions=False)


def dry_run(*arguments):
    result = serve(*arguments, "--format", "json")
    assert result.exit_code == 0, result.stderr
    return {process.pop("name"): process for process in json.loads(result.stdout)["processes"]}


def value(process, flag):
    argv = process["argv"]
    return argv[argv.index(flag) + 1] if flag in argv else None


def overrides(**stages):
    return ["--stage-overrides", json.dumps({name.removeprefix("s"): each for name, each in stages.items()})]


def described(*flags, target="0.30.0", **options):
    return describe(check(serve_flags=flags, target=target), LayoutOptions(**options))


def test_single_layout_passes_the_command_line_through(tmp_path):
    deploy = tmp_path / "my deploy.yaml"
    deploy.write_text("pipeline: qwen3_tts\n")
    typed = ["--deploy-config", str(deploy), "-tp", "1", "--max_num_seqs=4", "--served-model-name", "a", "b"]
    expected = ["vllm", "serve", TTS, "--omni", *typed]

    assert dry_run(TTS, "--omni", *typed, "--grace", "3") == {
        "server": {"host": "localhost", "argv": expected, "env": {}}
    }
    assert shlex.split(serve("--model", TTS, *typed).stdout.splitlines()[1]) == expected
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("flags", [[], ["--omni"]])
def test_a_sound_command_gives_no_finding(flags):
    assert serve(TTS, *flags, "--platform", "cuda").stderr == ""


def test_each_replica_resolves_to_its_own_devices_and_the_frontend_waits_for_all():
    typed = overrides(s1={"num_replicas": 2, "devices": "2,3", "max_num_seqs": 3, "env": {"NOTE": "x"}})
    processes = dry_run(TTS, "--layout", "split", *typed, "--target", "0.30.0")

    assert list(processes) == ["frontend", "stage-0", "stage-1-r0", "stage-1-r1"]
    assert [process["env"].get("NOTE") for process in processes.values()] == [None, None, "x", "x"]
    assert {value(process, "--omni-master-address") for process in processes.values()} == {"127.0.0.1"}
    assert len({value(process, "--omni-master-port") for process in processes.values()}) == 1
    resolved = {}
    for name, process in processes.items():
        flags = [token if token != "-1" else "none" for token in process["argv"][2:]]
        stage = compile_plan(serve_flags=flags, target="0.30.0").stages[1]
        resolved[name] = (stage.replica_devices, stage.engine_args["max_num_seqs"])
    assert [resolved[name] for name in ("frontend", "stage-1-r0", "stage-1-r1")] == [
        (["2", "3"], 3),
        (["2"], 3),
        (["3"], 3),
    ]


@pytest.mark.parametrize(("target", "spelling"), [("0.30.0", "-1"), ("0.32.0rc1", "none")])
def test_frontend_gets_the_stage_id_that_its_release_knows(target, spelling):
    (frontend,) = dry_run(OMNI, "--stage-id", "None", *MASTER, "--target", target).values()
    # The talker and code2wav share a GPU, and so load in turn whoever launches them.
    waits = ["--stage-init-timeout", "600", "--init-timeout", "1200"]
    assert frontend["argv"] == ["vllm", "serve", OMNI, "--omni", "--stage-id", spelling, *MASTER, *waits]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stage-id", "-1", *MASTER], "0 (thinker), 1 (talker) and 2 (code2wav)"),
        (["--stage-id", "999", *MASTER], "0 (thinker), 1 (talker) and 2 (code2wav)"),
        (["--stage-id", "1.5", *MASTER], "0 (thinker), 1 (talker) and 2 (code2wav)"),
        (["--stage-id", "²", *MASTER], "0 (thinker), 1 (talker) and 2 (code2wav)"),
        (["--stage-id", "none", "--headless", *MASTER], "--headless"),
        (["--stage-id", "1"], "--omni-master-address"),
        (["--stage-id", "1", *MASTER, "--layout", "split"], "use only one of them"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_bad_command_line_prints_no_process(flags, message):
    result = serve(OMNI, *flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize("flags", [["--grace", "-1"], ["--drain", "nan"], ["--grace", "inf"], ["--layout", "x"]])
def test_bad_option_is_a_usage_error(flags):
    assert serve(OMNI, *flags).exit_code == 2


def test_one_stage_alone():
    headless = described(OMNI, "--stage-id", "1", "--headless", *MASTER, *overrides(s1={"env": {"NOTE": "x"}}))
    (spec,) = headless.processes
    assert (spec.name, spec.env, headless.endpoint, headless.master) == (
        "stage-1",
        {"NOTE": "x"},
        None,
        ("10.0.0.1", 2600),
    )
    assert headless.needs["localhost"].ports == ()

    head = described(OMNI, "--stage-id", "0", *MASTER, "--port", "81")
    assert (head.processes[0].is_head, list(head.external_stages)) == (True, [1, 2])
    assert [port.number for port in head.needs["localhost"].ports] == [81, 2600]


def test_time_outs_grow_with_the_queue_unless_typed():
    def time_outs(*flags):
        frontend = dry_run(TTS, "--layout", "split", *flags)["frontend"]
        return value(frontend, "--stage-init-timeout"), value(frontend, "--init-timeout")

    assert time_outs(*overrides(s0={"devices": "0"}, s1={"devices": "0"})) == ("600", "1200")
    assert time_outs(*overrides(s0={"devices": "0"}, s1={"devices": "0"}), "--init-timeout", "7") == ("600", "7")
    assert time_outs(*overrides(s0={"devices": "0"}, s1={"devices": "0"}), "--init-timeout", "3600") == ("3600", "3600")
    assert time_outs(*overrides(s0={"devices": "0"}, s1={"devices": "1"})) == (None, None)


def test_callers_visible_devices_are_respected(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    processes = dry_run(TTS, "--layout", "split", *overrides(s1={"devices": "1"}))
    assert {process["env"]["CUDA_VISIBLE_DEVICES"] for process in processes.values()} == {"4,5"}

    result = serve(TTS, "--layout", "split", *overrides(s1={"devices": "2"}))
    assert result.exit_code == 1
    assert "Stage 1 uses device 2, counting from 0, but CUDA_VISIBLE_DEVICES lists 2" in result.stderr


def test_physical_id_inside_the_mask_is_that_device():
    flags = [TTS, "--stage-id", "1", "--headless", *MASTER, *overrides(s1={"devices": "5"})]
    assert list(described(*flags, environ={"CUDA_VISIBLE_DEVICES": "4,5"}).needs["localhost"].demands) == ["1"]


@pytest.mark.parametrize(
    ("model", "target", "recovery"),
    [(TTS, "0.30.0", "replica"), (IMAGE, "0.30.0", "deployment"), (IMAGE, "0.32.0rc1", "replica-if-detached")],
)
def test_recovery_follows_the_release_and_the_kind_of_stage(model, target, recovery):
    assert described(model, target=target, split=True).processes[1].recovery == recovery


@pytest.mark.parametrize(
    ("flags", "url"),
    [
        ([], "http://127.0.0.1:8000"),
        (["--host", "::", "--port", "9"], "http://[::1]:9"),
        (["--host", "10.1.1.1", "--ssl-certfile", "c", "--ssl-keyfile", "k"], "https://10.1.1.1:8000"),
        (["--uds", "/run/omni.sock"], "unix:/run/omni.sock"),
    ],
)
def test_url(flags, url):
    assert described(TTS, *flags).endpoint.url == url


def test_environment_keeps_the_plugin_and_the_frontends_log_working(monkeypatch):
    monkeypatch.setenv("VLLM_PLUGINS", "mine")
    monkeypatch.setenv("VLLM_LOGGING_LEVEL", "ERROR")
    processes = dry_run(IMAGE, "--platform", "cpu", "--layout", "split")
    assert processes["stage-0"]["env"]["VLLM_PLUGINS"] == "mine,omni_live,omni_cpu"
    assert [process["env"].get("VLLM_LOGGING_LEVEL") for process in processes.values()] == ["INFO", None]


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_credentials_are_masked(output_format):
    secrets = ["--api-key", "first-secret", "second-secret", *overrides(s0={"env": {"HF_TOKEN": "third-secret"}})]
    result = serve(TTS, *secrets, "--layout", "split", "--format", output_format)
    assert result.exit_code == 0
    assert "***" in result.stdout
    assert "-secret" not in result.output


@pytest.mark.parametrize("platform", ["cuda", "CUDA"])
def test_platform_is_checked_however_it_is_spelt(tmp_path, platform):
    deploy = tts_file(tmp_path, platforms={"cuda": {"stages": [{"stage_id": 0, "devices": "0,1"}]}})
    result = serve(TTS, "--deploy-config", deploy, "--platform", platform)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "device-count" in result.stderr


def test_pipeline_option_reaches_the_engine_through_a_deploy_file(tmp_path):
    token_weights(tmp_path, "qwen3_tts")
    (server,) = dry_run(tmp_path, "--pipeline", "qwen3_tts").values()
    assert value(server, "--deploy-config") == "$TMPDIR/deploy.yaml"
    assert "--pipeline" not in server["argv"]


def test_plan_runs_as_its_inputs_would(tmp_path):
    flags = [TTS, "--port", "8123", "--api-key", "the-secret", *overrides(s0={"max_num_seqs": 3})]
    plan = compile_plan(serve_flags=flags, target="0.32.0rc1")
    (tmp_path / "plan.json").write_text(plan.to_json())

    refused = serve("--plan", tmp_path / "plan.json")
    assert refused.exit_code == 1
    assert "--api-key" in refused.stderr
    (server,) = dry_run("--plan", tmp_path / "plan.json", "--api-key", "the-secret").values()
    assert (value(server, "--port"), value(server, "--api-key")) == ("8123", "***")

    (spec,) = described(*flags, target=plan.target, self_contained=True).processes
    (tmp_path / "deploy.yaml").write_text(spec.files["deploy.yaml"])
    argv = [token.replace("$TMPDIR", str(tmp_path)) for token in spec.argv[2:]]
    assert compile_plan(serve_flags=argv, target=plan.target).stages == plan.stages
    assert yaml.safe_load(spec.files["deploy.yaml"])["pipeline"] == "qwen3_tts"


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--platform", "cpu"], "The plan fixes"), (["--stage-id", "7", *MASTER], "and 1 (code2wav)")],
)
def test_flags_beside_a_plan_are_checked(tmp_path, flags, message):
    (tmp_path / "plan.json").write_text(compile_plan(model=TTS).to_json())
    result = serve("--plan", tmp_path / "plan.json", *flags)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize("content", [None, "", "{}", '{"plan_version": 2}'])
def test_bad_plan_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "plan.json").write_text(content)
    result = serve("--plan", tmp_path / "plan.json")
    assert result.exit_code == 1
    assert "plan.json" in result.stderr


def test_release_that_the_user_synced_can_be_served(tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "pipelines" / "0.32.0rc1", tmp_path / "0.40.0")
    processes = dry_run(TTS, "--layout", "split", "--pipelines", tmp_path, "--target", "0.40.0")
    assert value(processes["frontend"], "--stage-id") == "none"


@pytest.mark.parametrize("arguments", [["--port", "1"], ["--pipeline", "qwen3_tts", "--port", "1"]])
def test_missing_model(arguments):
    result = serve(*arguments)
    assert (result.exit_code, "no model" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [
        ([TTS, "--api-server-count", "2"], "`--api-server-count`"),
        ([TTS, "--deploy-config", "qwen3_tts_high_concurrency_mrv2_single_gpu.yaml"], "`cuda_mps`"),
        (["openbmb/MiniCPM-o-4_5", "--deploy-config", "sessions.yaml"], "`replica_policy: least_sessions`"),
    ],
)
def test_what_the_engine_refuses_with_remote_stages(arguments, setting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sessions.yaml").write_text(
        "session_mode: duplex\nduplex_session: {replica_policy: least_sessions, max_sessions_per_replica: 1}\n"
    )
    assert serve(*arguments, "--target", "0.32.0rc1").exit_code == 0
    result = serve(*arguments, "--target", "0.32.0rc1", "--layout", "split")
    assert (result.exit_code, f"error[needs-one-process]: {setting}" in result.stderr) == (1, True)
