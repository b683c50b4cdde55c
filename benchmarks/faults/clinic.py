"""A node with two sites, their X-ray units, and a record of what each chart should hold.

The hospital sends by C-STORE, and has a PACS and an EHR. The practice saves pictures and DICOM files on a share, and
gets HL7 messages and files on another.
"""

import math
import os
import subprocess
import time
import tomllib
from functools import partial
from pathlib import Path
from unittest.mock import patch

from PIL import Image
from sqlalchemy import func, or_, select

from benchmarks.faults import images
from benchmarks.faults.destinations import DRAFT, Archive, Filed, Hl7Receiver, Records, ResultsFolder
from benchmarks.fleet import Server
from opgnode.jobs.retry import retry_job
from opgnode.storage.ledger.queries import has_delivery_in
from opgnode.storage.ledger.schema import UNDER_WAY, DeliveryState, Job, State, Study
from opgnode.storage.spool import replace_file
from tests.support import servers
from tests.support.images import dicom, save
from tests.support.nodes import Bench, Served
from tests.support.peers import store
from tests.support.waiting import free_port, wait_for

_SABOTAGE = Path(__file__).parents[2] / "tests" / "support" / "sabotage"
SABOTAGED_PATH = os.pathsep.join(filter(None, [str(_SABOTAGE), os.environ.get("PYTHONPATH")]))
TIMEOUT_S = 6
HOSPITAL = "hospital"
PRACTICE = "practice"
STALLED_S = 600


class Mount:
    """A mount point. It needs the mounts of its own that `tests/isolated` gives."""

    def __init__(self, path, *source):
        self.path = path
        self._source = source
        path.mkdir()

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *_):
        self.down()

    def up(self):
        subprocess.run(["mount", *self._source, self.path], check=True)

    def down(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)


class Clinic:
    def __init__(self, folder, stack, *, disk_mb, fleet, workers):
        self.folder = folder
        self.expected = {HOSPITAL: {}, PRACTICE: {}}
        """For each site, the report that each patient ID should have."""
        self.erased = []
        self.newly_signed = set()
        """The IDs of the patients whose reports have been signed since the last restore of an old backup."""
        self.sent = {}
        """The hospital's images by study UID, as its unit keeps them."""
        self.exports = folder / "nas" / "exports"
        self.todays_exports = self.exports / "today"
        self.todays_exports.mkdir(parents=True)
        results = folder / "nas" / "results"
        results.mkdir()
        self.disk = stack.enter_context(Mount(folder / "disk", "-t", "tmpfs", "-o", f"size={disk_mb}m", "tmpfs")).path
        self.watched_share = stack.enter_context(Mount(folder / "exports", "--bind", self.exports))
        self.results_share = stack.enter_context(Mount(folder / "results", "--bind", results))
        self.pacs = stack.enter_context(Archive())
        self.ehr = stack.enter_context(Records(self.pacs))
        results_folder = ResultsFolder(results)
        self.hl7 = stack.enter_context(Hl7Receiver(results_folder))
        self.destinations = {
            HOSPITAL: {"PACS": self.pacs, "EHR": self.ehr},
            PRACTICE: {"HL7": self.hl7, "results folder": results_folder},
        }
        self.database = Server(stack.enter_context(servers.postgresql_cluster()), stack) if fleet else None
        self.broker = Server(partial(servers.redis, free_port()), stack) if fleet else None
        self.config = folder / "opgnode.toml"
        self.config.write_text(self._settings(workers))
        self.set_clock_off_by(0)
        env = {"PYTHONPATH": SABOTAGED_PATH, "CLOCK_OFFSET_FILE": str(folder / "clock"), "CHEAP_READINGS": "1"}
        self.node = stack.enter_context(Served(folder, "--config", self.config, data_dir=self.disk / "data", env=env))
        # A retry writes an HL7 message again, in this process, so it needs the same stand-in for a PDF as the node.
        stack.enter_context(patch("opgnode.pipeline.results.pdf_of", lambda one, *_: one.model_dump_json().encode()))
        self.open_desk()

    def _settings(self, workers):
        fleet = f'database_url = "{self.database.url}"\nbroker_url = "{self.broker.url}"' if self.database else ""
        return f"""
            {fleet}
            data_dir = "{self.disk / "data"}"
            workers = {workers}
            organisation = "Example Dental"
            console.enabled = false
            limits.free_disk_mb = 0
            [sites.{HOSPITAL}]
            calling_ae_titles = ["UNIT"]
            pacs = {{ address = "{self.pacs.address}", timeout_s = {TIMEOUT_S} }}
            fhir = {{ url = "{self.ehr.url}", timeout_s = {TIMEOUT_S} }}
            [sites.{PRACTICE}]
            watch_folder = "{self.watched_share.path}"
            file_name_pattern = "{{id}}_{{family}}_{{given}}"
            results_folder = "{self.results_share.path}"
            hl7 = {{ address = "127.0.0.1:{self.hl7.port}", timeout_s = {TIMEOUT_S} }}
            """

    def set_clock_off_by(self, seconds):
        replace_file(self.folder / "clock", str(seconds))

    def open_desk(self):
        """Open the node's data as a command does, for what people do to its jobs."""
        self.desk = Bench(self.disk, **tomllib.loads(self.config.read_text()))

    def take(self, number):
        """Have one of the units take a new patient's radiograph, and hand it over."""
        site = PRACTICE if number % 2 else HOSPITAL
        patient_id = f"P{1000 + number}"
        now = {"StudyDate": time.strftime("%Y%m%d"), "StudyTime": time.strftime("%H%M%S")}
        image = dicom(images.pixels(number), PatientID=patient_id, AccessionNumber=f"A{number}", **now)
        if site == HOSPITAL:
            self.sent[image.StudyInstanceUID] = image
            self.send(image)
        elif number % 4 == 1:
            Image.fromarray(images.pixels(number)).save(self.todays_exports / f"{patient_id}_Doe_Jo.jpg", quality=92)
        else:
            save(image, self.todays_exports / f"{patient_id}.dcm")
        self.expected[site][patient_id] = Filed(DRAFT, number)

    def send(self, image):
        """Repeat a C-STORE until it is acknowledged."""
        wait_for(lambda: store(self.node.port, image) == 0 or time.sleep(1), 600)

    def jobs(self, *conditions):
        return self.desk.ledger.all(select(Job).where(*conditions).order_by(Job.id))

    def states(self):
        with self.desk.ledger.read() as session:
            counts = session.execute(select(Job.state, func.count()).group_by(Job.state))
            return {state.value: count for state, count in counts}

    def delivered_drafts(self, site):
        """Return the job ID and the patient ID of each unsigned job whose results have all arrived."""
        query = select(Job.id, Study.patient_id).join(Study).where(Job.site == site, Job.state == State.DELIVERED)
        with self.desk.ledger.read() as session:
            rows = session.execute(query.order_by(Job.id)).all()
        drafts = {patient_id for patient_id, report in dict(self.expected[site]).items() if report.status == DRAFT}
        return [row for row in rows if row.patient_id in drafts]

    def unfinished(self):
        """Return the IDs of the jobs that are on their way. What a restore holds is not."""
        is_owed = has_delivery_in(DeliveryState.PENDING) | ((Job.state == State.SEALED) & ~Job.may_be_stale)
        return self.desk.ledger.all(select(Job.id).where(or_(Job.state.in_(UNDER_WAY), is_owed)))

    def settle(self, most_unfinished=0):
        """Wait until no more images than that are on their way, or until they stall. Those will count as lost."""
        fewest = math.inf
        while (count := self._count_on_their_way()) > most_unfinished:
            if count < fewest:
                fewest = count
                deadline = time.monotonic() + STALLED_S
            if time.monotonic() > deadline:
                return
            time.sleep(2)

    def _count_on_their_way(self):
        unfinished = len(self.unfinished()) + self.release_held()
        missing = {*self.expected[HOSPITAL], *self.expected[PRACTICE]} - self._patients_with_results()
        return max(unfinished, len(missing))

    def release_held(self):
        """Release what a restore holds and the destinations lack, as the manual tells a person to. Return how many."""
        query = select(Job.id, Study.patient_id).join(Study).where(Job.may_be_stale, Job.state == State.SEALED)
        with self.desk.ledger.read() as session:
            held = session.execute(query).all()
        up_to_date = self._patients_with_results() - self.newly_signed
        lacking = [job_id for job_id, patient_id in held if patient_id not in up_to_date]
        for job_id in lacking:
            retry_job(self.desk.node, job_id)
        return len(lacking)

    def _patients_with_results(self):
        in_folder = {path.name.partition("_")[0] for path in (self.folder / "nas" / "results").iterdir()}
        return in_folder | self.pacs.patient_ids()

    def retry_refused(self):
        """Retry, as an operator does once the cause of a refusal is gone."""
        for job in self.jobs(has_delivery_in(DeliveryState.BLOCKED), ~Job.may_be_stale):
            retry_job(self.desk.node, job.id, release=False)
