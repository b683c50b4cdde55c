"""Jobs that 276ce0e purged, and left without any pixels, can still be signed, amended, printed and restored."""

import io

import pypdf
import pytest
from pydicom import dcmread
from pydicom.uid import ImplicitVRLittleEndian

from tests.released import outside
from tests.released.outside import HERE, json_from, select, serving, unpack
from tests.released.radiographs import radiograph
from tests.support.peers import store
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def release():
    return HERE / "276ce0e"


@pytest.fixture(scope="module")
def node(clinic):
    with serving(clinic) as running:
        running.log_in()
        yield running


def to_do(node):
    return [entry["id"] for entry in node.post("worklist").json()["entries"]]


def objects_of(node, job_id):
    """What the PACS got, by modality."""
    study_uid = f"2.25.{job_id}001"
    return {dataset.Modality: dataset for dataset in node.peers.pacs.datasets if dataset.StudyInstanceUID == study_uid}


def filed(node, job_id, kind):
    """The resource of that kind in the one bundle that the EHR got about the job."""
    (bundle,) = [bundle for bundle in node.peers.ehr.bundles if f"urn:oid:2.25.{job_id}001" in str(bundle)]
    (resource,) = [entry["resource"] for entry in bundle["entry"] if entry["resource"]["resourceType"] == kind]
    return resource


def test_every_old_job_has_its_site_and_is_taken_for_an_only_copy(release, tmp_path):
    jobs = json_from("jobs", "list", "--data-dir", unpack(release, tmp_path) / "data")

    assert {job["id"]: job["site"] for job in jobs if job["site"] != "default"} == {outside.OF_NORTH: "north"}
    assert not any(job["archived"] for job in jobs)


def test_an_unsigned_one_is_back_on_the_list_and_can_be_signed(node):
    job_id = outside.PURGED_UNSIGNED
    assert job_id in to_do(node)

    node.sign(job_id)

    assert job_id not in to_do(node)
    assert objects_of(node, job_id)["SR"].VerificationFlag == "VERIFIED"
    assert filed(node, job_id, "DiagnosticReport")["status"] == "final"


@pytest.fixture(scope="module")
def amended(node):
    """Amends the signed job while it has no pixels, and gives its PDF of that time."""
    assert node.study(outside.PURGED_SIGNED)["job"]["image"] == "none"
    finding = node.study(outside.PURGED_SIGNED)["report"]["findings"][0]
    node.sign(outside.PURGED_SIGNED, rejecting=finding, comment="Amended without pixels.")
    return pypdf.PdfReader(io.BytesIO(node.get(f"jobs/{outside.PURGED_SIGNED}/report.pdf").content))


def test_an_amendment_is_filed_with_its_source_and_its_patient(node, amended):
    source = radiograph(outside.PURGED_SIGNED)

    objects = objects_of(node, outside.PURGED_SIGNED)
    assert set(objects) == {"SR", "SEG"}
    for keyword in (
        "PatientName",
        "PatientID",
        "IssuerOfPatientID",
        "PatientBirthDate",
        "PatientSex",
        "AccessionNumber",
    ):
        assert objects["SR"][keyword].value == source[keyword].value
    series = objects["SR"].CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    assert series.SeriesInstanceUID == source.SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert filed(node, outside.PURGED_SIGNED, "DiagnosticReport")["status"] == "amended"
    identifier = {"system": "urn:opgnode:issuer:EXAMPLE", "value": source.PatientID}
    assert filed(node, outside.PURGED_SIGNED, "Patient")["identifier"] == [identifier]


def test_its_pdf_has_the_words_and_no_picture(amended):
    text = " ".join(page.extract_text() for page in amended.pages)

    assert "Synthetic, Number1" in text
    assert "Amended without pixels." in text
    assert not amended.pages[0].images


def test_its_image_in_another_transfer_syntax_restores_its_source(clinic, node, amended, tmp_path):
    as_that_release_drew_it = dcmread(clinic / "images" / "plain.dcm").pixel_array
    image = radiograph(outside.PURGED_SIGNED, as_that_release_drew_it)
    image.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    image.save_as(tmp_path / "implicit.dcm", enforce_file_format=True)

    assert store(node.port, dcmread(tmp_path / "implicit.dcm")) == 0

    wait_for(lambda: select(node.data_dir, "SELECT has_pixels FROM jobs WHERE id = ?", outside.PURGED_SIGNED) == [(1,)])
    assert node.study(outside.PURGED_SIGNED)["job"]["image"] == "source"
    assert node.get(f"jobs/{outside.PURGED_SIGNED}/pixels").content
