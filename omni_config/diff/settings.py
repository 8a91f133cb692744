"""Settings as a table by their address, to hold against another."""

from collections.abc import Iterable

from omni_config.model.keys import CONNECTOR_MAPS
from omni_config.model.nodes import KeyPath, Unknown
from omni_config.model.settings import Setting

Table = dict[KeyPath, Setting]


def table_of(settings: Iterable[Setting]) -> Table:
    """Without empty mappings, which say nothing, and without wiring, which is compared edge by edge."""
    return {
        setting.address: as_compared(setting)
        for setting in settings
        if setting.address[0] not in CONNECTOR_MAPS and (setting.value != {} or len(setting.address) > 1)
    }


def as_compared(setting: Setting) -> Setting:
    """Two unknowns are the same if they are written alike."""
    if isinstance(setting.value, Unknown):
        return setting._replace(value=f"unknown ({setting.value.shown})")
    return setting
