"""The faults, and what people do meanwhile. Each public method is one, and returns once it has cleared."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product

import psutil
from sqlalchemy import text

from benchmarks.faults.clinic import HOSPITAL, PRACTICE, STALLED_S, TIMEOUT_S
from benchmarks.faults.destinations import DRAFT, SIGNED, WITHDRAWN, Filed
from opgnode.access.audit import OPERATOR
from opgnode.intake.stated_patient import StatedPatient
from opgnode.jobs import erasure, rights
from opgnode.storage.ledger.queries import job_record
from opgnode.storage.ledger.schema import Job, State
from tests.support.programs import opgnode
from tests.support.waiting import wait_for

_SITES = (HOSPITAL, PRACTICE)


class Faults:
    def __init__(self, clinic, units, chance):
        self.clinic = clinic
        self.node = clinic.node
        self.units = units
        self.chance = chance
        self.kinds = [getattr(self, name) for name in vars(Faults) if not name.startswith("_")]
        if not clinic.database:
            self.kinds.remove(self.database_killed)

    # Processes

    def listener_killed(self):
        orphans = self.node.family()
        self.node.process.kill()
        self.node.process.wait()
        self.node.start()
        wait_for(lambda: all(map(_gone, orphans)), what="the workers to follow their node")

    def detector_killed(self):
        _signal(wait_for(lambda: self.node.serving("detect")), signal.SIGKILL)

    def writer_killed(self):
        _signal(wait_for(lambda: self.node.serving("seal")), signal.SIGKILL)

    def workers_killed(self):
        _signal(self.node.family()[1:], signal.SIGKILL)

    def everything_killed(self):
        self.node.kill_all()
        self.node.start()

    def broker_emptied(self):
        if self.clinic.broker:
            self._restart(self.clinic.broker)
        else:
            shutil.rmtree(self.node.data_dir / "broker", ignore_errors=True)

    def database_killed(self):
        self._restart(self.clinic.database)

    # The machine

    def disk_full(self):
        disk = self.clinic.disk
        with (disk / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(20):
                with suppress(OSError):
                    os.posix_fallocate(ballast.fileno(), ballast.seek(0, os.SEEK_END), shutil.disk_usage(disk).free)
                self._hold(1 / 20)
        (disk / "ballast").unlink()

    def results_damaged(self):
        """With the peers down, files that wait for them and were never offered are cut in half."""
        with _down(self.clinic.pacs, self.clinic.ehr):
            self._hold()
            sealed = self.clinic.jobs(Job.site == HOSPITAL, Job.state == State.SEALED, ~Job.may_be_stale)
            waiting = [job for job in sealed if job.study_instance_uid not in self.clinic.pacs.studies]
            for job, name in product(waiting, ("sr.dcm", "overlay.dcm")):
                _cut_in_half(self.clinic.desk.node.output_of(job) / name)
        self.clinic.settle()  # since a backup refuses damaged files

    def sources_damaged(self):
        """With the workers stopped, waiting sources are cut in half. The unit sends them again."""
        workers = self.node.family()[1:]
        with self.clinic.desk.ledger.write():  # so that none is stopped with SQLite's lock in its hands
            _signal(workers, signal.SIGSTOP)
        self._hold()
        waiting = self.clinic.jobs(Job.state == State.RECEIVED, Job.lease.is_(None))
        waiting = [job for job in waiting if job.study_instance_uid in self.clinic.sent]
        for job in waiting:
            _cut_in_half(self.clinic.desk.node.spool.source(job.folder))
        _signal(workers, signal.SIGCONT)
        self._hold()
        for job in waiting:
            self.clinic.send(self.clinic.sent[job.study_instance_uid])

    def clock_ahead(self):
        self._with_clock_off_by(365 * 24 * 3600)

    def clock_behind(self):
        self._with_clock_off_by(-2 * 3600)

    # The destinations

    def peers_down(self):
        self._take_down(self.clinic.pacs, self.clinic.ehr, self.clinic.hl7)

    def peers_slow(self):
        """They store the object, but answer after the node has given up."""
        self._answering(0, 200, "AA", delay_s=TIMEOUT_S + 2)

    def peers_busy(self):
        self._answering(0xA700, 503, "AR")

    def peers_refusing(self):
        self._answering(0xC000, 422, "AE")
        self.clinic.retry_refused()

    def results_share_dropped(self):
        self._take_down(self.clinic.results_share)

    # The watched folder

    def watched_share_dropped(self):
        self._take_down(self.clinic.watched_share)

    def exports_moved(self):
        """Somebody renames the folders of earlier exports, among which are those of erased and reassigned patients."""
        self.units.wait()
        exports = self.clinic.exports
        for folder in [*exports.glob("[!#]*")]:
            folder.rename(exports / f"earlier-{self.chance.getrandbits(32):x}")
        self.clinic.todays_exports.mkdir()

    def picture_copied(self):
        """A signed picture is copied beside itself, to another patient's name, and into the recycle bin."""
        pictures = {path.name.partition("_")[0]: path for path in self.clinic.exports.glob("[!#]*/P*_Doe_Jo.jpg")}
        picture = pictures[self._sign(PRACTICE, among=pictures)]
        (self.clinic.exports / "#recycle").mkdir(exist_ok=True)
        shutil.copy(picture, picture.with_stem(f"{picture.stem} - Copy"))
        shutil.copy(picture, picture.with_stem(f"X{picture.stem}"))
        shutil.copy(picture, self.clinic.exports / "#recycle" / f"Y{picture.name}")

    # People

    def reports_signed(self):
        for site in _SITES:
            self._sign(site)

    def studies_reassigned(self):
        for site in _SITES:
            job_id, wrong_id = self._a_draft(site)
            right_id = f"R{wrong_id}"
            patient = StatedPatient.model_validate({"id": right_id, "family": "Roe", "given": "Al"})
            rights.reassign_job(self.clinic.desk.node, OPERATOR, job_record(self.clinic.desk.ledger, job_id), patient)
            charts = self.clinic.expected[site]
            charts[right_id] = Filed(DRAFT, charts[wrong_id].image)
            charts[wrong_id] = replace(charts[wrong_id], status=WITHDRAWN)

    def patients_erased(self):
        """What was sent stays where it is, and nothing more may follow it. Their files are then moved."""
        node = self.clinic.desk.node
        for site in _SITES:
            _, patient_id = self._a_draft(site, among=[one for one in [*self.clinic.expected[site]] if one[0] == "P"])
            erasure.erase(node, OPERATOR, rights.find(node, OPERATOR, patient_id))
            self.clinic.erased.append(patient_id)
        self.exports_moved()

    # Backups

    def node_moved(self):
        """The node is killed with jobs under way, backed up, and restored on an empty machine, at the second try.

        It starts there before its shares are mounted.
        """
        self.node.kill_all()
        backup = self._back_up()
        self._lose_all_data()
        self._interrupt_restore(backup)
        with _down(self.clinic.results_share, self.clinic.watched_share):
            self._restore(backup, "--up-to-date")
            self._hold(4)

    def old_backup_restored(self):
        """After a backup, more reports are delivered and signed. Then all data is lost, and the backup is restored.

        The hospital's unit sends again what it has taken since shortly before the backup.
        """
        sent_before = max(len(self.clinic.sent) - 1, 0)
        backup = self._back_up()
        self.reports_signed()
        self.units.wait()
        self.clinic.settle()
        self.clinic.newly_signed.clear()
        self.node.kill_all()
        self._lose_all_data()
        self._restore(backup)
        for image in [*self.clinic.sent.values()][sent_before:]:
            if image.PatientID not in self.clinic.erased:
                self.clinic.send(image)

    def _hold(self, share=1):
        time.sleep(self.chance.uniform(0.5, 1.5) * self.units.pause_s * share)

    def _restart(self, server):
        server.kill_all()
        self._hold()
        server.start()

    def _take_down(self, *parts):
        with _down(*parts):
            self._hold()

    def _with_clock_off_by(self, seconds):
        self.clinic.set_clock_off_by(seconds)
        self._hold()
        self.clinic.set_clock_off_by(0)

    def _answering(self, pacs, ehr, hl7, delay_s=0):
        answers = {self.clinic.pacs: pacs, self.clinic.ehr: ehr, self.clinic.hl7: hl7}
        usual = {peer: peer.answer for peer in answers}
        for peer, answer in answers.items():
            peer.answer = lambda *_, answer=answer: time.sleep(delay_s) or answer
        self._hold()
        for peer, answer in usual.items():
            peer.answer = answer

    def _a_draft(self, site, among=None):
        """Return the job ID and the patient ID of a delivered draft, as soon as there is one."""

        def drafts():
            self.clinic.release_held()
            return [row for row in self.clinic.delivered_drafts(site) if among is None or row.patient_id in among]

        return self.chance.choice(wait_for(lambda: drafts() or time.sleep(1), STALLED_S, what="a delivered draft"))

    def _sign(self, site, among=None):
        job_id, patient_id = self._a_draft(site, among)
        self.clinic.desk.sign(job_id, work=False)
        self.clinic.newly_signed.add(patient_id)
        charts = self.clinic.expected[site]
        charts[patient_id] = replace(charts[patient_id], status=SIGNED)
        return patient_id

    def _back_up(self):
        backup = self.clinic.folder / "backup"
        self._command("backup", backup)
        return backup

    def _lose_all_data(self):
        if self.clinic.database:
            with self.clinic.desk.ledger.write() as session:
                session.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        shutil.rmtree(self.node.data_dir)

    def _interrupt_restore(self, backup):
        command = [sys.executable, "-m", "opgnode", "restore", backup, "--up-to-date", "--config", self.clinic.config]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as restoring:
            while restoring.poll() is None and not any(self.clinic.disk.rglob("source.dcm")):
                time.sleep(0.002)
            restoring.kill()
        if restoring.returncode == 0:  # it was quicker
            self._lose_all_data()

    def _restore(self, backup, *flags):
        self._command("restore", backup, *flags)
        shutil.rmtree(backup)
        self.node.start()
        self.clinic.open_desk()

    def _command(self, *arguments):
        done = opgnode(*arguments, "--config", self.clinic.config)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _down(*parts):
    for part in parts:
        part.down()
    yield
    for part in parts:
        part.up()


def _gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _cut_in_half(path):
    with suppress(FileNotFoundError):
        os.truncate(path, path.stat().st_size // 2)
