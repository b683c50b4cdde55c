"""Carry a patient's name into the results unharmed, whatever its character set, and even if that is not declared.

A cleaned header holds decoded text. Beside it, in a private block, it keeps the bytes of whatever was not plain ASCII.
"""

from collections.abc import Collection

from pydicom import DataElement, Dataset
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, PersonName

UTF8 = "ISO_IR 192"

_BLOCK = (0x0009, "opgnode")
_CHARACTER_SET_OFFSET = 0x01
_OFFSETS = {
    "PatientName": 0x10,
    "PatientID": 0x11,
    "IssuerOfPatientID": 0x12,
    "AccessionNumber": 0x13,
    "StudyID": 0x14,
    "ReferringPhysicianName": 0x15,
    "StudyDescription": 0x16,
}
"""Where the block has each attribute's bytes. Kept headers are stored with these."""
_ASCII_SETS = ("", "ISO_IR 6", "ISO 2022 IR 6")
_ESCAPE = "\x1b"
_UNDECODED = "\ufffd"


def keep_written_text(source: Dataset, header: Dataset) -> None:
    """Note in `header` how `source` wrote its patient and study. Call this before any of that text is first used."""
    written = _kept_bytes(source) or _written_bytes(source)
    if not written:
        return
    block = header.private_block(*_BLOCK, create=True)
    block.add_new(_CHARACTER_SET_OFFSET, "CS", _declared_sets(source))
    for keyword, value in written.items():
        block.add_new(_OFFSETS[keyword], "OB", value)


def is_legible(header: Dataset, keyword: str) -> bool:
    """Whether a cleaned header's text is what its writer meant. It is not if its character set is unknown."""
    if keyword not in _kept_bytes(header):
        return True
    declared = [name for name in _declared_sets(header) if name in python_encoding and name not in _ASCII_SETS]
    return bool(declared) and _UNDECODED not in str(header.get(keyword))


def choose_character_set(result: Dataset, header: Dataset) -> None:
    """Give a finished result the source's own bytes and character set, or UTF-8 where its own text needs that.

    A result in plain ASCII names no character set: DICOMscope shows no SR that does.
    """
    written = _kept_bytes(header)
    own_text_is_ascii = _is_ascii(result, but=written)
    if not own_text_is_ascii and all(is_legible(header, keyword) for keyword in written):
        return
    del result.SpecificCharacterSet
    if written and any(_declared_sets(header)):
        result.SpecificCharacterSet = _declared_sets(header)
    for keyword, value in written.items():
        result[keyword] = DataElement(keyword, dictionary_VR(keyword), value)
    if not own_text_is_ascii:
        _declare_utf8_in_items(result)


def _declare_utf8_in_items(result: Dataset) -> None:
    """Declare UTF-8 in each item that needs it (PS3.5 7.5.3), beside a name whose encoding is unknown."""
    for element in result:
        for item in element.value if element.VR == "SQ" else ():
            if not _is_ascii(item):
                item.SpecificCharacterSet = UTF8


def _is_ascii(dataset: Dataset, *, but: Collection[str] = ()) -> bool:
    """Return whether all text is ASCII, at any depth, apart from the attributes named. `iterall` is slower."""
    for tag, stored in dataset.items():
        element = stored if isinstance(stored, DataElement) else dataset[tag]
        if element.VR == "SQ" and not all(_is_ascii(item, but=but) for item in element.value):
            return False
        is_text = element.VR in CUSTOMIZABLE_CHARSET_VR
        if is_text and not str(element.value).isascii() and element.keyword not in but:
            return False
    return True


def _has_block(dataset: Dataset) -> bool:
    group, creator = _BLOCK
    return creator in dataset.private_creators(group)


def _declared_sets(dataset: Dataset) -> list[str]:
    if _has_block(dataset):
        value = dataset.private_block(*_BLOCK)[_CHARACTER_SET_OFFSET].value
    else:
        value = dataset.get("SpecificCharacterSet")
    return list(value) if isinstance(value, MultiValue) else [value or ""]


def _kept_bytes(header: Dataset) -> dict[str, bytes]:
    if not _has_block(header):
        return {}
    block = header.private_block(*_BLOCK)
    return {keyword: block[offset].value.rstrip(b"\0") for keyword, offset in _OFFSETS.items() if offset in block}


def _written_bytes(source: Dataset) -> dict[str, bytes]:
    written = {}
    for keyword in _OFFSETS:
        value = getattr(source.get_item(keyword), "value", None)
        if isinstance(value, PersonName):
            value = value.original_string
        if isinstance(value, bytes) and (not value.isascii() or _ESCAPE.encode() in value):
            written[keyword] = value.rstrip(b"\0 ")
    return written
