"""The Python API. `opgnode` exports these names, and docs/python.md describes them."""

from opgnode.api.examination import Examination
from opgnode.api.own_models import Model, add_kind
from opgnode.api.reader import Reader, examine, read

__all__ = ["Examination", "Model", "Reader", "add_kind", "examine", "read"]
