"""Teeth, structures and lesions as a Segmentation on the source's pixel grid."""

import math
from collections.abc import Sequence
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from opgnode_reporting import prose
from opgnode_reporting.dicom.frames import binary_frames
from opgnode_reporting.dicom.header import Uids, without_names
from opgnode_reporting.dicom.instance import CONTENT_LABEL, SeriesNumber, complete_header, instance_arguments
from opgnode_reporting.dicom.profiles import Profile
from opgnode_reporting.dicom.segments import Segment, describe_segments, empty_segment, segments_of
from opgnode_reporting.dicom.streaming import write_in_pieces
from opgnode_reporting.report import Report, Spacing
from opgnode_reporting.view import View

_PLACEHOLDER_SIZE_PX = 8


def write_seg(path: Path, report: Report, header: Dataset, uids: Uids, profile: Profile, *, deflate: bool) -> None:
    """Write a binary SEG, with one frame of the source's size for each segment. No pixel size is invented."""
    view = report.source.view
    segments = segments_of(report) or [empty_segment("Nothing outlined")]
    while profile.seg_even_length and _length_bytes(len(segments), view) % 2:
        segments.append(empty_segment("(empty)"))
    seg = _seg_without_pixels(report, header, uids, segments)
    if report.source.spacing or profile.seg_measures_without_spacing:
        _add_pixel_measures(seg, report.source.spacing)
    pixel_data = binary_frames([segment.outlines for segment in segments], view.rows, view.columns)
    write_in_pieces(path, seg, _length_bytes(len(segments), view), pixel_data, deflate=deflate)


def _length_bytes(frames: int, view: View) -> int:
    return math.ceil(frames * view.rows * view.columns / 8)


def _seg_without_pixels(report: Report, header: Dataset, uids: Uids, segments: Sequence[Segment]) -> Dataset:
    """Have highdicom build the SEG around tiny placeholder masks, and then give it the source's size.

    The placeholders are full, so each segment gets its frame, and several segments are declared to overlap.
    """
    source = without_names(header)
    source.Rows = _PLACEHOLDER_SIZE_PX
    source.Columns = _PLACEHOLDER_SIZE_PX
    seg = hd.seg.Segmentation(
        source_images=[source],
        pixel_array=np.ones((1, source.Rows, source.Columns, len(segments)), np.uint8),
        segmentation_type="BINARY",
        segment_descriptions=describe_segments(report, header, segments),
        content_label=CONTENT_LABEL,
        content_description=prose.short_status(report),
        **instance_arguments(report, uids, SeriesNumber.SEG),
    )
    del seg.PixelData
    _name_the_segment_in_each_frame(seg)
    _add_nominal_plane(seg)
    view = report.source.view
    seg.Rows = view.rows
    seg.Columns = view.columns
    seg.PatientOrientation = _patient_orientation(view)
    seg.ImageComments = " ".join(prose.notice(report))
    complete_header(seg, header, report, "dental outlines")
    return seg


def _name_the_segment_in_each_frame(seg: Dataset) -> None:
    """Move a lone segment's number from the shared groups to its frame, so that viewers always get one layout."""
    (shared,) = seg.SharedFunctionalGroupsSequence
    if "SegmentIdentificationSequence" in shared:
        (frame,) = seg.PerFrameFunctionalGroupsSequence
        frame.SegmentIdentificationSequence = shared.SegmentIdentificationSequence
        del shared.SegmentIdentificationSequence


def _patient_orientation(view: View) -> list[str]:
    across = "R" if view.mirrored else "L"
    down = "H" if view.upside_down else "F"
    return [down, across] if view.transposed else [across, down]


def _add_nominal_plane(seg: Dataset) -> None:
    """Add a position and an orientation, which viewers require. With no frame of reference, they measure nothing."""
    orientation = Dataset()
    orientation.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    (shared,) = seg.SharedFunctionalGroupsSequence
    shared.PlaneOrientationSequence = [orientation]
    position = Dataset()
    position.ImagePositionPatient = [0, 0, 0]
    for frame in seg.PerFrameFunctionalGroupsSequence:
        frame.PlanePositionSequence = [position]
        (segment,) = frame.SegmentIdentificationSequence
        frame.FrameContentSequence[0].DimensionIndexValues = [segment.ReferencedSegmentNumber, 1]
    by_segment = seg.DimensionIndexSequence[0]
    by_position = Dataset()
    by_position.DimensionOrganizationUID = by_segment.DimensionOrganizationUID
    by_position.DimensionIndexPointer = Tag("ImagePositionPatient")
    by_position.FunctionalGroupPointer = Tag("PlanePositionSequence")
    seg.DimensionIndexSequence = [by_segment, by_position]


def _add_pixel_measures(seg: Dataset, spacing: Spacing | None) -> None:
    measures = Dataset()
    measures.SliceThickness = 1
    measures.SpacingBetweenSlices = 1
    if spacing:
        measures.PixelSpacing = [f"{spacing.between_rows_mm:.10g}", f"{spacing.between_columns_mm:.10g}"]
    (shared,) = seg.SharedFunctionalGroupsSequence
    shared.PixelMeasuresSequence = [measures]
