"""Only what an archive holds is purged, and only once it is signed. The PACS of these tests is called PACS."""

import pytest
from pydicom import Dataset
from pydicom.uid import CTImageStorage, RLELossless
from sqlalchemy import update

from opgnode import causes
from opgnode.intake.origin import Origin
from opgnode.intake.submit import Intake
from opgnode.jobs import retention
from opgnode.service.doctor import Grade
from opgnode.storage.ledger.schema import Backfill, Job, State
from opgnode_dicom.conformance import MB, Status
from opgnode_dicom.errors import PeerError
from tests.support.console import console, listed, logged_in
from tests.support.images import ISSUER, dicom, save, synthetic
from tests.support.nodes import DAY_S, Bench

pytestmark = pytest.mark.slow


def purge_after(clinic, days=40):
    clinic.pass_time(days * DAY_S)
    retention.purge(clinic.node)


def kept_sources(clinic):
    return [job.id for job in clinic.jobs() if clinic.node.spool.source(job.folder).exists()]


def purged(clinic, image):
    """Takes the image through to PURGED, as job 1."""
    clinic.read(image, calling="PACS")
    clinic.sign()
    purge_after(clinic)
    assert (clinic.states(), kept_sources(clinic)) == ([State.PURGED], [])


WEB_PACS = {"address": "https://pacs.example"}
DICOM_PACS = {"address": "PACS@127.0.0.1:104"}
NORTH = {"calling_ae_titles": ["PACS"], "pacs": {"address": "NORTH_PACS@127.0.0.1:104"}}


@pytest.mark.parametrize(
    ("settings", "sender", "archived"),
    [
        ({"pacs": DICOM_PACS}, "PACS", True),
        ({"pacs": DICOM_PACS}, "UNIT", False),
        ({}, "PACS", False),
        ({"pacs": WEB_PACS}, "PACS", False),
        ({"pacs": WEB_PACS, "archive_ae_titles": ["PACS"]}, "PACS", True),
        ({"pacs": DICOM_PACS, "archive_ae_titles": []}, "PACS", False),
        ({"pacs": DICOM_PACS, "sites": {"north": NORTH}}, "PACS", False),
    ],
)
def test_only_the_sites_own_archive_vouches_for_an_image(tmp_path, settings, sender, archived):
    clinic = Bench(tmp_path, **settings)
    clinic.receive(dicom(), calling=sender)
    assert clinic.jobs()[0].archived is archived


def test_a_move_vouches_only_for_a_study_that_we_asked_for(clinic):
    asked_for = dicom()
    with clinic.ledger.write() as session:
        session.add(Backfill(study_instance_uid=asked_for.StudyInstanceUID, site="north"))
    for image in (asked_for, dicom()):
        clinic.receive(image, calling="OLD_ARCHIVE", move_originator="OPGNODE")
    assert [(job.site, job.archived) for job in clinic.jobs()] == [("north", True), ("default", False)]


def test_an_only_copy_is_never_purged(clinic, pacs, tmp_path):
    clinic.configure(pacs={"address": pacs.address}, retention={"skipped_days": 1})
    clinic.receive(dicom())
    Intake(clinic.node).submit(save(dicom(), tmp_path / "upload.dcm").read_bytes(), Origin.of_upload("default"))
    clinic.receive(dicom(SOPClassUID=CTImageStorage))
    clinic.read(dicom(SOPClassUID=CTImageStorage), calling="PACS")
    clinic.sign(1)
    clinic.sign(2)
    purge_after(clinic, 999)
    assert clinic.states() == [State.DELIVERED, State.DELIVERED, State.SKIPPED, State.SKIPPED]
    assert kept_sources(clinic) == [1, 2]  # a CT can never be read, so none is kept


@pytest.mark.parametrize("recompressed", [False, True])
def test_a_units_image_is_purged_once_the_pacs_has_sent_it_too(clinic, recompressed):
    image = dicom()
    clinic.read(image)
    clinic.sign()
    if recompressed:
        image.compress(RLELossless, generate_instance_uid=False)
    clinic.read(image, calling="PACS")
    purge_after(clinic)
    assert clinic.states()[0] is State.PURGED


def test_a_study_that_waits_for_a_reader_stays_whole_and_on_the_list(clinic):
    clinic.read(calling="PACS")
    purge_after(clinic, 999)
    assert (clinic.states(), kept_sources(clinic)) == ([State.DELIVERED], [1])
    with console(clinic) as url:
        assert listed(logged_in(clinic, url)) == [1]


def test_a_source_is_purged_only_after_delivery_and_what_the_report_needs_stays(clinic, ehr):
    ehr.down()
    clinic.read(calling="PACS")
    clinic.sign()
    purge_after(clinic)
    ehr.up()
    clinic.work()
    purge_after(clinic, 29)
    assert (clinic.states(), kept_sources(clinic)) == ([State.DELIVERED], [1])
    purge_after(clinic, 1)
    assert clinic.states() == [State.PURGED]
    reports = {"evidence.json", "fhir.json", "report.json", "sr.dcm"}
    assert set(clinic.files()) == reports | {"header.dcm", "grey_scale.dcm", "rendition.jpg"}


def test_a_source_that_gives_no_rendition_is_kept_and_holds_up_no_other(clinic):
    for job_id in (1, 2):
        clinic.read(calling="PACS")
        clinic.sign(job_id)
    clinic.node.spool.source(clinic.jobs()[0].folder).write_bytes(b"damaged")
    purge_after(clinic)
    assert (clinic.states(), kept_sources(clinic)) == ([State.DELIVERED, State.PURGED], [1])


def test_nothing_is_purged_but_what_the_pacs_vouches_for_now(tmp_path, pacs):
    clinic = Bench(tmp_path, pacs={"address": pacs.address, "objects": ["sr"]})
    held, lost, uncertain = [dicom(SeriesDescription="Bitewing", Modality="DX") for _ in range(3)]
    for image in (held, lost, uncertain):
        clinic.read(image, calling="PACS")
    pacs.failures = {lost.SOPInstanceUID: 0x0112, uncertain.SOPInstanceUID: 0x0213}
    pacs.down()
    with pytest.raises(PeerError):
        purge_after(clinic)
    assert kept_sources(clinic) == [1, 2, 3]

    pacs.up()
    purge_after(clinic, 0)

    assert kept_sources(clinic) == [2, 3]
    assert [(job.archived, causes.NOT_IN_ARCHIVE() in job.reasons) for job in clinic.jobs()[1:]] == [
        (False, True),
        (True, False),
    ]


def test_a_site_with_no_pacs_to_ask_purges_nothing(tmp_path):
    clinic = Bench(tmp_path, archive_ae_titles=["PACS"])
    clinic.read(dicom(SeriesDescription="Bitewing", Modality="DX"), calling="PACS")
    purge_after(clinic)
    assert (kept_sources(clinic), retention.disk_outlook(clinic.node).only_copies) == ([1], 1)


def test_the_same_file_restores_a_source_and_is_not_read_again(clinic, pacs):
    image = dicom()
    purged(clinic, image)
    clinic.read(image)
    assert (clinic.states(), kept_sources(clinic), len(pacs.datasets)) == ([State.DELIVERED], [1], 7)


def test_another_transfer_syntax_restores_a_source_each_time(clinic, pacs):
    image = dicom()
    purged(clinic, image)
    image.compress(RLELossless, generate_instance_uid=False)
    for _ in range(2):
        clinic.read(image)
        assert (clinic.states(), kept_sources(clinic)) == ([State.DELIVERED, State.SKIPPED], [1])
        purge_after(clinic)
        assert kept_sources(clinic) == []
    assert len(pacs.datasets) == 7


def test_other_pixels_under_the_same_uid_restore_nothing(clinic):
    same = {"SOPInstanceUID": "1.2.3", "StudyInstanceUID": "1.2.4"}
    purged(clinic, dicom(**same))
    clinic.read(dicom(synthetic(1202), **same))
    assert (clinic.states(), kept_sources(clinic)) == ([State.PURGED, State.QUARANTINED], [2])


def test_a_restored_source_does_not_move_an_amendment_to_another_chart(clinic, ehr):
    image = dicom()
    purged(clinic, image)
    qualifier = Dataset()
    qualifier.UniversalEntityID = "1.2.3.4"
    qualifier.UniversalEntityIDType = "ISO"
    image.IssuerOfPatientIDQualifiersSequence = [qualifier]
    clinic.read(image, calling="PACS")
    assert kept_sources(clinic) == [1]
    clinic.sign()
    systems = [patient["identifier"][0]["system"] for patient in ehr.resources("Patient")]
    assert systems == [f"urn:opgnode:issuer:{ISSUER}"] * 3


def test_the_disk_is_called_low_while_images_are_still_taken(tmp_path):
    clinic = Bench(tmp_path)
    clinic.receive(dicom())
    outlook = retention.disk_outlook(clinic.node)
    assert not outlook.low
    assert outlook.only_copies == 1
    assert outlook.only_copies_mb == clinic.node.spool.source(clinic.jobs()[0].folder).stat().st_size / MB

    clinic.configure(limits={"free_disk_mb": int(outlook.free_mb / 3)})
    assert clinic.receive(dicom()) == Status.STORED
    grade, detail = clinic.diagnosis("disk")
    assert grade is Grade.WARN
    assert "2 only copies" in detail


def test_the_disk_is_called_low_when_another_month_like_the_last_would_not_fit(clinic):
    clinic.read()
    clinic.ledger.change(update(Job).values(source_bytes=int(2 * clinic.node.spool.free_mb * MB)))
    assert retention.disk_outlook(clinic.node).low
    clinic.pass_time(31 * DAY_S)
    assert not retention.disk_outlook(clinic.node).low
