"""A drawing for OHIF inside the SR: the findings' outlines, with labels that can be read.

OHIF prints a standard group's label beside its region, without the finding's name, and neighbours' labels cover each
other. It draws the first container whose code value is 126010, in whichever scheme. So this private container, put
before the standard one, is what OHIF draws, while a reader that honours coding schemes passes it over.
"""

from functools import cache

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting.codes import PRIVATE_SCHEME
from opgnode_reporting.dicom.groups import tracking_identifier, with_points
from opgnode_reporting.dicom.variants import variant
from opgnode_reporting.labels import TEXT_OFFSET, Label, LabelLine, arrange_labels
from opgnode_reporting.report import Report
from opgnode_reporting.view import Outline

_DRAWING = hd.sr.ContainerContentItem(
    Code("126010", PRIVATE_SCHEME, "Drawing for viewers"), is_content_continuous=False, relationship_type="CONTAINS"
)
_PART = hd.sr.ContainerContentItem(
    Code("125007", PRIVATE_SCHEME, "Part of the drawing"), is_content_continuous=False, relationship_type="CONTAINS"
)
_SHAPE = Code("shape", PRIVATE_SCHEME, "Drawn shape")


def viewer_drawing(report: Report, header: Dataset, sr_instance_uid: str) -> Dataset:
    """Return the private container. Each of its parts holds one shape or one line of text, in source pixels."""
    shape = _shape_in(header, "CONTAINS")
    anchor = _shape_in(header, "INFERRED FROM")
    text_offset_px = TEXT_OFFSET * report.source.view.columns
    items: list[Dataset] = []
    for label in arrange_labels(report):
        items.extend(with_points(shape, path) for path in _paths(label))
        items.extend(_text(line, anchor, text_offset_px) for line in label.lines)
    items.extend(with_points(shape, measurement.points) for measurement in report.measurements)
    parts = [
        variant(_PART, ContentSequence=[*tracking_identifier(f"Drawing {number}", sr_instance_uid), item])
        for number, item in enumerate(items, 1)
    ]
    return variant(_DRAWING, ContentSequence=parts)


def _paths(label: Label) -> list[Outline]:
    """Close each outline. The first path starts at the text, and so draws the leader line too."""
    first, *others = label.outlines
    text_end, corner = label.leader
    index = first.index(corner)
    with_leader = (text_end, *first[index:], *first[: index + 1])
    return [with_leader, *((*outline, outline[0]) for outline in others)]


def _text(line: LabelLine, anchor: Dataset, offset_px: float) -> Dataset:
    """OHIF writes nothing for a bare shape. For a number it writes the name and value, at the number's shape."""
    number = _percentage(round(line.finding.confidence * 100))
    name = variant(number.name, CodeMeaning=line.text)
    left, top, _, _ = line.box
    point = (left - offset_px, top - offset_px)
    return variant(number, ConceptNameCodeSequence=[name], ContentSequence=[with_points(anchor, (point, point))])


@cache
def _percentage(percent: int) -> hd.sr.NumContentItem:
    name = Code("label", PRIVATE_SCHEME, "Label")
    return hd.sr.NumContentItem(name, percent, codes.UCUM.Percent, relationship_type="CONTAINS")


def _shape_in(header: Dataset, relationship: str) -> hd.sr.ScoordContentItem:
    shape = hd.sr.ScoordContentItem(_SHAPE, "POLYLINE", np.zeros((2, 2)), relationship_type=relationship)
    source_image = hd.sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID)
    shape.ContentSequence = hd.sr.ContentSequence([source_image])
    return shape
