"""What the SEG holds: a segment for each tooth, each structure and each finding with lesions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import JAW_REGION, LATERALITY, PRIVATE_SCHEME, STRUCTURES, site_code, site_laterality
from opgnode_reporting.dicom.instance import long_string, tracking_uid
from opgnode_reporting.kinds import Colour, Priority
from opgnode_reporting.report import Finding, Report, SeenTooth
from opgnode_reporting.view import Outline
from opgnode_reporting.vocabulary import TERMS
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
    locations: Sequence[str] = ()
    """The teeth or the region that it is at."""
    laterality: Code | None = None
    id: str | None = None
    """Of its tooth or its finding."""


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


def describe_segments(report: Report, header: Dataset, segments: Sequence[Segment]) -> list[hd.seg.SegmentDescription]:
    """Return the items of the Segment Sequence, numbered from 1."""
    algorithm = hd.AlgorithmIdentificationSequence(
        name=report.algorithm.name, family=codes.DCM.ArtificialIntelligence, version=report.algorithm.version
    )
    return [
        hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=long_string(segment.label),
            segmented_property_category=segment.category,
            segmented_property_type=_property_type(segment),
            algorithm_type="SEMIAUTOMATIC" if report.review else "AUTOMATIC",
            algorithm_identification=algorithm,
            tracking_id=segment.id,
            tracking_uid=tracking_uid(segment.id, header) if segment.id else None,
            anatomic_regions=[_region(location) for location in segment.locations] or None,
            display_color=hd.color.CIELabColor.from_rgb(*segment.colour),
        )
        for number, segment in enumerate(segments, 1)
    ]


def _property_type(segment: Segment) -> hd.sr.CodedConcept:
    concept = hd.sr.CodedConcept.from_code(segment.type)
    if segment.laterality:
        concept.SegmentedPropertyTypeModifierCodeSequence = [hd.sr.CodedConcept.from_code(segment.laterality)]
    return concept


def _region(location: str) -> hd.sr.CodedConcept:
    """Return the code of a tooth or a region, with its side if the code does not say that."""
    concept = hd.sr.CodedConcept.from_code(site_code(location))
    side = site_laterality(location)
    if side:
        concept.AnatomicRegionModifierSequence = [hd.sr.CodedConcept.from_code(side)]
    return concept


def _tooth_segment(tooth: SeenTooth, wording: Wording) -> Segment:
    label = f"{tooth.kind.capitalize()} {wording.tooth(tooth.fdi)}"
    if tooth.kind == "tooth":
        colour = _TOOTH_COLOURS[tooth.fdi.column % 2]
        return Segment(label, _ANATOMY, site_code(tooth.fdi), colour, [tooth.outline], id=tooth.id)
    term = TERMS["status", tooth.kind]
    return Segment(label, _OBJECT, term.code, term.colour, [tooth.outline], [tooth.fdi], id=tooth.id)


def _structure_segments(report: Report) -> list[Segment]:
    """Return one segment for each structure and side, even if it was outlined in several pieces."""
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
    return Segment(label, category, term.code, term.colour, finding.lesions, finding.locations, id=finding.id)
