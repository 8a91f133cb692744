"""What the commonest settings do, in a sentence each."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml


@cache
def meanings() -> Mapping[str, str]:
    text = Path(__file__).with_suffix(".yaml").read_text("utf-8")
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
