"""The SEG, and the frame packing that we do ourselves, which is held to highdicom's."""

from copy import deepcopy

import cv2
import highdicom as hd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.pixels import unpack_bits
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, generate_uid

from opgnode_reporting.codes import LATERALITY, site_code
from opgnode_reporting.dicom.frames import binary_frames
from opgnode_reporting.dicom.header import Uids, clean_header
from opgnode_reporting.dicom.profiles import PROFILES, Profile
from opgnode_reporting.dicom.seg import write_seg
from opgnode_reporting.dicom.segments import describe_segments, segments_of
from opgnode_reporting.dicom.streaming import write_in_pieces
from opgnode_reporting.view import View
from tests.reporting.results import BUSY, SIMPLE, assert_valid, write_objects
from tests.support.evidence import box_of, report_of, seen
from tests.support.images import dicom, synthetic
from tests.support.nodes import Bench
from tests.support.peers import Pacs

HEADER = clean_header(dicom())
FRAMES = "PerFrameFunctionalGroupsSequence"


def seg_of(folder, report):
    write_seg(
        folder / "seg.dcm",
        report,
        HEADER,
        Uids(generate_uid(), generate_uid()),
        Profile(seg_even_length=True),
        deflate=False,
    )
    return hd.seg.segread(folder / "seg.dcm")


def frames_by_label(seg):
    labels = [item.SegmentLabel for item in seg.SegmentSequence]
    return dict(zip(labels, seg.pixel_array, strict=True))


def box_around(frame):
    ys, xs = np.nonzero(frame)
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


def whole_mask(segment, view):
    mask = np.zeros((view.rows, view.columns), np.uint8)
    for outline in segment.outlines:
        cv2.fillPoly(mask, [np.round((np.array(outline) - 0.5) * 16).astype(np.int32)], 1, shift=4)
    return mask


def highdicoms_seg(report):
    """The SEG as highdicom builds it alone, from masks of the source's size."""
    view = report.source.view
    segments = segments_of(report)
    source = deepcopy(HEADER)
    source.Rows = view.rows
    source.Columns = view.columns
    return hd.seg.Segmentation(
        source_images=[source],
        pixel_array=np.stack([whole_mask(segment, view) for segment in segments], axis=-1)[None],
        segmentation_type="BINARY",
        segment_descriptions=describe_segments(report, HEADER, segments),
        series_instance_uid=generate_uid(),
        series_number=1,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer="test",
        manufacturer_model_name="test",
        software_versions="1",
        device_serial_number="1",
    )


def decoded_masks(seg):
    return seg.get_pixels_by_source_instance([HEADER.SOPInstanceUID])


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "columns"), [(600, 1200), (599, 1197)])
def test_frames_and_pixels_are_those_of_highdicoms_own_seg(tmp_path, rows, columns):
    slanted = seen("mandibular_canal", ((200.3, 500.7), (480.5, 470.2), (430.9, 560.1)))
    second_unbound = seen("filling", (1100, 40, 1111, 55))
    sinus = seen("maxillary_sinus", (300, 100, 500, 205))
    report = report_of(*BUSY, slanted, second_unbound, sinus, view=View(rows=rows, columns=columns))
    theirs = highdicoms_seg(report)
    assert theirs.NumberOfFrames % 2 == 0  # so that the packing for viewers adds no empty segment

    ours = seg_of(tmp_path, report)

    for keyword in ("SegmentationType", "Rows", "Columns", "NumberOfFrames", "BitsAllocated", "SegmentsOverlap"):
        assert ours[keyword] == theirs[keyword]
    for our_frame, their_frame in zip(ours[FRAMES], theirs[FRAMES], strict=True):
        assert our_frame.SegmentIdentificationSequence == their_frame.SegmentIdentificationSequence
        assert our_frame.DerivationImageSequence == their_frame.DerivationImageSequence
    assert ours.PixelData.rstrip(b"\0") == theirs.PixelData.rstrip(b"\0")
    assert np.array_equal(decoded_masks(ours), decoded_masks(theirs))


@given(st.integers(1, 5), st.integers(3, 12), st.integers(3, 12))
def test_frames_that_end_inside_a_byte_are_packed_without_padding(count, rows, columns):
    frames = []
    expected = np.zeros((count, rows, columns), np.uint8)
    for index in range(count):
        y = index % (rows - 1)
        frames.append([((0.5, y + 0.5), (1.5, y + 0.5), (1.5, y + 1.5), (0.5, y + 1.5))])
        expected[index, y : y + 2, :2] = 1

    packed = b"".join(binary_frames(frames, rows, columns))

    assert len(packed) == np.ceil(expected.size / 8)
    assert np.array_equal(unpack_bits(packed)[: expected.size], expected.ravel())


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("pieces", [[b"ab", b"", b"cd"], [b"abc"], [bytes(5000), b"x"]])
def test_pixel_data_in_pieces_is_whole_and_of_even_length(tmp_path, pieces, deflate):
    dataset = dicom()
    del dataset.PixelData
    whole = b"".join(pieces)

    write_in_pieces(tmp_path / "a.dcm", dataset, len(whole), map(memoryview, pieces), deflate=deflate)

    assert dcmread(tmp_path / "a.dcm").PixelData == whole + bytes(len(whole) % 2)
    assert (tmp_path / "a.dcm").stat().st_size % 2 == 0


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "columns"), [(600, 1200), (599, 1197)])
def test_each_segment_lies_where_its_tooth_does_on_the_whole_source_grid(tmp_path, rows, columns):
    report = report_of(*BUSY, view=View(rows=rows, columns=columns))

    frames = frames_by_label(seg_of(tmp_path, report))

    assert {"Implant 16", "Caries 26", "Mandibular canal, left"} <= frames.keys()
    for tooth in report.teeth:
        frame = frames[f"{tooth.kind.capitalize()} {tooth.fdi}"]
        assert frame.shape == (rows, columns)
        assert box_around(frame) == pytest.approx(tooth.box, abs=1)


def test_an_implant_names_its_tooth_and_a_canal_its_side(tmp_path):
    segments = {item.SegmentLabel: item for item in seg_of(tmp_path, report_of(*BUSY)).SegmentSequence}

    assert segments["Implant 16"].anatomic_regions == [site_code("16")]
    canal = segments["Mandibular canal, left"].SegmentedPropertyTypeCodeSequence[0]
    assert canal.SegmentedPropertyTypeModifierCodeSequence[0].CodeValue == LATERALITY["left"].value


@pytest.mark.parametrize(("profile", "frames", "has_measures"), [("ohif", 2, True), ("standard", 1, False)])
def test_only_the_profile_for_ohif_has_an_empty_segment_and_nominal_measures(tmp_path, profile, frames, has_measures):
    report = report_of(view=View(rows=5, columns=8))

    write_seg(tmp_path / "a", report, HEADER, Uids(generate_uid(), generate_uid()), PROFILES[profile], deflate=False)

    seg = dcmread(tmp_path / "a")
    assert seg.pixel_array.size == frames * 5 * 8
    assert ("PixelMeasuresSequence" in seg.SharedFunctionalGroupsSequence[0]) is has_measures


def test_a_lone_segment_is_named_in_its_frame(tmp_path):
    (frame,) = seg_of(tmp_path, report_of()).PerFrameFunctionalGroupsSequence

    assert frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber == 1


@pytest.mark.parametrize("spacing", [[0.08, 0.09], None])
def test_a_pixel_size_is_the_sources_or_none(tmp_path, spacing):
    write_objects(tmp_path, [seen("36")], source=dicom(ImagerPixelSpacing=spacing))

    elements = dcmread(tmp_path / "seg.dcm").iterall()
    assert [element.value for element in elements if element.keyword == "PixelSpacing"] == (
        [spacing] if spacing else []
    )


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "columns", "frame_count"), [(600, 1200, 31), (596, 1198, 32)])
def test_the_seg_is_packed_so_that_ohif_can_read_it(tmp_path, rows, columns, frame_count):
    write_objects(tmp_path, SIMPLE, source=dicom(synthetic()[:rows, :columns]))

    assert_valid(tmp_path)
    seg = dcmread(tmp_path / "seg.dcm")
    assert seg.pixel_array.shape == (frame_count, rows, columns)
    assert box_around(frames_by_label(seg)["Tooth 36"]) == pytest.approx(box_of("36"), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("compress", [True, False])
def test_a_pacs_gets_the_objects_that_it_asks_for_and_a_small_seg_if_it_may(tmp_path, compress):
    with Pacs(syntaxes=[ExplicitVRLittleEndian, DeflatedExplicitVRLittleEndian]) as pacs:
        bench = Bench(tmp_path, pacs={"address": pacs.address, "objects": "seg,gsps,pdf", "compress": compress})
        bench.receive(dicom())
        bench.work()

    deflated = {dataset.Modality: dataset.file_meta.TransferSyntaxUID.is_deflated for dataset in pacs.datasets}
    assert deflated == {"SEG": compress, "PR": False, "DOC": False}
