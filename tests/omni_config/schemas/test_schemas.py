import json

import jsonschema
import pytest
import yaml

from omni_config import check, compile_plan
from omni_config.model.reasons import Reason
from omni_config.releases.release import data_folder
from omni_config.releases.selection import select_release
from omni_config.rules import run_rules
from omni_config.schemas import shipped_schemas
from omni_config.text.meanings import meanings
from tests.omni_config.resolve.test_fates import resolutions
from tests.omni_config.rules.examples import TARGETS, invoke


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((data_folder("schemas") / name).read_text()))


def test_schemas_are_up_to_date():
    on_disk = {path.name: path.read_text() for path in data_folder("schemas").glob("*.json")}
    assert on_disk == shipped_schemas(), "run: python -m omni_config.schemas"


@pytest.mark.parametrize("target", TARGETS)
def test_deploy_schema_accepts_the_bundled_files(target):
    schema = validator(f"deploy-{target}.json")
    schema.check_schema(schema.schema)
    files = select_release(target)[0].bundled
    assert {name: error.message for name, data in files.items() for error in schema.iter_errors(data)} == {}


ACCEPTED = [
    "stages: [{stage_id: 0, max_num_seqs: '${oc.env:N,2}', engine_args: {dtype: null}}]",
    "session_mode: ${oc.env:M,turn}",
    "stages: [{stage_id: 0, max_num_seqs: '4', gpu_memory_utilization: '0.5', enforce_eager: 'no'}]",
    "stages: [{stage_id: 0, enforce_eager: 1, max_num_seqs: 4.0, num_replicas: 1.5, moe_backend: TRITON}]",
    "stages: [{stage_id: '${oc.decode:\"0\"}', env: {A: 1, B: true}, runtime: {process: true}}]",
    "shared: {top_k: 1}\nstages: [{stage_id: 0, default_sampling_params: '${shared}'}]",
    "stages: [{stage_id: '0'}, {stage_id: 0, output_connectors: {next: undefined}}]",
    "platforms: []\nduplex_session: ''\nstages: [{stage_id: 0, default_sampling_params: [], engine_extras: false}]",
    "duplex_session: {max_pending_turns_per_session: 4.5}",
    "defaults: {holds: anchors}",
    "platforms: {gpu: {anything: 1}, cuda: {dtype: half}}",
    "connectors: {spare: {name: Unused, note: x}}",
]
REFUSED = [
    "stages: [{stage_id: 0, max_num_seq: 1}]",
    "stages: [{stage_id: 0, max_num_seqs: many}]",
    "stages: [{stage_id: 0, enforce_eager: perhaps}]",
    "stages: [{stage_id: 0, devices: [0, 1]}]",
    "stages: [{stage_id: 0, gpu_memory_utilization: 80}]",
    "stages: [{stage_id: 0, default_sampling_params: {max_new_tokens: 1}}]",
    "stages: [{max_num_seqs: 1}]",
    "pipeline: qwen3-tts",
    "stage_args: []",
    "platforms: [cuda]",
    "stages: many",
    "duplex_session: {max_pending_turns_per_session: many}",
]


@pytest.mark.parametrize("text", [*ACCEPTED, *REFUSED])
def test_deploy_schema_judges_as_check_does(text):
    result = check("deploy.yaml", pipeline="voxcpm2", target="0.30.0", texts={"deploy.yaml": text})
    assert (result.ok, validator("deploy-0.30.0.json").is_valid(yaml.safe_load(text))) == (text in ACCEPTED,) * 2


@pytest.mark.parametrize("target", TARGETS)
def test_in_a_file_that_passes_the_schema_faults_only_what_the_engine_never_sees(tmp_path, target):
    schema, passed = validator(f"deploy-{target}.json"), 0
    for case, run in resolutions(tmp_path, target, range(120)):
        if not run.documents or any(finding.severity == "error" for finding in run_rules(run)):
            continue
        passed += 1
        for document in (document for document in run.documents if document.file in case.files):
            data = document.root.plain()
            remove_unseen(run, document.root, data)
            assert [error.message for error in schema.iter_errors(data)] == [], str(case)
    assert passed > 10


def remove_unseen(run, node, data):
    """A schema cannot know that a value loses, or that its stage or platform is not there."""
    unseen = (Reason.UNKNOWN_STAGE, Reason.UNLISTED_STAGE, Reason.OTHER_PLATFORM, Reason.GENERIC_DIFFUSION)
    for key, child in node.value.items() if node.is_mapping else enumerate(node.children()):
        fates = [run.ledger.fate(setting) for setting in child.settings()]
        lost = all(it.status == "overridden" or it.reason in (*unseen, Reason.BESIDE_ENGINE_ARGS) for it in fates if it)
        if lost and all(fates) and node.is_mapping and key != "stage_id":
            del data[key]
        else:
            remove_unseen(run, child, data[key])


def test_each_meaning_is_that_of_a_key_or_flag():
    known = {"base_config", "extra"}
    for release in (select_release(target)[0] for target in TARGETS):
        known |= {*release.keys, *release.flags, *release.names("top_level"), *release.names("stage_reserved")}
        known |= {key for section in release.table("sections").values() for key in section}
    assert meanings().keys() - known == set()


def test_plan_and_pipeline_schemas_accept_the_real_thing():
    validator("plan.json").validate(json.loads(compile_plan(pipeline="glm_image").to_json()))
    schema = validator("pipeline.json")
    entries = [*data_folder("pipelines").glob("*/registry/*.yaml"), *data_folder("pipelines").glob("cpu/*.yaml")]
    assert len(entries) > 140
    assert [path for path in entries if not schema.is_valid(yaml.load(path.read_text(), yaml.CSafeLoader))] == []


def test_command_prints_them(tmp_path):
    schemas = shipped_schemas()
    assert invoke(tmp_path, "schema", "--target=0.32.0rc1").stdout == schemas["deploy-0.32.0rc1.json"]
    assert invoke(tmp_path, "schema", "plan").stdout == schemas["plan.json"]
