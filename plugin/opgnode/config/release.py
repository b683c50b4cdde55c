"""The setting `release`: which revisions a destination gets, or which parts of a draft."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

from opgnode_reporting.partial import part_names

_Revisions = Literal["all", "signed", "none"]


def _checked(value: Any) -> Any:
    """Return one of the three words, or else the parts in one order. A variable separates them by commas."""
    if value in get_args(_Revisions):
        return value
    parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not parts or any(part not in part_names() for part in parts):
        raise ValueError(f"expected all, signed or none, or a list of any of {', '.join(part_names())}")
    return tuple(name for name in part_names() if name in parts)


def is_release(value: Any) -> bool:
    """Return whether the setting takes this value."""
    try:
        _checked(value)
    except ValueError:
        return False
    return True


Release = Annotated[_Revisions | tuple[str, ...], BeforeValidator(_checked)]
"""A list stands for signed reports, and for those parts of a draft."""
