"""The engine's objects as data that can be compared."""

import dataclasses
import enum


class Choice:
    """A member of an enum, which a file may give by its name or by its value."""

    def __init__(self, member):
        self._member = member
        self.value = member.value

    def __eq__(self, other):
        return repr(other) == repr(self) or other in (self._member.name, self._member.value)

    def __repr__(self):
        return repr(self._member)


def plain(value):
    if isinstance(value, enum.Enum):
        return Choice(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    if hasattr(value, "get_name"):
        return value.get_name()
    return value if isinstance(value, str | int | float | None) else repr(value)
