"""Random sequences of all that can happen to jobs, held against the rules that make the node trustworthy.

The intake, the stages, the renderings, the outbox, the ledger and the spool are real. For speed, the networks see
nothing, and the destinations are lists in this process.
"""

import io
import shutil
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from unittest import mock

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydicom import dcmread
from sqlalchemy import text

from opgnode import causes
from opgnode.access.audit import OPERATOR
from opgnode.delivery.dispatch import deliver_next
from opgnode.delivery.fhir.destination import FhirDestination
from opgnode.delivery.pacs import PacsDestination
from opgnode.errors import OperatorError
from opgnode.intake.origin import Origin
from opgnode.intake.submit import Intake
from opgnode.jobs import erasure, retention
from opgnode.jobs.retry import reread_job, retry_job, withdraw_job
from opgnode.patients.charts import IdentityInDoubt
from opgnode.patients.identity import Assignment
from opgnode.pipeline.evidence import Evidence
from opgnode.pipeline.run import Pipeline
from opgnode.storage.images import has_sound_source
from opgnode.storage.ledger import jobs, outbox
from opgnode.storage.ledger.lifecycle import TRANSITIONS
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import UNDER_WAY, Base, State
from opgnode.workers.stages import runner
from opgnode.workers.stages.attempt import Attempt
from opgnode_dicom import problems
from opgnode_dicom.errors import Deferred
from opgnode_reporting.report import Algorithm
from tests.support.images import dicom, synthetic
from tests.support.nodes import DAY_S, Bench
from tests.support.rejections import note_for

pytestmark = pytest.mark.slow

DOUBTED_BY_THE_EHR = "3"
PATIENTS = [
    ("1", "Ash^Ann"),
    ("2", "Birch^Bea"),
    ("1", "Clash^Cid"),
    ("", "Nobody^Ned"),
    (DOUBTED_BY_THE_EHR, "Oak^Di"),
]
ALLOWED_CHANGES = {(before, row.after) for row in TRANSITIONS.values() for before in row.before}

exposures = st.sampled_from([1, 2])
patients = st.sampled_from(PATIENTS)
senders = st.sampled_from(["PACS", "UNIT", "FOLDER"])
any_job = st.integers(0, 5)
mostly = st.sampled_from([True, True, False])


def image_of(exposure, patient=PATIENTS[0], station=""):
    uids = {
        "SOPInstanceUID": f"1.{exposure}.1",
        "SeriesInstanceUID": f"1.{exposure}.2",
        "StudyInstanceUID": f"1.{exposure}",
    }
    return dicom(
        synthetic(160 + 2 * exposure), PatientID=patient[0], PatientName=patient[1], StationName=station, **uids
    )


@pytest.fixture
def clinic(tmp_path):
    """A node whose ledger notes every change of a job's state."""
    pacs = {"address": "PACS@127.0.0.1:1", "objects": ["sr"]}
    clinic = Bench(tmp_path, pacs=pacs, fhir={"url": "http://127.0.0.1:1"}, batch_size=1)
    trigger = "AFTER UPDATE OF state ON jobs BEGIN INSERT INTO changes VALUES (old.state, new.state); END"
    with clinic.ledger.write() as session:
        session.execute(text("CREATE TABLE changes (before, after)"))
        session.execute(text(f"CREATE TRIGGER noted {trigger}"))
    return clinic


def empty(clinic):
    """Remove every job. That is much quicker than to open another ledger, whose statements are compiled anew."""
    with clinic.ledger.write() as session:
        for table in reversed(Base.metadata.sorted_tables):
            session.execute(table.delete())
    for folder in clinic.node.spool.root.glob("??"):
        shutil.rmtree(folder)


class JobSequences(RuleBasedStateMachine):
    def __init__(self, clinic):
        super().__init__()
        empty(clinic)
        self.clinic = clinic
        self.node = clinic.node
        self.stack = ExitStack()
        self.stack.enter_context(mock.patch.object(Pipeline, "detect", self.detect))
        for name, kind in (("pacs", PacsDestination), ("fhir", FhirDestination)):
            self.stack.enter_context(mock.patch.object(kind, "connect", partial(self.connect, name)))
        self.crashing = False
        self.outages = {}
        self.stalled = []
        self.received = defaultdict(list)
        """By job and destination: the kind, the revision and the bytes of each file that got there."""
        self.may_be_taken_back = set()
        """The images that the archive or a person has spoken about."""
        self.confirmed_ids = set()
        self.erased = set()
        self.broken_rules = []

    # The networks and the destinations

    def detect(self, radiograph, **_):
        if self.crashing:
            raise RuntimeError("a crash")
        algorithm = Algorithm(name="test", version="1", weights="none", weights_sha256="0" * 64)
        return Evidence(source=radiograph.source, algorithm=algorithm, models=(), detections=(), labels=frozenset())

    @contextmanager
    def connect(self, name):
        if self.outages.get(name) == "down":
            raise problems.NO_ANSWER()
        yield partial(self.take, name)

    def take(self, name, file):
        (job,) = [job for job in self.clinic.jobs() if job.folder in file.path.parts]
        record = job_record(self.node.ledger, job.id)
        if file.kind not in outbox.WITHDRAWAL_KINDS:
            if name == "fhir" and record.study.patient_id == DOUBTED_BY_THE_EHR and not file.confirmed:
                raise IdentityInDoubt(causes.NAMESAKE())
            if (job.doubt and job.doubted_by != f"default/{name}") or not record.study.patient_id:
                self.broken_rules.append(f"{name} got job {job.id}, whose patient is in doubt")
            if job.state is State.WITHDRAWN:
                self.broken_rules.append(f"{name} got job {job.id}, which is withdrawn")
        if file.check_only:
            return
        (revision,) = {row.revision for row in record.deliveries if file.path.match(row.file)}
        self.received[job.id, name].append((file.kind, revision, file.path.read_bytes()))
        if self.outages.get(name) == "answers are lost":
            raise Deferred(problems.NO_ANSWER)

    # What happens

    def send(self, dataset, sender):
        if sender == "FOLDER":
            content = io.BytesIO()
            dataset.save_as(content, enforce_file_format=True)
            Intake(self.node).submit(content.getvalue(), Origin.of_folder("default", "scan.dcm"))
        else:
            assert self.clinic.receive(dataset, calling=sender) == 0

    def job(self, number):
        """One of the jobs, preferring those that something can still be done with."""
        found = self.clinic.jobs()
        found = [job for job in found if job.state not in (State.SKIPPED, State.WITHDRAWN)] + found
        return found[number % len(found)]

    def maybe_work(self, work):
        if work:
            self.clinic.work()

    @initialize(patient=patients, sender=senders, signed=mostly)
    def a_first_image_is_read(self, patient, sender, signed):
        self.first_patient = patient
        self.send(image_of(1, patient), sender)
        self.clinic.work()
        if signed:
            self.clinic.sign()

    @rule(exposure=exposures, patient=patients, sender=senders, station=st.sampled_from(["", "B"]), work=mostly)
    def an_image_arrives(self, exposure, patient, sender, station, work):
        image = image_of(exposure, patient, station)
        if sender == "PACS":
            self.may_be_taken_back.add(image.SOPInstanceUID)
        self.send(image, sender)
        self.maybe_work(work)

    @rule(sender=senders, station=st.sampled_from(["C", "D", ""]))
    def the_first_image_comes_again(self, sender, station):
        self.send(image_of(1, self.first_patient, station), sender)
        self.clinic.work()

    @rule(exposure=exposures, sender=senders, work=mostly)
    def a_rejection_note_arrives(self, exposure, sender, work):
        image = image_of(exposure)
        if sender == "PACS":
            self.may_be_taken_back.add(image.SOPInstanceUID)
        self.send(note_for(image), sender)
        self.maybe_work(work)

    @rule(states=st.lists(st.sampled_from([*UNDER_WAY, None]), min_size=1, max_size=3))
    def workers_take_single_steps(self, states):
        for state in states:
            if state:
                self.clinic.stages.run_next(state)
            else:
                deliver_next(self.node)

    @rule(times=st.sampled_from([jobs.MAX_ATTEMPTS + 1, 1]))
    def the_networks_crash(self, times):
        self.send(image_of(3), "UNIT")
        self.crashing = True
        for _ in range(times):
            self.time_passes()
        self.crashing = False

    @rule(stages_done=st.integers(0, 2), loses_lease=mostly)
    def a_worker_stalls(self, stages_done, loses_lease):
        self.send(image_of(4 + len(self.clinic.jobs())), "UNIT")
        for state in UNDER_WAY[:stages_done]:
            self.clinic.stages.run_next(state)
        claimed = (jobs.claim(self.node.ledger, state) for state in UNDER_WAY)
        self.stalled += filter(None, claimed)
        if loses_lease:
            self.time_passes()

    @precondition(lambda self: self.stalled)
    @rule()
    def a_stalled_worker_goes_on(self):
        job = self.stalled.pop()
        stages = self.clinic.stages
        before = job_record(self.node.ledger, job.id).job
        stages._run(Attempt(self.node, stages._pipeline, job), runner._STAGES[job.state])
        after = job_record(self.node.ledger, job.id).job
        assert before.lease == job.lease or (after.state, after.output) == (before.state, before.output)

    @rule(name=st.sampled_from(["pacs", "fhir"]), outage=st.sampled_from(["down", "answers are lost", None]))
    def a_destination_fails_or_recovers(self, name, outage):
        self.outages[name] = outage

    @rule()
    def time_passes(self):
        self.clinic.pass_time(jobs.LONGEST_WAIT_S + 1)
        self.clinic.work()

    @rule()
    def old_jobs_are_purged(self):
        self.clinic.work()
        self.clinic.pass_time(40 * DAY_S)
        retention.purge(self.node)

    @rule(number=any_job, work=mostly)
    def a_reader_signs(self, number, work):
        with suppress(OperatorError):
            self.clinic.sign(self.job(number).id, work=work)

    @rule(number=any_job, work=mostly)
    def a_person_withdraws(self, number, work):
        job = self.job(number)
        self.may_be_taken_back.add(job.sop_instance_uid)
        withdraw_job(self.node, job.id, "a test")
        self.maybe_work(work)

    @rule(number=any_job, again=st.sampled_from([retry_job, reread_job]), force=st.booleans(), work=mostly)
    def a_person_retries(self, number, again, force, work):
        job = self.job(number)
        if force:
            self.may_be_taken_back |= {job.sop_instance_uid}
        with suppress(OperatorError):
            again(self.node, job.id, force=force)
        self.maybe_work(work)

    @precondition(lambda self: any(job.doubt for job in self.clinic.jobs()))
    @rule(confirms=st.booleans(), work=mostly)
    def a_person_assigns_a_patient(self, confirms, work):
        job = next(job for job in self.clinic.jobs() if job.doubt)
        if confirms:
            self.confirmed_ids.add(job_record(self.node.ledger, job.id).study.patient_id)
        with suppress(OperatorError):
            retry_job(self.node, job.id, assignment=Assignment("" if confirms else f"N{job.id}", confirmed=confirms))
        self.maybe_work(work)

    @precondition(lambda self: len(self.clinic.jobs()) > 2 * len(self.erased) + 1)
    @rule(number=any_job)
    def a_person_erases(self, number):
        job = self.job(number)
        with suppress(OperatorError):
            erasure.erase(self.node, OPERATOR, [job_record(self.node.ledger, job.id)])
            self.erased.add(job.id)

    # What must always hold

    def records(self):
        return [job_record(self.node.ledger, job.id) for job in self.clinic.jobs() if job.id not in self.erased]

    @invariant()
    def the_rules_hold(self):
        records = self.records()
        assert self.broken_rules == []
        self.check_that_states_change_only_as_the_table_says()
        self.check_that_an_image_has_one_report_and_an_id_one_person(records)
        for record in records:
            self.check_that_no_only_copy_is_lost(record)
            self.check_that_revisions_are_sealed_once_and_sent_in_order(record)
            if record.signatures and record.job.state is State.WITHDRAWN:
                assert record.job.sop_instance_uid in self.may_be_taken_back
        for job in self.clinic.jobs():
            if job.id in self.erased:
                assert (job.state, list(self.node.spool.folder(job.folder).rglob("*.*"))) == (State.WITHDRAWN, [])

    def check_that_states_change_only_as_the_table_says(self):
        with self.node.ledger.read() as session:
            assert set(map(tuple, session.execute(text("SELECT * FROM changes")))) <= ALLOWED_CHANGES

    def check_that_an_image_has_one_report_and_an_id_one_person(self, records):
        standing = [record for record in records if record.revisions and record.job.state is not State.WITHDRAWN]
        assert len({record.job.sop_instance_uid for record in standing}) == len(standing)
        names = defaultdict(set)
        for record in standing:
            if self.received[record.job.id, "fhir"] and record.study.patient_id not in self.confirmed_ids:
                names[record.study.patient_id].add(record.study.patient_name)
        assert all(len(under_one_id) == 1 for under_one_id in names.values())

    def check_that_no_only_copy_is_lost(self, record):
        job = record.job
        if record.revisions:
            assert has_sound_source(self.node, job) or (job.archived and record.signatures)
        elif not has_sound_source(self.node, job):  # it was skipped and purged, or gave its source to a purged job
            assert any(other.archived for other in self.clinic.jobs() if other.sop_instance_uid == job.sop_instance_uid)

    def check_that_revisions_are_sealed_once_and_sent_in_order(self, record):
        for name in ("pacs", "fhir"):
            got = self.received[record.job.id, name]
            revisions = [revision for kind, revision, _ in got if kind not in outbox.WITHDRAWAL_KINDS]
            assert revisions == sorted(revisions)
        reports = {
            (revision, content) for kind, revision, content in self.received[record.job.id, "pacs"] if kind == "sr"
        }
        assert len(reports) == len(dict(reports))
        signed = {signature.revision for signature in record.signatures}
        for revision, content in reports:
            assert (dcmread(io.BytesIO(content)).VerificationFlag == "VERIFIED") == (revision in signed)

    def teardown(self):
        with self.stack:
            self.outages.clear()
            for _ in range(3):
                self.time_passes()
            self.the_rules_hold()
            for record in self.records():
                self.check_that_it_has_come_to_rest(record)

    def check_that_it_has_come_to_rest(self, record):
        job = record.job
        assert job.state not in UNDER_WAY
        assert job.state is not State.SEALED or job.doubt
        for name in ("pacs", "fhir"):
            got = [(kind in outbox.WITHDRAWAL_KINDS, revision) for kind, revision, _ in self.received[job.id, name]]
            if job.state in (State.DELIVERED, State.PURGED):
                assert (False, job.revision) in got
            if job.state is State.WITHDRAWN and got:
                assert got[-1][0], f"{name} still has results of job {job.id}"


def test_the_rules_hold_in_any_sequence_of_events(clinic):
    without_shrinking = [Phase.generate]  # which would take minutes
    limits = settings(
        max_examples=16, stateful_step_count=15, phases=without_shrinking, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(1)(lambda: JobSequences(clinic)), settings=limits)
