"""Measures how the CPU time of a merge grows with the number of keys that THEIRS has changed.

Run it with the development environment's interpreter: python benchmarks/merge_growth.py [--repeats N]
The merge is called in this process, since the start of the command would flatter the ratio.
"""

import argparse
import resource
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from omni_config.merge.merger import merge
from omni_config.project.deployment import Deployment
from omni_config.resolve.inputs import Inputs

SIZES = (100, 1000)
BAR = 12


def deploy_file(values: list[str], block: str = "") -> str:
    """With the values in one stage's `env`, which stands under `block` if there is one."""
    lines = ["env:", *(f"  KEY_{index}: {value}" for index, value in enumerate(values))]
    lines = [f"{block}:", *(f"  {line}" for line in lines)] if block else lines
    return "pipeline: voxcpm2\nstages:\n  - stage_id: 0\n" + "".join(f"    {line}\n" for line in lines)


# For a number of keys: BASE, OURS and THEIRS.
CASES: dict[str, Callable[[int], list[str]]] = {
    "git's merge is right": lambda n: [
        deploy_file(["old"] * n),
        "dtype: half\n" + deploy_file(["old"] * n),
        deploy_file(["new"] * n),
    ],
    "the sides change alternate lines": lambda n: [
        deploy_file(["old", "old"] * n),
        deploy_file(["own", "old"] * n),
        deploy_file(["old", "new  # why"] * n),
    ],
    "OURS has another layout": lambda n: [
        deploy_file(["old"] * n),
        deploy_file(["old"] * n, "runtime"),
        deploy_file(["new"] * n),
    ],
    "THEIRS adds and removes": lambda n: [
        deploy_file(["old"] * n),
        deploy_file(["old"] * n, "runtime"),
        deploy_file(["old"] + ["new"] * (n - 1)).replace("KEY_", "NEW_").replace("NEW_0", "KEY_0"),
    ],
    "OURS inherits the keys": lambda n: [deploy_file(["old"] * n), "base_config: 0.yaml\n", deploy_file(["new"] * n)],
    "every key is in conflict": lambda n: [deploy_file([value, "same"] * n) for value in ("old", "own", "new")],
}


def cpu_seconds(texts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{index}.yaml")) for index in range(3)]
        for file, text in zip(files, texts, strict=True):
            Path(file).write_text(text)
        start = _clock()
        result = merge(files, Deployment.of(Inputs(target="0.30.0")))
        result.report()
        seconds = _clock() - start
    if result.preface or result.text.count(": new") != texts[2].count(": new"):
        sys.exit(f"the merge did not carry every change:\n{result.report()[:2000]}")
    return seconds


def _clock() -> float:
    """The CPU time of this process, and of git."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(f"| Case | {SIZES[0]} keys, CPU seconds | {SIZES[1]} keys | Ratio |\n|---|---|---|---|")
    ratios = []
    for name, case in CASES.items():
        cpu_seconds(case(2))
        # The sizes take turns, so that a change in the machine's load meets both alike.
        rounds = [[cpu_seconds(case(size)) for size in SIZES] for _ in range(repeats)]
        small, large = map(statistics.mean, zip(*rounds, strict=True))
        ratios.append(large / small)
        print(f"| {name} | {small:.3f} | {large:.3f} | {ratios[-1]:.1f} |", flush=True)
    print(f"\nTen times the keys take at most {max(ratios):.1f} times as long; the bar is {BAR}.")


if __name__ == "__main__":
    main()
