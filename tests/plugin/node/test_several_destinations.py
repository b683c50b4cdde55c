"""A site with two PACS, two EHRs or two folders."""

import pytest
from pydicom.uid import DigitalXRayImageStorageForPresentation

from opgnode.config.destinations import Fhir
from opgnode.config.settings import Settings
from opgnode.delivery.fhir.destination import FhirDestination
from opgnode.delivery.protocol import OutgoingFile
from opgnode.errors import OperatorError
from opgnode.jobs import routing_record
from opgnode.jobs.retry import confirm_removal, retry_job, withdraw_job
from opgnode.patients.charts import IdentityInDoubt
from opgnode.patients.person import Person
from opgnode.storage.ledger.schema import State
from opgnode_dicom.conformance import SENT_CLASSES
from opgnode_reporting.dicom.header import clean_header
from opgnode_reporting.fhir import PatientKey, build_bundle
from tests.support.charts import statuses
from tests.support.evidence import dentition, report_of, seen
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.peers import Pacs

CLASSES = (*SENT_CLASSES, DigitalXRayImageStorageForPresentation)
HEADER = clean_header(dicom())
KEY = PatientKey("urn:test", "1")


def uids(pacs, modality):
    return [dataset.SOPInstanceUID for dataset in pacs.datasets if dataset.Modality == modality]


def rejected_at(pacs):
    notes = [dataset for dataset in pacs.datasets if dataset.Modality == "KO"]
    return {one.value for note in notes for one in note.iterall() if one.keyword == "ReferencedSOPInstanceUID"}


@pytest.mark.slow
def test_each_pacs_gets_its_own_profile_and_is_told_to_reject_only_what_it_got(tmp_path):
    with Pacs(CLASSES) as main, Pacs(CLASSES) as second:
        further = {
            "kind": "pacs",
            "address": second.address,
            "objects": ["sr"],
            "profile": "standard",
            "forward": "always",
        }
        clinic = Bench(tmp_path, pacs={"address": main.address, "objects": ["sr"]}, destinations={"second": further})
        clinic.read()
        assert (main.modalities(), second.modalities(), clinic.states()) == (["SR"], ["PX", "SR"], [State.DELIVERED])
        assert not clinic.jobs()[0].archived  # only the second has the radiograph, and it is not the archive

        withdraw_job(clinic.node, 1, "a test")
        clinic.work()

    assert uids(main, "SR") != uids(second, "SR")
    assert [rejected_at(main), rejected_at(second)] == [set(uids(main, "SR")), set(uids(second, "SR"))]


@pytest.mark.slow
def test_a_second_pacs_gets_what_the_archive_sent_and_a_folder_only_what_is_signed(tmp_path, pacs):
    (tmp_path / "letters").mkdir()
    with Pacs(CLASSES) as second:
        destinations = {
            "second": {"kind": "pacs", "address": second.address, "objects": ["sr"], "forward": "always"},
            "letters": {
                "kind": "results_folder",
                "folder": tmp_path / "letters",
                "objects": "json",
                "release": "signed",
            },
        }
        clinic = Bench(tmp_path, pacs={"address": pacs.address, "objects": ["sr"]}, destinations=destinations)
        clinic.read(calling="PACS")
        assert (second.modalities(), uids(second, "SR")) == (["PX", "SR"], uids(pacs, "SR"))
        clinic.sign()

    assert [file.name.partition("_rev")[2] for file in (tmp_path / "letters").iterdir()] == ["2-signed_report.json"]


@pytest.mark.slow
def test_each_ehr_gets_what_its_release_allows_while_the_other_is_down_and_both_are_told_to_retract(
    tmp_path, fhir, ehr
):
    def letters():
        return [report["status"] for report in ehr.resources("DiagnosticReport")]

    further = {"kind": "fhir", "url": ehr.url, "release": "signed"}
    clinic = Bench(tmp_path, fhir=fhir.url, destinations={"letters": further})
    clinic.read(dicom(PatientID="P1"))
    assert (statuses(fhir), letters()) == ({"P1": ["preliminary"]}, [])

    ehr.down()
    clinic.sign()
    assert (statuses(fhir), letters()) == ({"P1": ["final"]}, [])

    ehr.answer = lambda request: 200 if request.body else 404  # it offers no search
    ehr.up()
    clinic.pass_time(3600)
    clinic.work()
    withdraw_job(clinic.node, 1, "a test")
    clinic.work()
    assert (statuses(fhir), letters()) == ({"P1": ["entered-in-error"]}, ["final", "entered-in-error"])


def send(folder, bundle, **settings):
    (folder / "fhir.json").write_text(bundle)
    with FhirDestination(Fhir(**settings), "OPGNODE").connect() as deliver:
        deliver(OutgoingFile(folder / "fhir.json", "fhir", Person()))


@pytest.mark.slow
def test_an_ehr_that_forbids_it_gets_no_new_patient_from_a_bundle_that_has_one_for_another(tmp_path, fhir):
    with pytest.raises(IdentityInDoubt):
        send(tmp_path, build_bundle(report_of(), HEADER, KEY), url=fhir.url, create_patients=False)

    assert fhir.search("Patient") == []


@pytest.mark.slow
def test_an_ehr_that_got_no_draft_learns_nothing_of_what_the_reader_rejected(tmp_path, fhir):
    draft = report_of(*dentition(), seen("crown", "36"), seen("filling", "16"))
    first = build_bundle(report_of(*dentition(), seen("crown", "36")), HEADER, KEY, [draft])
    amendment = build_bundle(report_of(*dentition()), HEADER, KEY, [draft])

    for bundle in (first, amendment):
        send(tmp_path, bundle, url=fhir.url, release="signed")

    found = [(one["bodySite"]["coding"][1]["code"], one["status"]) for one in fhir.search("Observation")]
    assert found == [("36", "entered-in-error")]


def test_the_record_of_the_routing_has_no_destinations_credentials(tmp_path):
    ehr = {"kind": "fhir", "url": "https://ehr.example", "token": "hunter2"}
    north = {"calling_ae_titles": ["N"], "destinations": {"second": ehr}}
    routing_record.record(Settings.model_validate({"data_dir": tmp_path, "fhir": ehr, "sites": {"north": north}}))

    assert "hunter2" not in (tmp_path / "routing.json").read_text()
    recalled = routing_record.recalled(Settings(data_dir=tmp_path))
    assert recalled.sites["north"].destinations["second"].url == "https://ehr.example"


def folder_at(path):
    path.mkdir(exist_ok=True)
    return {"kind": "results_folder", "folder": path, "objects": "json"}


@pytest.mark.slow
def test_a_withdrawal_stays_owed_to_a_destination_that_has_left_the_settings(tmp_path, pacs):
    before = {"ref": {"kind": "pacs", "address": pacs.address, "objects": ["sr"], "forward": "never"}}
    before["share"] = folder_at(tmp_path / "share")
    clinic = Bench(tmp_path, destinations=before)
    clinic.read()
    clinic.configure(destinations={"renamed": before["share"]})

    assert "default/share: it is not in the settings; remove the results" in withdraw_job(clinic.node, 1, "a test")
    clinic.work()
    clinic.configure(destinations={"ref": before["ref"]})
    clinic.pass_time(60)
    clinic.work()

    assert rejected_at(pacs) == set(uids(pacs, "SR")) != set()
    assert "from default/ref is" in confirm_removal(clinic.node, 1, destination="default/ref")
    assert "from default/share is" in confirm_removal(clinic.node, 1)
    with pytest.raises(OperatorError, match="nothing to be removed"):
        confirm_removal(clinic.node, 1)


@pytest.mark.slow
def test_a_debt_to_a_renamed_destination_is_dropped_only_by_force(tmp_path):
    clinic = Bench(tmp_path, destinations={"old": folder_at(tmp_path / "old")})
    (tmp_path / "old").rmdir()
    clinic.read()
    clinic.configure(destinations={"new": folder_at(tmp_path / "new")})

    assert "default/old: it is not in the settings" in retry_job(clinic.node, 1)
    clinic.work()
    assert clinic.states() == [State.SEALED]

    retry_job(clinic.node, 1, force=True)
    assert clinic.states() == [State.DELIVERED]


@pytest.mark.slow
def test_a_delivered_job_can_be_sent_to_a_destination_that_was_added_later(tmp_path, pacs):
    first = {"address": pacs.address, "objects": ["sr"]}
    clinic = Bench(tmp_path, pacs=first)
    clinic.read()
    clinic.configure(pacs=first, destinations={"later": folder_at(tmp_path / "later")})

    retry_job(clinic.node, 1)
    clinic.work()

    assert (pacs.modalities(), clinic.states()) == (["SR"], [State.DELIVERED])
    assert list((tmp_path / "later").rglob("*.json"))
    with pytest.raises(OperatorError, match="DELIVERED"):
        retry_job(clinic.node, 1)
