import pytest

from omni_config import edit
from tests.omni_config.rules.examples import invoke, load_cases, run_example, write_files

BEFORE = """\
# Speech, für die Produktion
pipeline: voxcpm2   # two spaces
trust_remote_codes: true  # needed

stages:
- stage_id: 0
  env: {HF_TOKEN: s3cret}
  default_sampling_params:
    # keep it calm
    temperature: 0.10
    detokenize: true
    top_k: 5
"""
SAFELY = BEFORE.replace("    detokenize: true\n", "")
FIXABLE = {name: case for name, case in load_cases().items() if "deploy.yaml" in case["input"].files}


def fixed(tmp_path, text, *options):
    write_files(tmp_path, {"a.yaml": text})
    result = invoke(tmp_path, "check", "a.yaml", "--fix", *options)
    return (tmp_path / "a.yaml").read_bytes().decode(), result


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_only_the_dead_line_goes(tmp_path, saved):
    text, result = fixed(tmp_path, saved(BEFORE))
    assert text == saved(SAFELY)
    assert result.stderr == "fixed 1 finding in a.yaml\n  removed a.yaml:11: detokenize: true\n"
    assert ("fixed-by-pipeline" in result.stdout, "unread-key" in result.stdout) == (False, True)


def test_unsafe_fixes_are_asked_for(tmp_path):
    assert fixed(tmp_path, BEFORE, "--unsafe-fixes")[0] == SAFELY.replace("codes", "code")


def test_diff_writes_nothing_and_masks(tmp_path):
    text, result = fixed(tmp_path, BEFORE, "--diff", "--unsafe-fixes")
    changes = [line for line in result.stdout.splitlines() if line[0] in "+-"]
    assert (text, result.exit_code, "s3cret" in result.output) == (BEFORE, 0, False)
    assert changes == [
        "--- a.yaml",
        "+++ a.yaml",
        "-trust_remote_codes: true  # needed",
        "+trust_remote_code: true  # needed",
        "-    detokenize: true",
    ]


def test_safe_fix_is_made_beside_an_error(tmp_path):
    text, result = fixed(tmp_path, BEFORE + "  nonsense: 1\n")
    assert (text, result.exit_code) == (SAFELY + "  nonsense: 1\n", 1)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BEFORE.replace("detokenize: true", "detokenize: true  # omni-config: ignore[fixed-by-pipeline]"), []),
        ("pipeline: voxcpm2\nx: &x {detokenize: true}\nstages: [{stage_id: 0, default_sampling_params: *x}]\n", []),
        # Dead here only because of the flag.
        (
            "pipeline: qwen3_tts\nstages: [{stage_id: 0, async_chunk: false}, {stage_id: 1, async_chunk: false}]\n",
            ["--", "--no-async-chunk"],
        ),
        # Dead here, but what runs on npu.
        (
            "pipeline: voxcpm2\ndtype: half\nstages: [{stage_id: 0, dtype: half}]\n"
            "platforms: {npu: {stages: [{stage_id: 0, dtype: null}]}}\n",
            [],
        ),
    ],
)
def test_left_alone(tmp_path, text, options):
    assert fixed(tmp_path, text, *options)[0] == text


DEAD = "stages:\n- stage_id: 0\n  default_sampling_params: {detokenize: true, top_k: 5}\n"


@pytest.mark.parametrize(
    ("name", "text", "dead"),
    [
        ("voxcpm2.yaml", DEAD, "detokenize"),
        ("a.yaml", "pipeline: ${oc.env:OMNI_TEST_UNSET,voxcpm2}\n" + DEAD, "detokenize"),
        ("a.yaml", "pipeline: voxcpm2\nasync_chunk: ${oc.decode:${oc.env:OMNI_TEST_UNSET,false}}\n", "async_chunk"),
        ("a.yaml", "pipeline: voxcpm2\nmetadata: {owner: speech}\n", "metadata"),
    ],
    ids=["a guessed pipeline", "a pipeline from a variable", "a value from a variable", "a key for another tool"],
)
def test_a_fix_without_proof_is_unsafe(tmp_path, name, text, dead):
    write_files(tmp_path, {name: text})
    result = invoke(tmp_path, "check", name, "--fix")
    assert (tmp_path / name).read_text() == text
    assert "check --fix --unsafe-fixes` does" in result.stdout
    invoke(tmp_path, "check", name, "--fix", "--unsafe-fixes")
    assert dead not in (tmp_path / name).read_text()


def test_an_unrelated_variable_leaves_a_fix_safe(tmp_path):
    text = "pipeline: voxcpm2\n" + DEAD + "  env: {A: '${oc.env:OMNI_TEST_UNSET,a}'}\n"
    assert fixed(tmp_path, text)[0] == text.replace("detokenize: true, ", "")


def test_no_fix_puts_a_variables_value_in_its_place(tmp_path):
    text = "pipeline: ${oc.env:OMNI_TEST_UNSET,voxcpm}\n"
    assert fixed(tmp_path, text, "--unsafe-fixes")[0] == text


def test_an_overlay_that_cannot_be_resolved_here_holds_back_the_fix(tmp_path):
    base = "pipeline: voxcpm2\n" + DEAD
    write_files(
        tmp_path, {"base.yaml": base, "child.yaml": "base_config: base.yaml\npipeline: ${oc.env:OMNI_TEST_UNSET}\n"}
    )
    invoke(tmp_path, "check", ".", "--fix")
    assert (tmp_path / "base.yaml").read_text() == base


@pytest.mark.parametrize("overlay", ["child.yaml", ".hidden/child.yaml", "../outside.yaml"])
def test_a_connector_stays_for_an_overlay_wherever_that_is(tmp_path, overlay):
    base = "pipeline: qwen3_tts\nconnectors: {spare: {name: SharedMemoryConnector}}\n"
    folder = tmp_path / "repository"
    child = f"base_config: {folder}/base.yaml\nstages: [{{stage_id: 0, output_connectors: {{to_stage_1: spare}}}}]\n"
    write_files(folder, {"base.yaml": base, overlay: child})
    assert "check --fix` does" not in invoke(folder, "check", "base.yaml", "--fix").stdout
    assert (folder / "base.yaml").read_text() == base


NEW_KEY = "pipeline: voxcpm2\nstages:\n- stage_id: 0\n  log_level: DEBUG\n  max_num_seqs: 2\n"


@pytest.mark.parametrize("named", ["a.yaml", "."])
@pytest.mark.parametrize(
    ("pin", "text", "is_removed"),
    [
        ("vllm-omni==0.30.0", NEW_KEY, True),
        ("vllm-omni==0.32.0rc1", NEW_KEY, False),
        ("vllm-omni", NEW_KEY, False),
        ("vllm-omni==0.30.0", "pipeline: voxcpm2\n" + DEAD, True),
        ("vllm-omni==0.31.4", "pipeline: voxcpm2\n" + DEAD, False),
        ("vllm-omni==0.98.0", "pipeline: voxcpm2\n" + DEAD, False),
    ],
)
def test_a_line_goes_only_if_it_is_dead_in_the_release_that_runs(tmp_path, named, pin, text, is_removed):
    write_files(tmp_path, {"a.yaml": text, "requirements.txt": pin})
    invoke(tmp_path, "check", named, "--fix")
    assert ((tmp_path / "a.yaml").read_text() != text) == is_removed


def test_a_command_on_a_release_without_data_holds_back_the_fix(tmp_path):
    text = "pipeline: voxcpm2\n" + DEAD
    script = "docker run -v .:/d vllm/vllm-omni:v{} vllm serve openbmb/VoxCPM2 --omni --deploy-config /d/a.yaml"
    write_files(tmp_path, {"a.yaml": text, "known.sh": script.format("0.30.0"), "new.sh": script.format("0.98.0")})
    invoke(tmp_path, "check", ".", "--fix")
    assert (tmp_path / "a.yaml").read_text() == text


def test_base_is_fixed_only_when_named_and_harmless_to_the_others(tmp_path):
    base = "pipeline: voxcpm2\nasync_chunk: false\nstages: [{stage_id: 0, final_output: true}]\n"
    write_files(tmp_path, {"base.yaml": base, "child.yaml": "base_config: base.yaml\npipeline: qwen3_tts\n"})
    invoke(tmp_path, "check", "child.yaml", "--fix")
    assert (tmp_path / "base.yaml").read_text() == base
    invoke(tmp_path, "check", ".", "--fix")
    assert (tmp_path / "base.yaml").read_text() == base.replace(", final_output: true", "")


def test_failed_write_is_reported(tmp_path, monkeypatch):
    def full_disk(path, text):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(edit, "write_atomically", full_disk)
    text, result = fixed(tmp_path, BEFORE)
    assert (text, result.exit_code) == (BEFORE, 2)
    assert result.stderr == "error: cannot write a.yaml: no space left on device\n"


@pytest.mark.parametrize("name", FIXABLE)
def test_every_safe_fix_is_made_and_keeps_the_plan(tmp_path, name):
    example = FIXABLE[name]["input"]
    if "check --fix` does" not in run_example(tmp_path, example).stdout:
        assert run_example(tmp_path, example, "--fix").stderr == ""
        return
    render = ["render", "--format=json", *example.arguments[1:]]
    before = invoke(tmp_path, *render).stdout
    assert "check --fix` does" not in run_example(tmp_path, example, "--fix").stdout
    assert invoke(tmp_path, *render).stdout == before != ""
