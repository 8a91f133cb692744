"""The release of vLLM-Omni that a repository's requirements ask for."""

import re
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from omni_config.model.nodes import Location
from omni_config.project.tree import Tree

if TYPE_CHECKING:
    from omni_config.project.words import Text

VERSION = r"(\d+\.\d+(?:\.\d+)?(?:(?:a|b|rc)\d+)?(?:\.post\d+)?)"

_REQUIREMENT = re.compile(
    rf"(?im)^[^#\n]*?(?<![\w-])(vllm[-_]omni(?:\[[\w, -]*\])?(?: *===? *|(?:\.git)?@v?|\"\nversion = \"| = \"[=^~]*"
    # A narrow range counts as its oldest release.
    rf"| *~= *(?=\d+\.\d+\.)| *>= *(?=[\w.]+ *, *<=? *0)| *<= *){VERSION})(?:\.\*)?(?![\d.*])"
)
# Within one folder, the first of these that has a pin decides.
_FILES = (
    *("requirements.txt", "pyproject.toml", "uv.lock", "poetry.lock", "*requirements*.txt", "constraints*.txt"),
    *("*requirements*.in", "environment.yml", "environment.yaml", "pixi.toml", "Pipfile", "setup.cfg", "setup.py"),
)
_ANY_OF_THEM = re.compile("|".join(map(translate, _FILES)))


class Pin(NamedTuple):
    """A release of vLLM-Omni that an image's tag or a requirement asks for."""

    version: str
    stated_at: Location


def pinned_in(text: "Text") -> Pin | None:
    """The last `vllm-omni==X`, `~=X` or `vllm-omni.git@vX` outside a comment, or the entry of a lock file."""
    matches = list(_REQUIREMENT.finditer(text.value)) if "omni" in text.value else []
    return Pin(matches[-1][2], text.part(matches[-1], 1).location) if matches else None


def pin_near(path: str, tree: Tree) -> Pin | None:
    return next(filter(None, (_pin_of_folder(folder, tree) for folder in tree.folders_above(path))), None)


@lru_cache(maxsize=4096)
def _pin_of_folder(folder: str, tree: Tree) -> Pin | None:
    folders, names = tree.entries(folder)
    names = list(filter(_ANY_OF_THEM.match, names))
    listed = [name for pattern in _FILES for name in names if fnmatchcase(name, pattern)]
    if "requirements" in folders:
        listed += [f"requirements/{name}" for name in tree.entries(f"{folder}/requirements")[1]]
    return next(filter(None, (_pin_of_file(f"{folder}/{name}", tree) for name in listed)), None)


def _pin_of_file(path: str, tree: Tree) -> Pin | None:
    if b"omni" not in (tree.content(path) or b""):
        return None
    from omni_config.project.filesystem import read_text

    text = read_text(tree, path)
    return pinned_in(text) if text else None
