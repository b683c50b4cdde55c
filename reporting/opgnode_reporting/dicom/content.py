"""SR content items (PS3.3 C.17.3), encoded at once in explicit VR little endian and UTF-8.

A report has hundreds. As pydicom data sets they took longer to build and write than the networks take to run. A test
holds a group of them to what highdicom's TID 1410 gives.
"""

import struct
from collections.abc import Iterable
from functools import cache

import numpy as np
from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.tag import Tag
from pydicom.uid import generate_uid

from opgnode_reporting.view import Outline

Item = bytes

CONTAINS, MODIFIER, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"
_SOURCE = Code("260753009", "SCT", "Source")
_SHORT_CODE_CHARS = 16


def container(name: Code, items: Iterable[Item], *, continuous: bool = False, template: str = "") -> Item:
    continuity = "CONTINUOUS" if continuous else "SEPARATE"
    templates = [_dataset(MappingResource="DCMR", TemplateIdentifier=template)] if template else []
    return _item(CONTAINS, "CONTAINER", name, items, ContinuityOfContent=continuity, ContentTemplateSequence=templates)


def text(link: str, name: Code, words: str) -> Item:
    return _item(link, "TEXT", name, (), TextValue=words)


def concept(link: str, name: Code, value: Code, *children: Item) -> Item:
    return _item(link, "CODE", name, children, ConceptCodeSequence=[_code(*value[:3])])


def number(name: Code, value: float, unit: Code, *children: Item) -> Item:
    measured = _dataset(
        MeasurementUnitsCodeSequence=[_code(*unit[:3])],
        FloatingPointValue=struct.pack("<d", value) if isinstance(value, float) else [],
        NumericValue=repr(float(value)),
    )
    return _item(CONTAINS, "NUM", name, children, MeasuredValueSequence=[measured])


def polyline(link: str, name: Code, points: Outline, image: Dataset) -> Item:
    uids = _dataset(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
    source = _item("SELECTED FROM", "IMAGE", _SOURCE, (), ReferencedSOPSequence=[uids])
    return _item(link, "SCOORD", name, [source], GraphicData=np.array(points, "<f4").tobytes(), GraphicType="POLYLINE")


def tracking(name: str, sop_instance_uid: str) -> list[Item]:
    uid = generate_uid(entropy_srcs=[sop_instance_uid, name])
    unique = _item(CONTEXT, "UIDREF", codes.DCM.TrackingUniqueIdentifier, (), UID=uid)
    return [text(CONTEXT, codes.DCM.TrackingIdentifier, name), unique]


def encoded(item: Dataset) -> Item:
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = False, True
    write_dataset(file, item, "ISO_IR 192")
    return bytes(file.getvalue())


def set_content(document: Dataset, items: Iterable[Item]) -> None:
    """pydicom parses the items only if somebody looks at them, or writes the document in another encoding."""
    tag, value = Tag("ContentSequence"), _sequence(items)
    document[tag] = RawDataElement(tag, "SQ", len(value), value, 0, False, True)
    document.set_original_encoding(False, True, ["UTF8"])


def _item(link: str, kind: str, name: Code, children: Iterable[Item], **values: str | bytes | list[bytes]) -> Item:
    concept_name = [_code(*name[:3])]
    return _dataset(
        RelationshipType=link,
        ValueType=kind,
        ConceptNameCodeSequence=concept_name,
        ContentSequence=list(children),
        **values,
    )


def _code(value: str, scheme: str, meaning: str) -> bytes:
    keyword = "CodeValue" if len(value) <= _SHORT_CODE_CHARS else "LongCodeValue"
    return _dataset(**{keyword: value}, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def _dataset(**values: str | bytes | list[bytes]) -> bytes:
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
