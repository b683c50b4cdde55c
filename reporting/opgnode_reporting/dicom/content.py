"""SR content items (PS3.3 C.17.3)."""

import struct
from collections.abc import Iterable

import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from opgnode_reporting.dicom.encoding import code, elements
from opgnode_reporting.view import Outline

Item = bytes

CONTAINS, MODIFIER, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"
_SOURCE = Code("260753009", "SCT", "Source")


def container(name: Code, items: Iterable[Item], *, continuous: bool = False, template: str = "") -> Item:
    continuity = "CONTINUOUS" if continuous else "SEPARATE"
    templates = [elements(MappingResource="DCMR", TemplateIdentifier=template)] if template else []
    return _item(CONTAINS, "CONTAINER", name, items, ContinuityOfContent=continuity, ContentTemplateSequence=templates)


def text(link: str, name: Code, words: str) -> Item:
    return _item(link, "TEXT", name, (), TextValue=words)


def concept(link: str, name: Code, value: Code, *children: Item) -> Item:
    return _item(link, "CODE", name, children, ConceptCodeSequence=[code(value)])


def number(name: Code, value: float, unit: Code, *children: Item) -> Item:
    measured = elements(
        MeasurementUnitsCodeSequence=[code(unit)],
        FloatingPointValue=struct.pack("<d", value) if isinstance(value, float) else [],
        NumericValue=repr(float(value)),
    )
    return _item(CONTAINS, "NUM", name, children, MeasuredValueSequence=[measured])


def polyline(link: str, name: Code, points: Outline, image: Dataset) -> Item:
    uids = elements(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
    source = _item("SELECTED FROM", "IMAGE", _SOURCE, (), ReferencedSOPSequence=[uids])
    return _item(link, "SCOORD", name, [source], GraphicData=np.array(points, "<f4").tobytes(), GraphicType="POLYLINE")


def tracking(name: str, sop_instance_uid: str) -> list[Item]:
    uid = generate_uid(entropy_srcs=[sop_instance_uid, name])
    unique = _item(CONTEXT, "UIDREF", codes.DCM.TrackingUniqueIdentifier, (), UID=uid)
    return [text(CONTEXT, codes.DCM.TrackingIdentifier, name), unique]


def _item(link: str, kind: str, name: Code, children: Iterable[Item], **values: str | bytes | list[bytes]) -> Item:
    concept_name = [code(name)]
    return elements(
        RelationshipType=link,
        ValueType=kind,
        ConceptNameCodeSequence=concept_name,
        ContentSequence=list(children),
        **values,
    )
