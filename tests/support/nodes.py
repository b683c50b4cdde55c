"""A node, either as `opgnode serve` runs it or worked by hand in this process."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from pynetdicom.dsutils import encode, encode_file_meta

from opgnode.access.audit import Principal
from opgnode.config.settings import Settings
from opgnode.delivery.dispatch import deliver_next
from opgnode.intake.submit import Intake
from opgnode.jobs.rendering import reseal_damaged
from opgnode.review import signing
from opgnode.review.edits import Edits
from opgnode.service.doctor import examine
from opgnode.storage.ledger import clock
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.queries import job_record, latest_jobs
from opgnode.storage.ledger.schema import UNDER_WAY
from opgnode.storage.node import Node
from opgnode.storage.results import latest_report
from opgnode.workers.stages.runner import Stages
from opgnode_dicom.listener import Arrival
from tests.support.images import dicom
from tests.support.waiting import free_port, wait_for

DAY_S = 24 * 3600


class Process:
    """An opgnode command that runs until it is stopped. It has started once its log holds the text `ready`."""

    def __init__(self, log, ready, *arguments, env=None):
        self.log = log
        self._ready = ready
        self._env = os.environ | (env or {})
        self._command = [sys.executable, "-m", "opgnode", *map(str, arguments)]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill_all()

    def start(self):
        self.log.touch()
        before = self.log.read_text().count(self._ready)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        wait_for(lambda: self.log.read_text().count(self._ready) > before or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def family(self):
        """The process and all its descendants."""
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                parent = psutil.Process(self.process.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def serving(self, queue):
        """The workers of a queue."""
        found = []
        for member in self.family():
            with suppress(psutil.Error):
                if {"opgnode.workers.process", queue} <= set(member.cmdline()):
                    found.append(member)
        return found

    def kill_all(self):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def events(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


class Served(Process):
    """`opgnode serve`, on a free port."""

    def __init__(self, folder, *flags, data_dir=None, database_url=None, env=None):
        self.port = free_port()
        self.data_dir = data_dir or folder / "data"
        self._url = database_url
        self._ledger = None
        arguments = ["serve", "--port", self.port, "--data-dir", self.data_dir, *flags]
        super().__init__(folder / "node.log", '"listening"', *arguments, env=env)

    @property
    def ledger(self):
        self._ledger = self._ledger or Ledger(self._url or self.data_dir / "ledger.sqlite")
        return self._ledger

    def jobs(self):
        return latest_jobs(self.ledger, limit=1000)[::-1]

    def wait_until(self, states, timeout_s=180):
        try:
            wait_for(lambda: [job.state for job in self.jobs()] == states, timeout_s)
        except AssertionError:
            progress = [(job.state, job.reasons) for job in self.jobs()]
            raise AssertionError(f"{progress}\n{self.log.read_text()[-4000:]}") from None


class Bench:
    """The real intake, stages and delivery, called one by one, under a clock that a test can move."""

    def __init__(self, folder, **settings):
        self._folder = folder
        self._skew_s = 0
        self.configure(**settings)

    def configure(self, **settings):
        """As a restart with these settings in place of the earlier ones."""
        settings = {"data_dir": self._folder / "data", "limits": {"free_disk_mb": 1}, **settings}
        if isinstance(settings.get("pacs"), dict):  # most tests count the results alone
            settings["pacs"] = {"forward": "never"} | settings["pacs"]
        self.node = Node.open(Settings.model_validate(settings))
        self.stages = Stages(self.node)
        self.ledger = self.node.ledger
        self.ledger.now = lambda: time.time() + self._skew_s

    def pass_time(self, seconds):
        self._skew_s += seconds

    def receive(self, dataset, calling="UNIT", cut=None, move_originator=""):
        """The status of a C-STORE. `cut` is how many bytes of the data set arrive."""
        data = encode(dataset, dataset.file_meta.TransferSyntaxUID.is_implicit_VR, True)[:cut]
        meta = b"\0" * 128 + b"DICM" + encode_file_meta(dataset.file_meta)
        return Intake(self.node).accept(Arrival(meta, memoryview(data), calling, move_originator))

    def work(self):
        """Run stages and deliveries until nothing is due."""
        clock.pull_in_due_times(self.ledger)
        while any(map(self.stages.run_next, UNDER_WAY)) or deliver_next(self.node) or reseal_damaged(self.node):
            pass

    def read(self, dataset=None, **options):
        """Receive an image, by default a new one, and work. Returns the status of its C-STORE."""
        status = self.receive(dataset or dicom(), **options)
        self.work()
        return status

    def sign(self, job_id=1, *, work=True):
        """Accept every finding of the job's latest report, and work."""
        record = job_record(self.ledger, job_id)
        report = latest_report(self.node, record)
        accepted = [
            {"action": "accept", "location": finding.location, "field": finding.field, "value": finding.value}
            for finding in report.findings
        ]
        comment = f"Amends revision {report.revision}." if report.review else ""
        reader = Principal("reader", "Test Reader", may_sign=True, address="127.0.0.1")
        signing.sign(self.node, record, reader, Edits(revision=report.revision, decisions=accepted, comment=comment))
        if work:
            self.work()

    def report(self, job_id=1):
        return latest_report(self.node, job_record(self.ledger, job_id))

    def jobs(self):
        return latest_jobs(self.ledger)[::-1]

    def states(self):
        return [job.state for job in self.jobs()]

    def deliveries(self, job_id=1):
        """By kind and revision."""
        deliveries = job_record(self.ledger, job_id).deliveries
        return {(delivery.kind, delivery.revision): delivery for delivery in deliveries}

    def diagnosis(self, subject):
        """The grade and the details that `doctor` gives one subject."""
        return next((grade, detail) for grade, name, detail in examine(self.node.settings) if name == subject)

    def files(self):
        """The names of all files in the spool."""
        return sorted(path.name for path in self.node.spool.root.rglob("*") if path.is_file())
