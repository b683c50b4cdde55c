"""A job keeps the site that it arrived under, and nothing of it goes to another."""

import pytest

from opgnode.jobs import routing_record
from opgnode.jobs.retry import move_job
from opgnode.service.doctor import Grade
from opgnode.storage.ledger import jobs
from opgnode.storage.ledger.schema import State
from tests.support.console import console, logged_in
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.peers import Ehr, Pacs
from tests.support.programs import in_process

pytestmark = pytest.mark.slow


@pytest.fixture
def north_pacs():
    with Pacs() as server:
        yield server


@pytest.fixture
def restart(clinic, pacs, ehr, north_pacs):
    """Restarts the node with the northern practice under this name, or without it."""

    def restart(site="north", unit="NORTH_OPG"):
        sites = {site: {"calling_ae_titles": [unit], "pacs": {"address": north_pacs.address}}} if site else {}
        clinic.configure(pacs={"address": pacs.address}, fhir={"url": ehr.url}, sites=sites)
        routing_record.record(clinic.node.settings)

    restart()
    return restart


def jobs_command(clinic, *arguments):
    return in_process("jobs", *arguments, "--data-dir", clinic.node.settings.data_dir)


def test_each_site_has_its_own_destinations_issuer_zone_and_objects(tmp_path, pacs, ehr):
    with Pacs() as north_pacs, Ehr() as north_ehr:
        north = {
            "calling_ae_titles": ["NORTH1"],
            "pacs": {"address": north_pacs.address, "objects": ["overlay"]},
            "fhir": {"url": north_ehr.url, "identifier_systems": {"N": "https://north.example/mrn"}},
            "issuer": "N",
            "time_zone": "Asia/Kolkata",
        }
        clinic = Bench(tmp_path, pacs={"address": pacs.address}, fhir={"url": ehr.url}, sites={"north": north})
        for sender in ("NORTH1", "ELSEWHERE"):
            clinic.read(dicom(IssuerOfPatientID=None), calling=sender)
    assert (north_pacs.modalities(), len(pacs.datasets)) == (["OT"], 3)
    systems = [[patient["identifier"][0]["system"] for patient in e.resources("Patient")] for e in (north_ehr, ehr)]
    assert systems == [["https://north.example/mrn"], ["urn:opgnode:sender:ELSEWHERE"]]
    assert north_ehr.resources("DiagnosticReport")[0]["effectiveDateTime"] == "2026-01-05T10:15:00+05:30"


def test_a_renamed_unit_takes_no_job_from_its_site(clinic, restart, pacs, ehr, north_pacs):
    clinic.read(calling="NORTH_OPG")
    clinic.receive(dicom(), calling="NORTH_OPG")
    restart(unit="NORTH_NEW")
    clinic.sign(1)
    assert clinic.states() == [State.DELIVERED] * 2
    assert north_pacs.modalities().count("SR") == 3
    assert (pacs.datasets, ehr.requests) == ([], [])


def test_jobs_whose_site_is_gone_wait_visibly_until_a_person_moves_them(clinic, restart, pacs, ehr, north_pacs):
    clinic.read(calling="NORTH_OPG")
    north_pacs.down()
    clinic.read(calling="NORTH_OPG")
    clinic.receive(dicom(), calling="NORTH_OPG")
    north_pacs.up()
    restart(site="nord")
    clinic.sign(1)
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        clinic.pass_time(120)
        clinic.work()
    assert clinic.states() == [State.REPORTED, State.SEALED, State.RECEIVED]
    assert len(north_pacs.datasets) == 3
    assert "the site north is no longer in the settings" in jobs_command(clinic, "retry", 2).stderr
    assert clinic.diagnosis("ledger") == (Grade.WARN, "3 jobs wait for the site north (see `opgnode jobs move`)")

    assert jobs_command(clinic, "move", "--from", "north", "--to", "nord").returncode == 0
    clinic.work()
    assert clinic.states() == [State.DELIVERED] * 3
    assert north_pacs.modalities().count("SR") == 4
    assert (pacs.datasets, ehr.requests) == ([], [])


def test_a_job_whose_site_is_gone_is_stuck_at_once_and_goes_on_when_the_site_is_back(clinic, restart, north_pacs):
    clinic.receive(dicom(), calling="NORTH_OPG")
    restart(site=None)
    with console(clinic) as url:
        (entry,) = logged_in(clinic, url).post("worklist", json={"show": "stuck"}).json()["entries"]
    assert "the site north is no longer in the settings" in entry["notes"][0]
    clinic.work()
    restart()
    clinic.pass_time(60)
    clinic.work()
    assert (clinic.states(), len(north_pacs.datasets)) == ([State.DELIVERED], 3)


def test_results_that_a_living_site_has_cannot_be_moved_to_another(clinic, restart):
    clinic.read(calling="NORTH_OPG")
    refused = jobs_command(clinic, "move", 1, "--to", "default")
    assert refused.returncode == 1
    assert "still in the settings" in refused.stderr
    assert "there is no site south" in jobs_command(clinic, "move", 1, "--to", "south").stderr
    assert clinic.jobs()[0].site == "north"


def test_a_job_from_a_sender_that_no_site_claimed_can_be_given_one(tmp_path, north_pacs):
    clinic = Bench(tmp_path, sites={"north": {"calling_ae_titles": ["A"], "pacs": {"address": north_pacs.address}}})
    clinic.read(calling="UNCLAIMED")
    move_job(clinic.node, 1, "north")
    clinic.work()
    assert (clinic.states(), len(north_pacs.datasets)) == ([State.DELIVERED], 3)


def test_the_recorded_routing_has_every_sites_destinations_and_no_credentials(clinic):
    ehr = {"url": "https://ehr.example/fhir", "token": "hush"}
    pacs = {"address": "https://pacs.example", "username": "node", "password": "hush"}
    clinic.configure(fhir=ehr, sites={"north": {"calling_ae_titles": ["A"], "pacs": pacs, "fhir": ehr}})
    routing_record.record(clinic.node.settings)
    assert "hush" not in (clinic.node.settings.data_dir / "routing.json").read_text()
    clinic.configure()
    assert routing_record.recalled(clinic.node.settings).sites["north"].archive.address == "https://pacs.example"
