"""Copies of an item that differ in a value or two.

Building an item takes highdicom ten times as long as copying it, and an SR has hundreds that are nearly alike. A copy
shares its other elements with the pattern. So elements may be added to a copy afterwards, but none may be changed.
"""

from typing import Any

from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag


def variant(pattern: Dataset, **values: Any) -> Dataset:
    """Return a shallow copy with these attributes set. Numbers are taken unchecked, since an outline has hundreds."""
    elements = dict(pattern.items())
    for keyword, value in values.items():
        tag = Tag(keyword)
        vr = dictionary_VR(tag)
        elements[tag] = DataElement(tag, vr, value, already_converted=vr == "FL")
    return Dataset(elements)
