"""Encode a deeply nested data set, to the bytes that pydicom gives, but faster.

An SR or a SEG repeats a few hundred elements thousands of times, and pydicom searches each item anew at every level
above it. Here pydicom encodes each distinct element once, and so also an element that several items share.
"""

import struct

from pydicom import DataElement, Dataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element

_ITEM_TAG = (0xFFFE, 0xE000)
_SPECIFIC_CHARACTER_SET = 0x00080005

_CharacterSets = tuple[str, ...]


def encode(dataset: Dataset) -> bytes:
    """Return a data set in Explicit VR Little Endian. None of its elements may have an ambiguous VR."""
    return _Encoder().item(dataset, ())


def long_header(group: int, element: int, vr: bytes, length: int) -> bytes:
    """Return what precedes the value of an element whose length takes four bytes (PS3.5 7.1.2)."""
    return struct.pack("<HH2s2xI", group, element, vr, length)


class _Encoder:
    def __init__(self) -> None:
        self._encoded: dict[tuple[int, str, _CharacterSets], bytes] = {}
        self._shared: dict[tuple[int, _CharacterSets], bytes] = {}
        """By the identity of an element, which the data set keeps alive."""

    def item(self, dataset: Dataset, character_sets: _CharacterSets) -> bytes:
        elements = {int(tag): element for tag, element in dataset.items()}
        if _SPECIFIC_CHARACTER_SET in elements:
            declared = dataset.SpecificCharacterSet
            character_sets = (declared,) if isinstance(declared, str) else tuple(declared)
        parts = []
        for tag, stored in sorted(elements.items()):
            element = stored if isinstance(stored, DataElement) else dataset[tag]
            key = (id(element), character_sets)
            if key not in self._shared:
                write = self._sequence if element.VR == "SQ" else self._element
                self._shared[key] = write(element, character_sets)
            parts.append(self._shared[key])
        return b"".join(parts)

    def _sequence(self, element: DataElement, character_sets: _CharacterSets) -> bytes:
        items = [self.item(item, character_sets) for item in element.value]
        value = b"".join(struct.pack("<HHI", *_ITEM_TAG, len(item)) + item for item in items)
        return long_header(element.tag.group, element.tag.element, b"SQ", len(value)) + value

    def _element(self, element: DataElement, character_sets: _CharacterSets) -> bytes:
        if not isinstance(element.value, str):
            return _by_pydicom(element, character_sets)
        key = (int(element.tag), element.value, character_sets)
        if key not in self._encoded:
            self._encoded[key] = _by_pydicom(element, character_sets)
        return self._encoded[key]


def _by_pydicom(element: DataElement, character_sets: _CharacterSets) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR = False
    buffer.is_little_endian = True
    write_data_element(buffer, element, list(character_sets))
    return buffer.getvalue()
