"""What a name or a path gives away, and how little is said of the rest."""

import json

import pytest

import omni_config
from tests.omni_config.project.repositories import MISSPELT, MODEL, STAGES, TTS, check, listed, run


@pytest.mark.parametrize(
    ("model", "pipeline"),
    [
        ("/models/Qwen3-Omni-30B-A3B-Instruct/", "qwen3_omni_moe"),
        ("somebody/qwen3_omni_30b_a3b_instruct-AWQ-4bit", "qwen3_omni_moe"),
        ("/cache/models--Qwen--Qwen3-TTS-12Hz-0.6B-Base/snapshots/0a1b", "qwen3_tts"),
        ("$MODELS/Qwen2.5-Omni-7B", "qwen2_5_omni"),
        ("/models/MOSS-TTS-Nano-int8", "moss_tts_nano"),
        ("/models/a --served-model-name speech qwen3-omni", "qwen3_omni_moe"),
        ("$1 --served-model-name Qwen/Qwen2.5-Omni-3B", "qwen2_5_omni"),
        ("/models/Qwen-Image-fp8", "generic_diffusion"),
        ("/models/balanced --served-model-name tts-1", None),
        ("/models/qwen3", None),
        ("$QWEN3_TTS", None),
    ],
)
def test_a_guess_says_so(write, model, pipeline):
    write({"a.sh": f"vllm serve {model} --omni"})
    assert listed("pipeline") == [(pipeline,)]
    assert len(check(notes=["guessed-pipeline"])) == (pipeline is not None)


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/srv/app/conf/a.yaml", "error unknown-key conf/a.yaml:3:33"),
        ("/srv/app/other/a.yaml", "note known-at-run-time a.sh:1:49"),
    ],
)
def test_an_absolute_path_that_ends_in_a_file_of_the_repository(write, path, said):
    write({"a.sh": f"{TTS} --deploy-config {path}", "conf/a.yaml": MISSPELT})
    assert check("a.sh") == [said]


def test_only_what_looks_like_a_deployment_is_named_as_skipped(write):
    unrelated = {"mkdocs.yml": "site_name: a", "compose.yaml": "services: {a: {build: .}}", "t.yaml": "a: {{- b }}"}
    write({"a.sh": TTS, "a/values.yaml": "image: vllm/vllm-omni", **unrelated})
    assert run("check").stderr.splitlines() == [
        "skipped a/values.yaml: it is not a deploy file, and has no serve command"
    ]


def test_each_note_is_said_once(write):
    write({f"{name}.sh": f'{TTS} "$@"' for name in "abc"})
    (note,) = json.loads(run("check", "--format=json").stdout)["findings"]
    assert (note["file"], note["help"]) == ("a.sh", "the same holds at b.sh:1 and c.sh:1")


@pytest.mark.parametrize(
    ("arguments", "uri"),
    [
        (["a.sh"], "a.sh"),
        (["-"], "stdin"),
        (["qwen3_tts.yaml", "--", "--max-num-seqs", "999999"], "command-line"),
        (["qwen3_omni_moe.yaml", "--gpus=1x80"], "vllm_omni/deploy/qwen3_omni_moe.yaml"),
        (["--model", MODEL, "--", "-tp", "2"], "command-line"),
    ],
)
def test_every_sarif_location_is_physical(write, arguments, uri):
    write({"a.sh": f"{TTS} -tp 2"})
    piped = "pipeline: qwen3_tts\n" + STAGES.replace("0.2}", "0.2, tensor_parallel_size: 2}")
    results = json.loads(run("check", "--format=sarif", *arguments, input=piped).stdout)["runs"][0]["results"]
    places = [
        it["physicalLocation"] for result in results for it in (*result["locations"], *result["relatedLocations"])
    ]
    assert all(len(result["locations"]) == 1 for result in results)
    assert all(place["artifactLocation"]["uri"] and place["region"]["startLine"] >= 1 for place in places)
    assert uri in [place["artifactLocation"]["uri"] for place in places]


def test_the_python_api_takes_the_keywords_of_omni(write, tmp_path):
    write({"a.yaml": STAGES})
    result = omni_config.check(model=MODEL, max_num_seq=16)
    assert [(it.rule, it.help) for it in result.findings] == [("unknown-keyword", "did you mean `max_num_seqs`?")]
    plan = omni_config.compile_plan(model=MODEL, deploy_config=tmp_path / "a.yaml", max_num_seqs=3, stage_1_devices="1")
    assert [(it.engine_args["max_num_seqs"], it.devices) for it in plan.stages] == [(3, "0"), (3, "1")]
    assert not omni_config.check(model=MODEL, serve_flags=["--seed=1"], seed=1).ok
    with pytest.raises(omni_config.ConfigError, match="write `deploy_config`"):
        omni_config.compile_plan(model=MODEL, stage_configs_path="a.yaml")


@pytest.mark.parametrize("value", [object(), 1, "a", [1], {1: 2}, True, None], ids=lambda it: type(it).__name__)
def test_no_value_of_a_keyword_raises(write, value):
    names = (
        "deploy_config strategy_config stage_overrides stage_id omni_dp_size_local parallel_config revision tokenizer"
    )
    names += " model_class_name num_gpus default_sampling_params forced_aligner cache_config served_model_name"
    for model in (MODEL, "Qwen/Qwen-Image", "/a"):
        for name in names.split():
            assert omni_config.check(model=model, **{name: value}).release
