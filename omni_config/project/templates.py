"""Files whose `${NAME}` is there for `envsubst`, and so is filled in before the engine reads them."""

import os
import re
from functools import lru_cache

from omni_config.project.kinds import kind_by_name
from omni_config.project.tree import Tree

# The engine's own references have a dot or a colon in them, or name a key in lower case.
_PLACEHOLDER = rb"(?m)^[^#\n]*?\$(\{[A-Z_][A-Z\d_]*(\}|:?[-=?])|[A-Z_][A-Z\d_]*\b)"
_TEMPLATE_NAME = r"(?i)(^|[._-])(template|tmpl|tpl|envsubst)[._-]"
_FILLS_IN = rb"envsubst|postBuild:"


def is_for_envsubst(name: str, content: bytes, tree: Tree) -> bool:
    """It has a placeholder, and either its name or the repository's use of `envsubst` says that this is meant."""
    if b"$" not in content or not re.search(_PLACEHOLDER, content):
        return False
    return bool(re.search(_TEMPLATE_NAME, os.path.basename(name))) or _uses_envsubst(tree)


@lru_cache(maxsize=2)
def _uses_envsubst(tree: Tree) -> bool:
    # Having been searched does not make a file part of a deployment.
    consulted = set(tree.consulted)
    paths = (os.path.join(folder, name) for folder, names in tree.glance() for name in names)
    candidates = (path for path in paths if kind_by_name(path) not in (None, "python"))
    is_used = any(re.search(_FILLS_IN, tree.content(path) or b"") for path in candidates)
    tree.consulted = consulted
    return is_used
