"""A drawing for OHIF inside the SR: the findings' outlines, with labels that can be read.

OHIF prints a standard group's label beside its region, without the finding's name, and neighbours' labels cover each
other. It draws the first container whose code value is 126010, in whichever scheme. So this private container, put
before the standard one, is what OHIF draws, while a reader that honours coding schemes passes it over.
"""

from collections.abc import Iterator

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting.codes import PRIVATE_SCHEME
from opgnode_reporting.dicom.content import CONTAINS, Item, container, number, polyline, tracking
from opgnode_reporting.labels import TEXT_OFFSET, Label, arrange_labels
from opgnode_reporting.report import Report

_DRAWING = Code("126010", PRIVATE_SCHEME, "Drawing for viewers")
_PART = Code("125007", PRIVATE_SCHEME, "Part of the drawing")
_SHAPE = Code("shape", PRIVATE_SCHEME, "Drawn shape")


def callouts(report: Report, header: Dataset, sop_instance_uid: str) -> Item:
    items = (item for label in arrange_labels(report) for item in _items(header, label, report.source.view.columns))
    parts = (container(_PART, [*tracking(f"Drawing {n}", sop_instance_uid), item]) for n, item in enumerate(items, 1))
    return container(_DRAWING, parts)


def _items(header: Dataset, label: Label, columns: int) -> Iterator[Item]:
    """OHIF writes nothing for a bare shape. For a number it writes the name and value, at the number's shape."""
    (first, *others), (start, corner) = label.outlines, label.leader
    at = first.index(corner)
    for path in ((start, *first[at:], *first[: at + 1]), *((*outline, outline[0]) for outline in others)):
        yield polyline(CONTAINS, _SHAPE, path, header)
    for line in label.lines:
        name, percent = Code("label", PRIVATE_SCHEME, line.text), round(line.finding.confidence * 100)
        x, y = (edge - TEXT_OFFSET * columns for edge in line.box[:2])
        yield number(name, percent, codes.UCUM.Percent, polyline("INFERRED FROM", _SHAPE, ((x, y), (x, y)), header))
