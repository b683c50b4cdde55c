"""What we encode ourselves for speed, held against the libraries that we would otherwise use."""

import io

import highdicom as hd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom import dcmread
from pydicom.filereader import read_dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from opgnode_reporting.codes import LATERALITY, PRIVATE_SCHEME, site_code
from opgnode_reporting.dicom import content, seg
from opgnode_reporting.dicom.encoding import encoded
from opgnode_reporting.dicom.header import Uids, clean_header
from opgnode_reporting.dicom.large import write_in_pieces
from opgnode_reporting.dicom.sr import finding_group
from opgnode_reporting.overlay.png import write_png
from opgnode_reporting.report import Distance, Finding
from tests.support.evidence import report_of
from tests.support.images import dicom


def test_a_findings_group_is_highdicoms_tid_1410():
    header, report, outline = clean_header(dicom()), report_of(), ((1.5, 2), (30, 2), (30, 41.2))
    triple = {"location": "sinus_left", "field": "finding", "value": "opacification"}
    distance = Distance(start=(0, 0), end=(1, 1), px=1, mm=1.3)
    finding = Finding(**triple, confidence=0.87, evidence=("d1",), outline=outline, distance=distance)
    name, source = " ".join(finding.triple), hd.sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID)
    (theirs,) = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(generate_uid(entropy_srcs=["1.3", name]), name),
        referenced_region=hd.sr.ImageRegion("POLYLINE", np.array([*outline, outline[0]]), source),
        finding_type=finding.term.code,
        finding_sites=[hd.sr.FindingSite(site_code("sinus_left"), LATERALITY["left"])],
        algorithm_id=hd.sr.AlgorithmIdentification("opgnode", "1", [f"sha256={'ab' * 32}"]),
        measurements=[
            hd.sr.Measurement(codes.DCM.CertaintyOfFinding, 87, codes.UCUM.Percent),
            hd.sr.Measurement(codes.DCM.Distance, 1.3, codes.UCUM.Millimeter),
        ],
        qualitative_evaluations=[
            hd.sr.QualitativeEvaluation(Code("term", PRIVATE_SCHEME, "Report term"), finding.term.private_code)
        ],
    )
    assert finding_group(report, header, Uids("1.2", "1.3"), finding) == encoded(theirs)


def test_a_segments_description_is_highdicoms():
    site, algorithm = (
        site_code("16"),
        hd.AlgorithmIdentificationSequence("opgnode", codes.DCM.ArtificialIntelligence, "1"),
    )
    theirs = hd.seg.SegmentDescription(
        *(3, "Implant 16", codes.SCT.PhysicalObject, codes.SCT.Tooth, "AUTOMATIC", algorithm),
        anatomic_regions=[site],
        display_color=hd.color.CIELabColor.from_rgb(9, 99, 199),
    )
    ours = seg._Segment("Implant 16", codes.SCT.PhysicalObject, codes.SCT.Tooth, (9, 99, 199), (), site)
    assert seg._describe(report_of(), ours, 3) == encoded(theirs)


@given(st.text(st.characters(exclude_categories=["C"]), min_size=1).map(str.strip).filter(bool))
def test_any_words_come_back(words):
    item = io.BytesIO(content.text(content.CONTAINS, codes.DCM.Comment, words))
    assert read_dataset(item, False, True, parent_encoding=["UTF8"]).TextValue == words


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("pieces", [[b"ab", b"", b"cd"], [b"abc"], [bytes(5000), b"x"]])
def test_pixel_data_in_pieces_is_whole_and_of_even_length(tmp_path, pieces, deflate):
    dataset, whole = dicom(), b"".join(pieces)
    del dataset.PixelData
    write_in_pieces(tmp_path / "a.dcm", dataset, len(whole), map(memoryview, pieces), deflate=deflate)
    assert dcmread(tmp_path / "a.dcm").PixelData == whole + bytes(len(whole) % 2)
    assert (tmp_path / "a.dcm").stat().st_size % 2 == 0


def test_the_png_is_lossless(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 13, 3), np.uint8)
    write_png(tmp_path / "a.png", Image.fromarray(pixels), "ours")
    with Image.open(tmp_path / "a.png") as picture:
        assert (picture.info, np.asarray(picture).tolist()) == ({"Software": "ours"}, pixels.tolist())
