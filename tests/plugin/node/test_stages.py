"""Workers that die, fail or share a batch, with the real networks and ledger."""

import numpy as np
import pytest
from pydicom import dcmread
from sqlalchemy import event, update

from opgnode.errors import in_english
from opgnode.jobs.retry import reread_job, retry_job
from opgnode.storage.ledger import jobs, lifecycle
from opgnode.storage.ledger.leases import LEASE_S
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import Job, State
from opgnode.storage.results import latest_report
from opgnode_models.networks.devices import running_on
from opgnode_reporting.view import OrientationStep
from tests.support.images import dicom, synthetic
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stages_done", [0, 1, 2])
def test_a_job_whose_worker_died_is_taken_up_when_its_lease_ends(clinic, stages_done):
    order = [State.RECEIVED, State.DETECTED, State.REPORTED]
    clinic.receive(dicom())
    for state in order[:stages_done]:
        clinic.stages.run_next(state)
    dead = jobs.claim(clinic.ledger, order[stages_done])
    clinic.work()
    assert clinic.states() == [order[stages_done]]
    clinic.pass_time(LEASE_S)
    clinic.work()
    with pytest.raises(jobs.LeaseLost), clinic.ledger.write() as session:
        jobs.lock_leased(session, dead)
    assert clinic.states() == [State.DELIVERED]


def test_an_image_that_keeps_killing_workers_fails_and_can_be_replayed(clinic):
    clinic.receive(dicom())
    for _ in range(jobs.MAX_ATTEMPTS):
        assert jobs.claim(clinic.ledger, State.RECEIVED)
        clinic.pass_time(LEASE_S)
    clinic.read()
    assert clinic.states() == [State.FAILED, State.DELIVERED]
    retry_job(clinic.node, 1)
    clinic.work()
    assert clinic.states() == [State.DELIVERED] * 2


def test_missing_weights_spend_no_attempts(tmp_path):
    clinic = Bench(tmp_path, weights=tmp_path / "unmounted")
    clinic.receive(dicom())
    for _ in range(jobs.MAX_ATTEMPTS + 2):
        clinic.work()
        clinic.pass_time(60)
    assert (clinic.states(), "unmounted" in in_english(*clinic.jobs()[0].reasons)) == ([State.RECEIVED], True)


def test_a_failing_gpu_spends_no_attempts_and_asks_for_a_new_process(tmp_path, monkeypatch):
    def full(*_):
        with running_on("cuda"):
            raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB")

    clinic = Bench(tmp_path, batch_size=2)
    monkeypatch.setattr("opgnode_models.inference.passes._run_whole_network", full)
    for _ in range(2):
        clinic.receive(dicom())
    for _ in range(jobs.MAX_ATTEMPTS + 2):
        clinic.work()
        clinic.pass_time(60)
    assert clinic.states() == [State.RECEIVED] * 2
    assert {in_english(*job.reasons) for job in clinic.jobs()} == {"cuda failed: CUDA out of memory"}
    assert clinic.stages.device_failed


def test_todays_patients_come_before_a_backfill(clinic):
    for name, background in (("old", True), ("new", False)):
        values = {"fingerprint": name, "folder": name, "calling_ae_title": "A", "site": "default"}
        with clinic.ledger.write() as session:
            lifecycle.create(clinic.ledger, session, JobEvent.RECEIVE, background=background, **values)
    assert jobs.claim(clinic.ledger, State.RECEIVED).folder == "new"


def test_waiting_images_share_a_batch_and_each_keeps_its_own_patient_and_fate(tmp_path):
    clinic = Bench(tmp_path, batch_size=8)
    for pixels in (synthetic(), np.zeros((600, 1200), np.uint8), synthetic()[:, ::-1], synthetic(1000)):
        clinic.receive(dicom(pixels))
    clinic.ledger.change(update(Job).where(Job.id == 4).values(attempts=1))
    assert clinic.stages.run_next(State.RECEIVED) == 3
    assert clinic.states() == [State.DETECTED, State.SKIPPED, State.DETECTED, State.RECEIVED]
    clinic.work()
    reports = [latest_report(clinic.node, job_record(clinic.ledger, job_id)) for job_id in (1, 3, 4)]
    crowned = [[finding.location for finding in report.findings if finding.value == "crown"] for report in reports]
    assert crowned == [["36"], ["46"], ["36"]]


def test_stages_in_one_go_open_the_image_once(clinic):
    decodings = {}
    clinic.receive(dicom(PatientID="ONCE"))
    clinic.stages.run_next(State.RECEIVED, decodings)
    clinic.node.spool.source(clinic.jobs()[0].folder).unlink()
    clinic.stages.run_next(State.DETECTED, decodings)
    clinic.stages.run_next(State.REPORTED, decodings)
    assert clinic.states() == [State.SEALED]
    assert dcmread(clinic.node.output_of(clinic.jobs()[0]) / "overlay.dcm").PatientID == "ONCE"


def test_stages_in_one_go_take_no_other_jobs_image_and_none_from_before_a_flip(clinic):
    decodings = {}

    def run_stages():
        for state in (State.RECEIVED, State.DETECTED, State.REPORTED):
            while clinic.stages.run_next(state, decodings):
                pass

    for patient in ("ONE", "TWO"):
        clinic.receive(dicom(PatientID=patient))
    run_stages()
    assert [dcmread(clinic.node.output_of(job) / "sr.dcm").PatientID for job in clinic.jobs()] == ["ONE", "TWO"]
    reread_job(clinic.node, 1, force=True, steps=[OrientationStep.FLIP])
    run_stages()
    assert [finding.location for finding in clinic.report().findings if finding.value == "crown"] == ["46"]


def test_a_ledger_that_fails_at_the_commit_spends_no_attempt(clinic):
    def lose_database(connection, cursor, statement, parameters, *_):
        return statement.replace("UPDATE jobs SET state", "UPDATE gone SET state"), parameters

    clinic.receive(dicom())
    event.listen(clinic.ledger.engine, "before_cursor_execute", lose_database, retval=True)
    clinic.work()
    (job,) = clinic.jobs()
    assert (job.state, job.attempts) == (State.RECEIVED, 0)
    assert "the ledger cannot be used" in in_english(*job.reasons)
