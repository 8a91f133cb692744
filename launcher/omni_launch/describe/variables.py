"""Which of the launcher's variables are settings of a deployment, and so have to follow it to other machines."""

from collections.abc import Mapping

from omni_config.text.variables import ENGINE_SETTINGS, MACHINE_SETTINGS

_PLACES = ("_IP", "_PORT", "_PATH", "_ROOT", "_DIR", "_HOME", "_CACHE", "_FOLDER", "_OFFLINE")


def travelling(environ: Mapping[str, str]) -> dict[str, str]:
    """Without these a VLLM_API_KEY, for one, would silently protect nothing."""
    settings = {name: environ[name] for name in sorted(environ) if name.startswith(ENGINE_SETTINGS)}
    return {name: value for name, value in settings.items() if not _is_a_place(name, value)}


def _is_a_place(name: str, value: str) -> bool:
    is_switch = name.endswith("_CACHE") and value.lower() in ("0", "1", "true", "false", "yes", "no", "on", "off")
    return name.endswith(_PLACES) and not is_switch


def left_behind(environ: Mapping[str, str]) -> list[str]:
    """The other names that the engine reads."""
    read = {name for name in environ if name.startswith(ENGINE_SETTINGS + MACHINE_SETTINGS)}
    return sorted(read - travelling(environ).keys())
