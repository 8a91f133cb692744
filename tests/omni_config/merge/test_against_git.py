"""Random edits of a base and of an overlay, with comments. `git merge-file` and a merge of the edits are the judges."""

import os
import random
import re
import subprocess

import pytest
import yaml

from omni_config.merge.merger import merge
from omni_config.project.deployment import Deployment
from omni_config.resolve.inputs import Inputs
from tests.omni_config.diff.workbench import FLAT, write

SEEDS = range(int(os.environ.get("OMNI_CONFIG_EXAMPLES", "60")))

STAGES = {
    ("stages", stage, *path): values
    for stage in (0, 1)
    for path, values in {
        ("max_num_seqs",): [10, 1, 16],  # The first two restate the base of an overlay.
        ("num_replicas",): [1, 2],
        ("env", "TOKEN"): ["<variable>", "<reference>", "plain"],
        ("env", "B"): ["b", "c"],
        ("default_sampling_params", "top_k"): [5, 6, 7],
    }.items()
}
# Many of them have no effect in the file alone.
REST = {
    ("connectors", "spare", "extra", "host"): ["a", "b", "c"],
    ("connectors", "spare", "extra", "port"): [1, 2],
    ("metadata", "owner"): ["x", "y", "z"],
    ("platforms", "rocm", "stages", 0, "enforce_eager"): [True, False],
    ("platforms", "rocm", "stages", 1, "seed"): [1, 2, 3],
    ("platforms", "tpu", "stages", 0, "seed"): [1, 2, 3],
}
CHOICES = {("base_config",): ["common.yaml", "other.yaml"], ("word",): ["one", "two", "three"]} | STAGES | REST
FIXED = {
    ("pipeline",): "qwen3_tts",
    ("async_chunk",): False,
    ("stages", 0, "devices"): "0",
    ("stages", 1, "devices"): "1",
    ("connectors", "spare", "name"): "MooncakeStoreConnector",
}
ALWAYS_SET = [("base_config",), ("word",)]
ORDER = [*ALWAYS_SET, *sorted([*FIXED, *STAGES, *REST], key=lambda path: [str(step) for step in path])]


def edited(state, rng, count, is_overlay):
    """A state maps a path to its value, and `(path, place)` to its comment."""
    state = dict(state)
    for _ in range(count):
        path = rng.choice([path for path in CHOICES if is_overlay or path != ("base_config",)])
        action, place = rng.random(), rng.choice(["above", "beside"])
        if action < 0.5:
            state[path] = rng.choice(CHOICES[path])
        elif action < 0.65 and path not in ALWAYS_SET:
            state = {key: value for key, value in state.items() if path not in (key, key[0])}
        elif action < 0.9 and path in state:
            state[path, place] = rng.choice(["# why ", "# omni-config: ignore[unread-key] "]) + f"{rng.random():.8f}"
        else:
            state.pop((path, place), None)
    return state


def written(state):
    lines, previous = [], ()
    for path in filter(state.__contains__, ORDER):
        indent = ""
        for depth, step in enumerate(path[:-1], 1):
            if path[:depth] != previous[:depth]:
                lines.append(f"{indent}- stage_id: {step}" if isinstance(step, int) else f"{indent}{step}:")
            indent += "  "
        lines += [indent + state[path, "above"]] if (path, "above") in state else []
        value = f'"{state[path]}"' if isinstance(state[path], str) else str(state[path]).lower()
        lines.append(f"{indent}{path[-1]}: {value}  {state.get((path, 'beside'), '')}".rstrip())
        previous = path
    return "\n".join(lines) + "\n"


def settings(text):
    def walk(data, path):
        if isinstance(data, list):
            data = {entry.pop("stage_id"): entry for entry in data}
        if not isinstance(data, dict):
            return {path: data}
        return {found: value for key, item in data.items() for found, value in walk(item, (*path, key)).items()}

    return walk(yaml.safe_load(text), ())


def comments(text):
    return set(re.findall("# (?:why|omni-config).*", text))


def taking(side, text):
    return re.sub(r"<{7} ours\n(.*?)={7}\n(.*?)>{7} theirs\n", rf"\{side}", text, flags=re.DOTALL)


def three_way(base, winner, other):
    merged = {key: (other if winner.get(key) == base.get(key) else winner).get(key) for key in base | winner | other}
    return {key: value for key, value in merged.items() if value is not None}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_merge_is_never_worse_than_git(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, is_overlay = random.Random(seed), seed % 2
    start = FIXED | {("word",): "one"} | ({("base_config",): "common.yaml"} if is_overlay else {})
    state = edited(start, rng, 40, is_overlay)
    sides = [edited(state, rng, rng.randint(1, 7), is_overlay) for _ in range(2)]
    texts = [written(it) for it in (state, *sides)]
    # Each text with an interpolation costs a process.
    if seed % 15 < 2:
        texts = [it.replace("<variable>", "${oc.env:OMNI_TEST,a}").replace("<reference>", "${word}") for it in texts]
    base, ours, theirs = texts
    write(base=base, ours=ours, theirs=theirs, common=FLAT, other=FLAT + "    seed: 9\n")

    git = subprocess.run(["git", "merge-file", "-p", "ours.yaml", "base.yaml", "theirs.yaml"], capture_output=True)
    result = merge(["base.yaml", "ours.yaml", "theirs.yaml"], Deployment.of(Inputs(target="0.30.0")))

    old, own, new = map(settings, texts)
    expected = three_way(old, own, new), three_way(old, new, own)
    assert (settings(taking(1, result.text)), settings(taking(2, result.text))) == expected
    was, ours_have, theirs_have = map(comments, texts)
    assert comments(result.text) == (ours_have & theirs_have) | ((ours_have | theirs_have) - was)
    assert bool(result.conflicts) == ("<<<<<<<" in result.text)
    assert not result.preface
    # A comment on a setting that the other side removed is a conflict too.
    merged = three_way(state, *sides)
    is_orphaned = any(key[-1] in ("above", "beside") and key[0] not in merged for key in merged)
    if expected[0] == expected[1] and not is_orphaned:
        assert not result.conflicts
        if git.returncode == 0:
            assert result.text == git.stdout.decode()
