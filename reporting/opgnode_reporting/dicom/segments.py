"""What the SEG holds: a segment for each tooth, each structure and each finding with lesions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import JAW_REGION, LATERALITY, PRIVATE_SCHEME, STRUCTURES, site_code
from opgnode_reporting.dicom.variants import variant
from opgnode_reporting.report import Finding, Report, SeenTooth
from opgnode_reporting.view import Outline
from opgnode_reporting.vocabulary import TERMS, Colour, Priority
from opgnode_reporting.wording import Wording

_ANATOMY = codes.SCT.AnatomicalStructure
_LESION = codes.SCT.MorphologicallyAbnormalStructure
_OBJECT = codes.SCT.PhysicalObject
_UNBOUND = Code("unbound", PRIVATE_SCHEME, "Not bound to a tooth number")

_TOOTH_COLOURS = ((235, 225, 190), (185, 215, 235))
"""Neighbours alternate between sand and blue."""
_STRUCTURE_COLOURS = {"maxillary_sinus": (120, 190, 180), "mandibular_canal": (230, 190, 120)}
_WHITE = (255, 255, 255)
_BLACK = (0, 0, 0)


@dataclass(frozen=True)
class Segment:
    """One segment, whose one frame is its outlines filled. They are in source pixels."""

    label: str
    category: Code
    type: Code
    colour: Colour
    outlines: Sequence[Outline]
    site: Code | None = None
    laterality: Code | None = None


def segments_of(report: Report) -> list[Segment]:
    """Return the segments for teeth, structures and lesions, and one for all that is bound to no tooth."""
    segments = [_tooth_segment(tooth, report.wording) for tooth in report.teeth]
    segments += _structure_segments(report)
    segments += [_lesion_segment(finding, report.wording) for finding in report.findings if finding.lesions]
    if report.unbound:
        outlines = [item.outline for item in report.unbound]
        segments.append(Segment(_UNBOUND.meaning, _LESION, _UNBOUND, _WHITE, outlines))
    return segments


def empty_segment(label: str) -> Segment:
    """Return a segment that covers no pixel."""
    return Segment(label, _ANATOMY, JAW_REGION, _BLACK, outlines=())


def describe_segments(report: Report, segments: Sequence[Segment]) -> list[Any]:
    """Return the items of the Segment Sequence, numbered from 1."""
    algorithm = hd.AlgorithmIdentificationSequence(
        name=report.algorithm.name, family=codes.DCM.ArtificialIntelligence, version=report.algorithm.version
    )
    pattern = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label="pattern",
        segmented_property_category=_ANATOMY,
        segmented_property_type=JAW_REGION,
        algorithm_type="SEMIAUTOMATIC" if report.review else "AUTOMATIC",
        algorithm_identification=algorithm,
    )
    return [_describe(pattern, number, segment) for number, segment in enumerate(segments, 1)]


def _describe(pattern: Dataset, number: int, segment: Segment) -> Dataset:
    type_code = _concept(segment.type)
    if segment.laterality:
        type_code = variant(type_code, SegmentedPropertyTypeModifierCodeSequence=[_concept(segment.laterality)])
    description = variant(
        pattern,
        SegmentNumber=number,
        SegmentLabel=segment.label,
        SegmentedPropertyCategoryCodeSequence=[_concept(segment.category)],
        SegmentedPropertyTypeCodeSequence=[type_code],
        RecommendedDisplayCIELabValue=list(_cielab(segment.colour)),
    )
    if segment.site:
        description.AnatomicRegionSequence = [_concept(segment.site)]
    return description


def _concept(code: Code) -> Dataset:
    """Two codes are equal whatever their meanings, so a code itself would not do as the key."""
    return _coded_concept(code.value, code.scheme_designator, code.meaning)


_coded_concept = cache(hd.sr.CodedConcept)


@cache
def _cielab(colour: Colour) -> tuple[int, int, int]:
    return hd.color.CIELabColor.from_rgb(*colour).value


def _tooth_segment(tooth: SeenTooth, wording: Wording) -> Segment:
    label = f"{tooth.kind.capitalize()} {wording.tooth(tooth.fdi)}"
    site = site_code(tooth.fdi)
    if tooth.kind == "tooth":
        return Segment(label, _ANATOMY, site, _TOOTH_COLOURS[tooth.fdi.column % 2], [tooth.outline])
    term = TERMS["status", tooth.kind]
    return Segment(label, _OBJECT, term.code, term.colour, [tooth.outline], site=site)


def _structure_segments(report: Report) -> list[Segment]:
    """A structure that was outlined in several pieces is one segment."""
    pieces = defaultdict(list)
    for structure in report.structures:
        pieces[structure.name, structure.side].append(structure.outline)
    segments = []
    for (name, side), outlines in pieces.items():
        code = STRUCTURES[name]
        label = f"{code.meaning}, {side}"
        segments.append(Segment(label, _ANATOMY, code, _STRUCTURE_COLOURS[name], outlines, laterality=LATERALITY[side]))
    return segments


def _lesion_segment(finding: Finding, wording: Wording) -> Segment:
    term = finding.term
    label = f"{prose.term_words(term, possible=finding.possible)} {wording.short_name(finding.location)}"
    category = _OBJECT if term.priority is Priority.TREATMENT else _LESION
    return Segment(label, category, term.code, term.colour, finding.lesions, site=site_code(finding.location))
