"""Random deployments, each written in a random layout. The compiler's plans are the judge."""

import copy
import os
import tempfile
from pathlib import Path

import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from omni_config import compile_plan
from omni_config.diff.compare import Side, differences_of_plans
from omni_config.merge.merger import merge
from omni_config.project.deployment import Deployment
from omni_config.resolve.inputs import Inputs

TARGET = "0.30.0"
PLATFORMS = ("cuda", "rocm")
EXAMPLES = int(os.environ.get("OMNI_CONFIG_EXAMPLES", "25"))
# Shrinking a failure takes minutes, at a merge for each step.
examples = settings(
    phases=[Phase.generate], max_examples=EXAMPLES, deadline=None, derandomize=EXAMPLES == 25, database=None
)

SHARED = {
    ("devices",): ["0", "1", "2"],
    ("max_num_seqs",): [1, 8, 32],
    ("gpu_memory_utilization",): [0.2, 0.4],
    ("dtype",): ["float16", "bfloat16"],
    ("env", "A"): ["a", "1e3"],
    ("env", "B"): ["b", "on"],
    ("hf_overrides", "rope", "theta"): [1, 2],
    ("default_sampling_params", "temperature"): [0.0, 0.9],
    ("default_sampling_params", "stop_token_ids"): [[0], [1, 2]],
}
ON_ROCM = {("enforce_eager",): [True, False], ("seed",): [1, 2]}
# Where a setting is written, its stage and its path.
VALUES = {
    (section, stage_id, path): values
    for section, table in ((None, SHARED), ("rocm", ON_ROCM))
    for stage_id in (0, 1)
    for path, values in table.items()
} | {("connector", None, ("codec_chunk_frames",)): [25, 50]}

changes = st.fixed_dictionaries({}, optional={key: st.sampled_from([*values, None]) for key, values in VALUES.items()})
layouts = st.fixed_dictionaries(
    {
        "spelling": st.sampled_from(["flat", "engine_args", "engine_extras"]),
        "connector": st.sampled_from(["shm", "pipe"]),
        "flow": st.sampled_from([False, None, True]),
        "reversed": st.booleans(),
        "dtype_on_top": st.booleans(),
        "dead_settings": st.booleans(),
    }
)
PLAIN = {"spelling": "flat", "connector": "shm", "flow": False, "reversed": False}


def put(mapping, path, value):
    for key in path[:-1]:
        mapping = mapping.setdefault(key, {})
    mapping[path[-1]] = value


def written(deployment, layout):
    name = layout["connector"]
    stages = [
        {"stage_id": 0, "output_connectors": {"to_stage_1": name}},
        {"stage_id": 1, "input_connectors": {"from_stage_0": name}},
    ]
    overlays = [{"stage_id": 0}, {"stage_id": 1}]
    file = {"pipeline": "qwen3_tts", "connectors": {name: {"name": "SharedMemoryConnector"}}}
    deployment = {key: copy.copy(value) for key, value in deployment.items() if value is not None}
    dtypes = [(None, stage_id, ("dtype",)) for stage_id in (0, 1)]
    if layout.get("dtype_on_top") and all(key in deployment for key in dtypes):
        file["dtype"] = deployment.pop(dtypes[0])
    for (section, stage_id, path), value in deployment.items():
        if section == "connector":
            put(file["connectors"][name], ("extra", *path), value)
        elif section:
            put(overlays[stage_id], path, value)
        elif layout["spelling"] == "flat" or path[0] == "default_sampling_params":
            put(stages[stage_id], path, value)
        else:
            put(stages[stage_id], ("runtime" if path[0] in ("devices", "env") else layout["spelling"], *path), value)
    if layout.get("dead_settings"):
        put(stages[0], ("default_sampling_params", "detokenize"), True)
        stages.append({"stage_id": 7, "max_num_seqs": 3})
        file["max_num_seqs"] = 5
    file["stages"] = stages[::-1] if layout["reversed"] else stages
    if overlays := [overlay for overlay in overlays if len(overlay) > 1]:
        file["platforms"] = {"rocm": {"stages": overlays}}
    text = yaml.safe_dump(file, default_flow_style=layout["flow"], sort_keys=False)
    return "# Keep me.\n" + text.replace("1e3", '"1e3"')


class Folder(tempfile.TemporaryDirectory):
    def __enter__(self):
        return self

    def add(self, name, text):
        path = Path(self.name, f"{name}.yaml")
        path.write_text(text)
        return str(path)

    def meaning(self, text):
        """The plans, less the name of the connector."""
        file = self.add("planned", text)
        plans = [compile_plan(file, target=TARGET, platform=platform) for platform in PLATFORMS]
        names = {"input_connectors", "output_connectors"}
        return [([s.model_dump(exclude=names) for s in plan.stages], list(plan.connectors.values())) for plan in plans]

    def merge(self, *texts):
        result = merge(
            [self.add(f"side{index}", text) for index, text in enumerate(texts)], Deployment.of(Inputs(target=TARGET))
        )
        assert not result.conflicts
        assert result.text.startswith("# Keep me.\n")
        return result.text

    def differences(self, one, other, platform):
        files = self.add("a", one), self.add("b", other)
        return differences_of_plans(
            *Side.pair(*((it, Deployment.of(Inputs(it, target=TARGET, platform=platform))) for it in files))
        )


@examples
@given(changes, layouts, layouts, st.sampled_from(PLATFORMS))
def test_a_deployment_does_not_differ_from_itself_in_any_layout(deployment, one, other, platform):
    with Folder() as folder:
        text = written(deployment, one)
        assert folder.differences(text, text, platform) == []
        assert folder.differences(text, written(deployment, other), platform) == []


@examples
@given(changes, layouts, st.sampled_from(list(VALUES)))
def test_one_changed_value_is_one_difference(deployment, layout, key):
    with Folder() as folder:
        one, other = (written(deployment | {key: value}, layout) for value in VALUES[key][:2])
        (difference,) = folder.differences(one, other, "rocm")
        assert (difference.scope.stage_id, difference.path[-1]) == (key[1], key[2][-1])


@examples
@given(changes, changes, layouts, layouts, layouts)
def test_merging_with_an_unchanged_side_keeps_the_other_sides_plan(deployment, edits, old, unchanged, new):
    with Folder() as folder:
        base, same, edited = written(deployment, old), written(deployment, unchanged), written(deployment | edits, new)
        assert folder.merge(base, edited, base) == edited
        assert folder.meaning(folder.merge(base, edited, same)) == folder.meaning(edited)
        assert folder.meaning(folder.merge(base, same, edited)) == folder.meaning(edited)


@examples
@given(changes, changes, changes, layouts, layouts, layouts)
def test_disjoint_changes_both_arrive(deployment, own, others, old, our_layout, their_layout):
    others = {key: value for key, value in others.items() if key not in own}
    with Folder() as folder:
        sides = written(deployment | own, our_layout), written(deployment | others, their_layout)
        result = folder.merge(written(deployment, old), *sides)
        assert folder.meaning(result) == folder.meaning(written(deployment | own | others, PLAIN))
