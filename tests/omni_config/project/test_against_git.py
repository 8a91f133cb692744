"""A search leaves out just the files that git ignores."""

import os
import subprocess
from itertools import product
from random import Random

from omni_config.project.tree import Tree
from tests.omni_config.project.readers.real_tools import SCALE, needs

FOLDERS = ["", "a/", "b/", "a/b/", "a/c.yaml/", "b/a/a/"]
FILES = ["x.yaml", "y.sh", "c"]
PARTS = ["a", "b", "c", "*", "*", "**", "*.yaml", "x.*", "?", "[ab]", "[!a]", "y.sh", "\\a", "c.yaml"]


def pattern(random):
    body = "/".join(random.choices(PARTS, k=random.choice([1, 1, 1, 2, 2, 3])))
    start = random.choice(["", "", "", "!", "!", "!", "/", "!/", "#", " ", "\\!"])
    return start + body + random.choice(["", "", "", "/", "/", " ", "\r"])


@needs("git")
def test_ignored_files_are_those_of_git(tmp_path):
    rules = {}
    for seed in range(120 * SCALE):
        random, case = Random(seed), tmp_path / str(seed)
        for folder, name in product(FOLDERS, FILES):
            (case / folder).mkdir(parents=True, exist_ok=True)
            (case / folder / name).touch()
        for folder in ["", *random.sample(FOLDERS[1:], random.randint(0, 1))]:
            text = "".join(f"{pattern(random)}\n" for _ in range(random.randint(1, 5)))
            (case / folder / ".gitignore").write_bytes(text.encode())
            rules.setdefault(str(seed), {})[folder] = text
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, env=environment, check=True)
    argv = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    theirs = set(subprocess.check_output(argv, cwd=tmp_path, env=environment, text=True).splitlines())
    tree = Tree(str(tmp_path))
    ours = {os.path.relpath(it, tmp_path) for it in tree.files if not tree.is_ignored(it)}
    assert [(it, it in theirs, rules[it.split("/")[0]]) for it in sorted(ours ^ theirs)][:5] == []
    assert 0.3 < len(ours) / (len(rules) * len(FOLDERS) * len(FILES)) < 0.95
