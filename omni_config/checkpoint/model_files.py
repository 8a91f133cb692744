"""Reads the few small files of a checkpoint that say what kind of model it is."""

import fnmatch
import json
import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from omni_config.checkpoint.hub import Hub, Problem
from omni_config.model.hub_ids import is_hub_id
from omni_config.releases.release import data_folder


@dataclass(frozen=True)
class ModelFiles:
    hub: Hub
    model: str
    revision: str | None = None
    problems: list[Problem] = field(default_factory=list, compare=False)
    """Why files that were asked for could not be had. While there is none, a file that was not read is not there."""

    def read(self, name: str) -> dict[str, Any] | None:
        """A JSON file of the checkpoint; None if it is missing, broken or out of reach."""
        path = self.hub.fetch(self.model, name, self.revision) if is_hub_id(self.model) else Path(self.model, name)
        if isinstance(path, Problem):
            self.problems.append(path)
            return None
        try:
            content = path and json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError):
            return None
        return content if isinstance(content, dict) else None

    def index(self) -> dict[str, Any] | None:
        return self.read("model_index.json") or self.read("modular_model_index.json")

    def config(self) -> dict[str, Any]:
        """`config.json`, or the `params.json` of a checkpoint in Mistral's layout."""
        config = self.read("config.json")
        return (self.read("params.json") or {}) if config is None and not self.index() else config or {}

    @property
    def reachable(self) -> bool:
        if not is_hub_id(self.model):
            return os.path.exists(self.model)
        return bool(self.config() or self.index()) or not self.problems


def well_known(model: str) -> dict[str, Any] | None:
    """The `pipeline` or `diffusion_class` that pipelines/hub_models.yaml gives a hub id, unless that is a path here."""
    if os.path.exists(model):
        return None
    ids, name = _hub_models(), model.lower()
    return ids.get(name) or next((ids[it] for it in ids if "*" in it and fnmatch.fnmatchcase(name, it)), None)


def namesake(name: str) -> str | None:
    """The well-known hub id that a folder, a third party's copy or a served name is called after."""
    words, models = _words(name), _hub_models()
    by_words = {_words(model.rpartition("/")[2]): model for model in models}
    if inside := [known for known in by_words if fnmatch.fnmatchcase(words, f"*{known}*")]:
        return by_words[max(inside, key=len)]
    # A short form, such as `qwen3-omni`, counts if all that start with it are of the first one's family.
    longer = [model for known, model in by_words.items() if known.startswith(words) and words.count("-") > 2]
    families = ["".join(models[model].values()) for model in longer]
    return longer[0] if longer and all(it.startswith(families[0]) for it in families) else None


def _words(name: str) -> str:
    return f"-{'-'.join(re.findall(r'[a-z0-9*]+', name.lower()))}-"


@cache
def _hub_models() -> dict[str, dict[str, str]]:
    text = (data_folder("pipelines") / "hub_models.yaml").read_bytes()
    return {
        model.lower(): {kind: name}
        for kind, groups in yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)).items()
        for name, models in groups.items()
        for model in models
    }
