"""Writes a release's folder. Runs in the engine's interpreter: `python -m omni_config.sync.extract DIR`."""

import json
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

from omni_config.releases.release import DATA_VERSION

_CREDIT = "# Facts extracted from vLLM-Omni {vllm_omni} (Apache-2.0) by `omni-config sync`. Do not edit.\n"


def extract(parent: Path) -> Path:
    """Write the installed release's data to a folder of its name under `parent`, and return that folder."""
    _choose_a_platform()

    from omni_config.sync import installed, packages, serve_flags, small_tables

    release = {"data_version": DATA_VERSION, "vllm_omni": version("vllm-omni"), "vllm": version("vllm")}
    tables = {
        # First, because building the parser loads the plugins that register models.
        "flags": serve_flags.serve_flags(),
        "release": release,
        "keys": installed.stage_reader().stage_keys(),
        "sections": small_tables.section_keys(),
        "models": small_tables.model_names(),
        "packages": packages.package_table(),
    }
    entries = {}
    if installed.can_be_resolved():
        entries = _add_what_resolving_needs(tables)
    else:
        _add_names(tables)
    files = {f"{name}.json": _to_json(table) + "\n" for name, table in tables.items()}
    for key, entry in entries.items():
        files[f"registry/{key}.yaml"] = _CREDIT.format(**release) + yaml.safe_dump(entry, sort_keys=False)
    return _replace_folder(parent / version("vllm-omni"), files)


def _choose_a_platform() -> None:
    """Without a device, vLLM cannot even build its parser."""
    from vllm import platforms
    from vllm_omni.platforms import current_omni_platform

    # Some releases count the devices while they are imported.
    with mock.patch.object(current_omni_platform, "get_device_count", return_value=0):
        from vllm_omni.entrypoints.cli import serve

    if hasattr(serve, "_ensure_vllm_platform"):
        serve._ensure_vllm_platform()
    if not platforms.current_platform.device_type:
        from vllm.platforms.cpu import CpuPlatform

        platforms.current_platform = CpuPlatform()


def _add_what_resolving_needs(tables: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the registry's entries."""
    from omni_config.sync import registry, release_info, rule_facts, small_tables

    entries = registry.registry_entries()
    tables["release"] |= release_info.release_info(entries)
    tables["models"]["config_types"] = small_tables.config_types()
    tables |= {"facts": rule_facts.rule_facts(), "defaults": _bundled_values()}
    # Before stages had typed configs, the engine had no list of the keywords that it passes on.
    with suppress(ImportError, AttributeError):
        from omni_config.sync import keywords

        tables["keywords"] = keywords.keyword_table(tables["flags"])
    # Last, because importing every model registers more config types than a deployment starts with.
    # A release that has moved these parts is still of use: the rules that need them are skipped.
    with suppress(ImportError, AttributeError):
        from omni_config.sync import support

        tables["support"] = support.support_table(entries)
        tables["facts"] |= support.facts_of_the_models(entries)
    return entries


def _add_names(tables: dict[str, Any]) -> None:
    from omni_config.sync import installed, old_names

    names = old_names.deploy_file_names() | old_names.stage_file_names()
    tables["release"] |= {
        "switches": installed.stage_reader().switches(),
        "registry": old_names.pipeline_names(),
        "names": {group: sorted(members) for group, members in names.items()},
    }


def _bundled_values() -> dict[str, Any]:
    from vllm_omni.config.stage_config import _DEPLOY_DIR
    from vllm_omni.config.yaml_util import load_yaml_config, to_dict

    return {path.name: to_dict(load_yaml_config(path), resolve=False) for path in sorted(_DEPLOY_DIR.glob("*.yaml"))}


def _to_json(value: Any, indent: str = "") -> str:
    """JSON with each small mapping on one line, so that a change between releases is easy to read."""
    value = _with_text_keys(value)
    line = json.dumps(value)
    if len(indent + line) <= 150 or not isinstance(value, dict | list):
        return line
    inner = indent + " "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _to_json(item, inner) for item in value) + f"\n{indent}]"
    rows = [f"{inner}{json.dumps(key)}: {_to_json(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    items = {key: _with_text_keys(item) for key, item in value.items()}
    return items if all(isinstance(key, str) for key in items) else {"$pairs": [list(pair) for pair in items.items()]}


def _replace_folder(folder: Path, files: dict[str, str]) -> Path:
    if folder.exists() and not (folder / "release.json").exists():
        sys.exit(f"{folder} exists and does not hold release data")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        fresh = Path(scratch) / "new"
        for name, text in files.items():
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            (fresh / name).write_text(text, "utf-8")
        if folder.exists():
            shutil.move(folder, Path(scratch) / "old")
        shutil.move(fresh, folder)
    return folder


if __name__ == "__main__":
    print(extract(Path(sys.argv[1])))
