"""What `[tool.omni-config]` may hold. It stands apart because importing pydantic takes as long as a whole check."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from omni_config.model.gpus import parse_gpus
from omni_config.resolve.inputs import ALL_PLATFORMS, PLATFORMS
from omni_config.text.wording import closest, did_you_mean, listing, shorten

_TEXT, _LIST = "text", "a list of texts"


class SettingsTable(BaseModel):
    """Each description says what the value must be."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    model: str | None = Field(None, description=_TEXT)
    pipeline: str | None = Field(None, description=_TEXT)
    platform: str | None = Field(None, description=_TEXT)
    target: str | None = Field(None, description=_TEXT)
    gpus: str | None = Field(None, description=_TEXT)
    pipelines: list[str] = Field([], description=_LIST)
    strict: bool = Field(False, description="true or false")
    ignore: list[str] = Field([], description=_LIST)
    exclude: list[str] = Field([], description=_LIST)
    per_file_ignores: dict[str, list[str]] = Field(
        {}, alias="per-file-ignores", description="a table of lists of texts"
    )

    @field_validator("platform")
    @classmethod
    def _is_a_platform(cls, name: str) -> str:
        if name.lower() not in (*PLATFORMS, ALL_PLATFORMS):
            raise ValueError(f"`platform` must be {listing([*PLATFORMS, ALL_PLATFORMS], 'or')}")
        return name

    @field_validator("gpus")
    @classmethod
    def _are_gpus(cls, text: str) -> str:
        parse_gpus(text)
        return text

    @field_validator("ignore", "per_file_ignores")
    @classmethod
    def _are_rules(cls, value: Any) -> Any:
        from omni_config.rules.catalogue import catalogue

        for rule in value if isinstance(value, list) else [rule for rules in value.values() for rule in rules]:
            if rule not in catalogue():
                advice = did_you_mean(closest(rule, catalogue())) or "`omni-config rules` lists them"
                raise ValueError(f"there is no rule `{shorten(rule)}` to ignore", advice)
        return value


def first_mistake(error: ValidationError) -> tuple[str, str, str | None]:
    """The key, what is wrong with it, and advice."""
    mistake = error.errors()[0]
    key = str(mistake["loc"][0])
    kinds = {field.alias or name: field.description for name, field in SettingsTable.model_fields.items()}
    if key not in kinds:
        advice = did_you_mean(closest(key, kinds)) or f"the settings are {listing(kinds)}"
        return key, f"`[tool.omni-config]` has no setting `{shorten(key)}`", advice
    if mistake["type"] == "value_error":
        message, *help_texts = mistake["ctx"]["error"].args
        return key, message, next(iter(help_texts), None)
    return key, f"`{key}` in `[tool.omni-config]` must be {kinds[key]}", None
