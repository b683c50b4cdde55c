"""What holds for every result object: it is valid, and is filed under the source's patient and study."""

import pypdf
import pytest
from pydicom import dcmread

from opgnode_reporting.causes import UPSIDE_DOWN
from tests.reporting.results import BUSY, assert_valid, result_files, write_objects
from tests.support.evidence import dentition, seen
from tests.support.images import dicom
from tests.support.programs import run, validation_errors

pytestmark = pytest.mark.slow

TYPE_2 = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)  # fmt: skip


@pytest.mark.parametrize(
    ("detections", "facts"),
    [
        pytest.param(BUSY, {"millimetres": True}, id="busy"),
        pytest.param(dentition(), {}, id="no findings"),
        pytest.param([seen("maxillary_sinus", (300, 100, 500, 205))], {}, id="no teeth"),
        pytest.param([], {}, id="nothing at all"),
        pytest.param(BUSY, {"withheld": True, "warnings": (UPSIDE_DOWN(),)}, id="withheld"),
    ],
)
def test_validators_accept_every_kind_of_result(tmp_path, detections, facts):
    write_objects(tmp_path, detections, facts=facts)

    assert_valid(tmp_path)
    dump = run("dsrdump", "+Pl", tmp_path / "sr.dcm")
    assert "UNVERIFIED" in dump.stdout
    assert "miss most caries" in dump.stdout


def test_validators_accept_the_optional_objects_and_each_names_its_notation(tmp_path):
    write_objects(tmp_path, BUSY, wanted=("gsps", "pdf"))

    assert len(result_files(tmp_path)) == 5
    assert_valid(tmp_path)
    text = run("dsrdump", "+Pl", tmp_path / "sr.dcm").stdout
    assert text.index("Needs attention") < text.index("Drawing for viewers") < text.index("Imaging Measurements")
    for file in result_files(tmp_path):
        assert "SpecificCharacterSet" not in dcmread(file)
        assert "FDI" in dcmread(file).SeriesDescription
    assert "FDI notation" in text
    assert "FDI notation" in (tmp_path / "fhir.json").read_text()


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Jörg"),
        ("ISO 2022 IR 100", "Müller^Jörg"),
        ("ISO_IR 144", "Иванова^Анна"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
        ("ISO_IR 192", "O'Nęill^<b>"),
    ],
)
def test_results_are_filed_under_the_sources_patient_in_any_character_set(tmp_path, charset, name):
    source = dicom(SpecificCharacterSet=charset, PatientName=name)

    write_objects(tmp_path, dentition(), source=source)

    for file in ("sr.dcm", "seg.dcm", "overlay.dcm"):
        result = dcmread(tmp_path / file)
        assert result.PatientName == name
        for keyword in ("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "AccessionNumber"):
            assert result[keyword] == source[keyword]
        assert "unreviewed" in result.SeriesDescription


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "attributes",
    [
        dict.fromkeys(TYPE_2),
        dict.fromkeys(TYPE_2, ""),
        {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "10:15:00", "StudyDate": "2026.01.05"},
        {"PatientBirthDate": "18991230", "PatientName": "No Caret", "ImagerPixelSpacing": None},
    ],
    ids=["absent", "empty", "malformed", "placeholders"],
)
def test_sparse_and_sloppy_headers_give_valid_results(tmp_path, attributes):
    write_objects(tmp_path, BUSY, source=dicom(**attributes))

    assert validation_errors(None, *result_files(tmp_path)) == []


def test_the_encapsulated_pdf_can_be_extracted(tmp_path):
    write_objects(tmp_path, wanted=("pdf",))

    run("dcm2pdf", tmp_path / "pdf.dcm", tmp_path / "a.pdf")

    pages = pypdf.PdfReader(tmp_path / "a.pdf").pages
    assert "Zzyzx" in pages[0].extract_text()
    assert len(pages[0].images) == 1
