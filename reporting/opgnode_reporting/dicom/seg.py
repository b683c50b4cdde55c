"""Teeth, structures and lesions as a Segmentation on the source's pixel grid."""

import struct
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import cv2
import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from opgnode_reporting import prose
from opgnode_reporting.codes import JAW_REGION, LATERALITY, PRIVATE_SCHEME, STRUCTURES, site_code
from opgnode_reporting.dicom.encoding import code, elements, encoded, set_sequence
from opgnode_reporting.dicom.header import Uids, finish, identity
from opgnode_reporting.dicom.large import write_in_pieces
from opgnode_reporting.report import Report
from opgnode_reporting.view import Outline, View
from opgnode_reporting.vocabulary import TERMS, Colour

_ANATOMY, _LESION, _OBJECT = (
    codes.SCT.AnatomicalStructure,
    codes.SCT.MorphologicallyAbnormalStructure,
    codes.SCT.PhysicalObject,
)
_TOOTH_COLOURS = (235, 225, 190), (185, 215, 235)
_STRUCTURE_COLOURS = {"maxillary_sinus": (120, 190, 180), "mandibular_canal": (230, 190, 120)}
_STAND_IN_PX = 8
_FULL, _MOST_BYTES = 255, 300_000_000


@dataclass(frozen=True)
class _Segment:
    label: str
    category: Code
    type: Code
    colour: Colour
    outlines: Sequence[Outline]
    site: Code | None = None
    side: Code | None = None


def write_seg(
    path: Path,
    report: Report,
    header: Dataset,
    uids: Uids,
    *,
    deflate: bool,
    viewer_geometry: bool,
    viewer_packing: bool,
) -> None:
    """`viewer_geometry` adds a pixel size and an orientation that the source does not state; OHIF needs both.

    `viewer_packing` avoids two faults of OHIF's. It smears a frame that starts inside a byte, so such sizes take a byte
    a pixel. And it never loads pixel data that ends in a padding byte, so an empty segment makes the length even.
    """
    view = report.source.view
    segments = list(_segments(report)) or [_nothing("Nothing outlined")]
    pixels = view.rows * view.columns
    as_bytes = viewer_packing and pixels % 8 > 0 and len(segments) * pixels <= _MOST_BYTES
    if viewer_packing and len(segments) * (pixels if as_bytes else pixels // 8) % 2:
        segments.append(_nothing("(empty)"))
    # highdicom wants every mask at once, at full size. It lays out a tiny stand-in, and the rest is ours.
    stand_in = deepcopy(header)
    stand_in.Rows = stand_in.Columns = _STAND_IN_PX
    result = hd.seg.Segmentation(
        source_images=[stand_in],
        pixel_array=np.ones((1, _STAND_IN_PX, _STAND_IN_PX, 1), np.uint8),
        segmentation_type="FRACTIONAL" if as_bytes else "BINARY",
        fractional_type="OCCUPANCY",
        max_fractional_value=_FULL,
        segment_descriptions=[hd.seg.SegmentDescription(1, "-", _ANATOMY, JAW_REGION, "MANUAL")],
        content_label="OPGNODE",
        content_description=prose.standing(report),
        **identity(report, uids, series_number=9002),
    )
    result.Rows, result.Columns = view.rows, view.columns
    del result.PixelData
    _set_segments(result, report, segments)
    result.PatientOrientation = _patient_orientation(view)
    result.ImageComments = prose.notice(report)
    if viewer_geometry:
        _add_viewer_geometry(result, report)
    frames = (_byte_frames if as_bytes else packed_frames)([one.outlines for one in segments], view.rows, view.columns)
    length = -(-len(segments) * pixels // (1 if as_bytes else 8))
    write_in_pieces(path, finish(result, header, report, "dental outlines"), length, frames, deflate=deflate)


def packed_frames(frames: Sequence[Sequence[Outline]], rows: int, columns: int) -> Iterator[memoryview]:
    """One bit a pixel, and no padding between frames, so a frame can start inside a byte (PS3.5 8.1.1)."""
    lead, carried = 0, 0
    for outlines in frames:
        whole_bytes, left_over = divmod(lead + rows * columns, 8)
        packed = np.zeros(whole_bytes + 1, np.uint8)
        packed[0] = carried
        for first, band in _bands(outlines, rows, columns):
            start, shift = divmod(lead + first, 8)
            bits = np.packbits(np.concatenate([np.zeros(shift, np.uint8), band]), bitorder="little")
            packed[start : start + len(bits)] |= bits
        lead, carried = left_over, int(packed[-1])
        yield packed[:-1].data
    yield memoryview(bytes([carried] if lead else []))


def _byte_frames(frames: Sequence[Sequence[Outline]], rows: int, columns: int) -> Iterator[memoryview]:
    """Each is valid until the next is asked for."""
    values = np.zeros(rows * columns, np.uint8)
    for outlines in frames:
        bands = list(_bands(outlines, rows, columns))
        for first, band in bands:
            values[first : first + len(band)] |= band * _FULL
        yield values.data
        for first, band in bands:
            values[first : first + len(band)] = 0


def _bands(outlines: Sequence[Outline], rows: int, columns: int) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """For each outline, the index of the first pixel of the rows that it touches, and those rows as 0 and 1."""
    for outline in outlines:
        centres = np.array(outline) - 0.5
        top = int(np.clip(centres[:, 1].min(), 0, rows - 1))
        band = np.zeros((int(np.clip(centres[:, 1].max() + 2, top + 1, rows)) - top, columns), np.uint8)
        cv2.fillPoly(band, [np.round((centres - (0, top)) * 16).astype(np.int32)], 1, shift=4)
        yield top * columns, band.ravel()


def _nothing(label: str) -> _Segment:
    return _Segment(label, _ANATOMY, JAW_REGION, (0, 0, 0), ())


def _segments(report: Report) -> Iterator[_Segment]:
    for tooth in report.teeth:
        label, site = f"{tooth.kind.capitalize()} {tooth.fdi}", site_code(tooth.fdi)
        if tooth.kind == "tooth":
            yield _Segment(label, _ANATOMY, site, _TOOTH_COLOURS[tooth.fdi.column % 2], [tooth.outline])
        else:
            term = TERMS["status", tooth.kind]
            yield _Segment(label, _OBJECT, term.code, term.colour, [tooth.outline], site)
    for name, side in dict.fromkeys((item.name, item.side) for item in report.structures):
        outlines = [item.outline for item in report.structures if (item.name, item.side) == (name, side)]
        kind = STRUCTURES[name]
        yield _Segment(
            f"{kind.meaning}, {side}", _ANATOMY, kind, _STRUCTURE_COLOURS[name], outlines, None, LATERALITY[side]
        )
    for finding in (finding for finding in report.findings if finding.lesions):
        term, site = finding.term, site_code(finding.location)
        yield _Segment(f"{term.words} {finding.location}", _LESION, term.code, term.colour, finding.lesions, site)
    if report.unbound:
        kind = Code("unbound", PRIVATE_SCHEME, "Not bound to a tooth number")
        yield _Segment(kind.meaning, _LESION, kind, (255, 255, 255), [item.outline for item in report.unbound])


def _describe(report: Report, segment: _Segment, number: int) -> bytes:
    name, version, family = report.algorithm.name, report.algorithm.version, code(codes.DCM.ArtificialIntelligence)
    sides = [code(segment.side)] if segment.side else []
    return elements(
        SegmentNumber=struct.pack("<H", number),
        SegmentLabel=segment.label,
        SegmentedPropertyCategoryCodeSequence=[code(segment.category)],
        SegmentedPropertyTypeCodeSequence=[code(segment.type, SegmentedPropertyTypeModifierCodeSequence=sides)],
        SegmentAlgorithmType="SEMIAUTOMATIC" if report.review else "AUTOMATIC",
        SegmentAlgorithmName=name,
        SegmentationAlgorithmIdentificationSequence=[
            elements(AlgorithmFamilyCodeSequence=[family], AlgorithmName=name, AlgorithmVersion=version)
        ],
        AnatomicRegionSequence=[code(segment.site)] if segment.site else [],
        RecommendedDisplayCIELabValue=struct.pack("<3H", *hd.color.CIELabColor.from_rgb(*segment.colour).value),
    )


def _set_segments(result: Dataset, report: Report, segments: Sequence[_Segment]) -> None:
    """Each has one frame, derived from the source just as the stand-in's first."""
    derived = [encoded(result.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0])]
    frames = (
        elements(
            DerivationImageSequence=derived,
            FrameContentSequence=[elements(DimensionIndexValues=struct.pack("<I", number))],
            SegmentIdentificationSequence=[elements(ReferencedSegmentNumber=struct.pack("<H", number))],
        )
        for number in range(1, len(segments) + 1)
    )
    del result.SharedFunctionalGroupsSequence[0].SegmentIdentificationSequence
    result.NumberOfFrames, result.SegmentsOverlap = len(segments), "YES" if len(segments) > 1 else "NO"
    set_sequence(result, "SegmentSequence", (_describe(report, one, n) for n, one in enumerate(segments, 1)))
    set_sequence(result, "PerFrameFunctionalGroupsSequence", frames)


def _patient_orientation(view: View) -> list[str]:
    across, down = "R" if view.mirrored else "L", "H" if view.upside_down else "F"
    return [down, across] if view.transposed else [across, down]


def _add_viewer_geometry(result: Dataset, report: Report) -> None:
    spacing, measures, orientation = report.source.spacing, Dataset(), Dataset()
    sizes = (spacing.between_rows_mm, spacing.between_columns_mm) if spacing else (1, 1)
    measures.PixelSpacing = [f"{size:.10g}" for size in sizes]
    measures.SliceThickness = 1
    orientation.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    shared = result.SharedFunctionalGroupsSequence[0]
    shared.PixelMeasuresSequence, shared.PlaneOrientationSequence = [measures], [orientation]
