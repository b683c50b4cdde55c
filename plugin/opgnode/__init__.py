"""Read dental panoramic radiographs. The names in `__all__` are the Python API; every other name is internal."""

from typing import TYPE_CHECKING

from opgnode.errors import ImageError, OperatorError, OpgnodeError, TransientError
from opgnode.version import __version__

if TYPE_CHECKING:
    from opgnode.api import Examination, Model, Reader, add_kind, examine, read

__all__ = [
    "Examination",
    "ImageError",
    "Model",
    "OperatorError",
    "OpgnodeError",
    "Reader",
    "TransientError",
    "__version__",
    "add_kind",
    "examine",
    "read",
]


def __getattr__(name: str) -> object:
    """Import the pipeline only when it is first used, so that `opgnode --help` and the listener start quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opgnode import api

    return getattr(api, name)
