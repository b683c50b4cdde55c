"""The base of every table in the settings."""

from dataclasses import is_dataclass
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError


class Section(BaseModel):
    """A frozen table that refuses unknown keys, and repeats no value in its errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, table: Any) -> Any:
        """Refuse unknown keys with an error that lists the known ones, from which one can be suggested."""
        unknown = [key for key in table if key not in cls.model_fields] if isinstance(table, dict) else []
        if unknown:
            context = {"unknown": unknown, "known": list(cls.model_fields)}
            raise PydanticCustomError("unknown_keys", "unknown keys {unknown}", context)
        return table

    @field_validator("*", mode="before")
    @classmethod
    def _boolean_is_no_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        values = value.values() if is_dataclass(annotation) and isinstance(value, dict) else [value]
        if any(isinstance(one, bool) for one in values) and bool not in (annotation, *get_args(annotation)):
            raise ValueError("true or false has no meaning here")
        return value
