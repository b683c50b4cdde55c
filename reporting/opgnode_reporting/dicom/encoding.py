"""Sequence items encoded at once, in explicit VR little endian and UTF-8.

An SR and a SEG have hundreds. As pydicom data sets they took longer to build and write than the networks take to run.
Tests hold them to what highdicom gives.
"""

import struct
from collections.abc import Iterable
from functools import cache

from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.sr.coding import Code
from pydicom.tag import Tag

_SHORT_CODE_CHARS = 16


def encoded(item: Dataset) -> bytes:
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = False, True
    write_dataset(file, item, "ISO_IR 192")
    return bytes(file.getvalue())


def set_sequence(document: Dataset, keyword: str, items: Iterable[bytes]) -> None:
    """pydicom parses the items only if somebody looks at them, or writes the document in another encoding."""
    tag, value = Tag(keyword), _sequence(items)
    document[tag] = RawDataElement(tag, "SQ", len(value), value, 0, False, True)
    document.set_original_encoding(False, True, ["UTF8"])


def code(concept: Code, **further: list[bytes]) -> bytes:
    value, scheme, meaning = concept[:3]
    keyword = "CodeValue" if len(value) <= _SHORT_CODE_CHARS else "LongCodeValue"
    return elements(**{keyword: value}, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **further)


def elements(**values: str | bytes | list[bytes]) -> bytes:
    """An empty list is left out."""
    parts: list[bytes] = []
    for (tag, vr), value in sorted((_entry(keyword), value) for keyword, value in values.items() if value != []):
        data = value.encode() if isinstance(value, str) else _sequence(value) if isinstance(value, list) else value
        data += (b"\0" if vr == b"UI" else b" ") * (len(data) % 2)
        layout = "<HH2s2xI" if vr in (b"SQ", b"UT", b"UC") else "<HH2sH"
        parts += struct.pack(layout, *divmod(tag, 1 << 16), vr, len(data)), data
    return b"".join(parts)


def _sequence(items: Iterable[bytes]) -> bytes:
    return b"".join(struct.pack("<HHI", 0xFFFE, 0xE000, len(item)) + item for item in items)


@cache
def _entry(keyword: str) -> tuple[int, bytes]:
    return tag_for_keyword(keyword) or 0, dictionary_VR(keyword).encode()
