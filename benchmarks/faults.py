"""Send images to a real node while everything around it fails: `tests/isolated python -m benchmarks.faults 200`.

Throughout, every broker message is doubled, and one more image kills each worker that opens it.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from opgnode.errors import in_english
from opgnode.storage.ledger.schema import State
from opgnode.storage.spool import replace_file
from tests.support.images import CASES, case_labels, case_pixels, dicom
from tests.support.nodes import Served
from tests.support.peers import Ehr, Pacs, store
from tests.support.waiting import wait_for

SABOTAGE = Path(__file__).parents[1] / "tests" / "support" / "sabotage"
SABOTAGED_PATH = os.pathsep.join(filter(None, [str(SABOTAGE), os.environ.get("PYTHONPATH")]))
CALM_IMAGES = 4


@contextmanager
def small_disk(folder, size_mb):
    """Needs the mounts of its own that `tests/isolated` gives."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", folder], check=True, capture_output=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Faults:
    """Each fault sets in, lasts for `hold`, and clears."""

    def __init__(self, node, pacs, ehr, disk):
        self.node = node
        self.pacs = pacs
        self.ehr = ehr
        self.disk = disk
        self.images = {}
        """By study UID, as the unit keeps them."""
        self.kinds = [getattr(self, name) for name in vars(Faults) if not name.startswith("_")]

    def listener_killed(self, hold):
        orphans = self.node.family()
        self.node.process.kill()
        self.node.process.wait()
        self.node.start()
        wait_for(lambda: all(map(_gone, orphans)), what="the workers to follow their node")

    def detector_killed(self, hold):
        _kill(wait_for(lambda: self.node.serving("detect")))

    def writer_killed(self, hold):
        _kill(wait_for(lambda: self.node.serving("seal")))

    def workers_killed(self, hold):
        _kill(self.node.family()[1:])

    def everything_killed(self, hold):
        self.node.kill_all()
        self.node.start()

    def broker_emptied(self, hold):
        shutil.rmtree(self.node.data_dir / "broker", ignore_errors=True)

    def disk_full(self, hold):
        with (self.disk / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(20):
                with suppress(OSError):
                    os.posix_fallocate(
                        ballast.fileno(), ballast.seek(0, os.SEEK_END), shutil.disk_usage(self.disk).free
                    )
                hold(1 / 20)
        (self.disk / "ballast").unlink()

    def peers_down(self, hold):
        self.pacs.down()
        self.ehr.down()
        hold()
        self.pacs.up()
        self.ehr.up()

    def peers_slow(self, hold):
        """They store the object, but answer after the node has given up."""
        self._answering(lambda _: time.sleep(8) or 0, lambda _: time.sleep(8) or 200, hold)

    def peers_busy(self, hold):
        self._answering(lambda _: 0xA700, lambda _: 503, hold)

    def peers_refusing(self, hold):
        self._answering(lambda dataset: 0xC000 if dataset.Modality == "SEG" else 0, lambda _: 422, hold)

    def results_damaged(self, hold):
        """With the peers down, files that wait for them and were never offered are cut in half."""
        self.pacs.down()
        self.ehr.down()
        hold()
        for job in self.node.jobs():
            if job.state is State.SEALED and job.study_instance_uid not in self.pacs.studies:
                for name in ("sr.dcm", "overlay.dcm"):
                    _cut_in_half(self._folder(job) / job.output / name)
        self.pacs.up()
        self.ehr.up()

    def sources_damaged(self, hold):
        """With the workers stopped, waiting sources are cut in half. The unit sends them again."""
        workers = self.node.family()[1:]
        with self.node.ledger.write():  # so that none is stopped with the ledger's lock in its hands
            _signal(workers, signal.SIGSTOP)
        hold()
        waiting = [job for job in self.node.jobs() if job.state is State.RECEIVED and job.lease is None]
        waiting = [job for job in waiting if job.study_instance_uid in self.images]
        for job in waiting:
            _cut_in_half(self._folder(job) / "source.dcm")
        _signal(workers, signal.SIGCONT)
        hold()
        for job in waiting:
            wait_for(lambda job=job: store(self.node.port, self.images[job.study_instance_uid]) == 0, 600)

    def clock_ahead(self, hold):
        self._with_clock_off_by(365 * 24 * 3600, hold)

    def clock_behind(self, hold):
        self._with_clock_off_by(-2 * 3600, hold)

    def _with_clock_off_by(self, seconds, hold):
        replace_file(self.disk.parent / "clock", str(seconds))
        hold()
        replace_file(self.disk.parent / "clock", "0")

    def _folder(self, job):
        return self.node.data_dir / "spool" / job.folder[:2] / job.folder

    def _answering(self, pacs_answer, ehr_answer, hold):
        self.pacs.answer = pacs_answer
        self.ehr.answer = ehr_answer
        hold()
        self.pacs.answer = lambda _: 0
        self.ehr.answer = lambda _: 200


def _gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def _kill(processes):
    _signal(processes, signal.SIGKILL)


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _cut_in_half(path):
    with suppress(FileNotFoundError):
        os.truncate(path, path.stat().st_size // 2)


def run(folder, images, *, seed, pause_s, disk_mb):
    """Faults go on until every kind has struck and every image is acknowledged. `pause_s` sets their pace."""
    with ExitStack() as stack:
        disk = stack.enter_context(small_disk(folder / "disk", disk_mb))
        pacs = stack.enter_context(Pacs(keep=False))
        ehr = stack.enter_context(Ehr())
        env = {
            "PYTHONPATH": SABOTAGED_PATH,
            "OPGNODE_LIMITS__FREE_DISK_MB": "0",
            "CLOCK_OFFSET_FILE": str(folder / "clock"),
        }
        replace_file(folder / "clock", "0")
        env |= {"OPGNODE_PACS__TIMEOUT_S": "6", "OPGNODE_FHIR__TIMEOUT_S": "6"}
        node = stack.enter_context(
            Served(folder, "--pacs", pacs.address, "--fhir", ehr.url, data_dir=disk / "data", env=env)
        )
        faults = Faults(node, pacs, ehr, disk)
        chance = random.Random(seed)
        struck = Counter()
        studies = []

        def send(batch, gap_s=0):
            for image in batch:
                faults.images[image.StudyInstanceUID] = image
                wait_for(lambda image=image: store(node.port, image) == 0 or time.sleep(1), 600)
                studies.append(image.StudyInstanceUID)
                time.sleep(gap_s)

        def unfinished():
            return sum(job.state not in (State.DELIVERED, State.FAILED) for job in node.jobs())

        def seconds_to_finish():
            start = time.monotonic()
            wait_for(lambda: not unfinished(), 1800)
            return time.monotonic() - start

        send([next(images)])
        seconds_to_finish()
        start = time.monotonic()
        send(next(images) for _ in range(CALM_IMAGES))
        seconds_to_finish()
        calm_s = (time.monotonic() - start) / CALM_IMAGES
        assert store(node.port, dicom(PatientID="POISON")) == 0
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send, images, pause_s)
            while not sending.done():
                for fault in chance.sample(faults.kinds, len(faults.kinds)):
                    time.sleep(chance.uniform(0.2, 1.8) * pause_s)
                    fault(lambda share=1: time.sleep(chance.uniform(1, 3) * pause_s * share))
                    struck[fault.__name__] += 1
                    if sending.done() and len(struck) == len(faults.kinds):
                        break
            sending.result()
        backlog = unfinished()
        recovery_s = seconds_to_finish()
        return {
            "acknowledged": len(studies),
            "exactly_once": _exactly_once(studies, pacs, ehr),
            "states": dict(Counter(job.state.value for job in node.jobs())),
            "failed": [in_english(*job.reasons) for job in node.jobs() if job.state is State.FAILED],
            "faults": dict(struck),
            "damage_noticed": dict(Counter(_damage_events(node))),
            "bundles_resent": len(ehr.bundles) - len(studies),
            "backlog_at_last_fault": backlog,
            "recovery_s": round(recovery_s, 1),
            "calm_s_per_image": round(calm_s, 2),
        }


def _damage_events(node):
    text = node.log.read_text()
    return re.findall("sealed anew|stored source is missing or damaged", text)


def _exactly_once(studies, pacs, ehr):
    """How many studies have one UID for each object, and always the same bytes under it, at both destinations."""
    bundles = defaultdict(set)
    for bundle in ehr.bundles:
        bundles[bundle["entry"][1]["resource"]["identifier"][0]["value"].removeprefix("urn:oid:")].add(
            json.dumps(bundle)
        )
    one_each = {"SR": [1], "SEG": [1], "OT": [1]}
    return sum(
        {kind: list(map(len, uids.values())) for kind, uids in pacs.studies[study].items()} == one_each
        and len(bundles[study]) == 1
        for study in studies
    )


if __name__ == "__main__":
    names = [case["file"] for case in case_labels()] if CASES.is_dir() else []
    stream = (dicom(case_pixels(names[n % len(names)]) if names else None) for n in range(int(sys.argv[1])))
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(run(Path(scratch), stream, seed=1, pause_s=3, disk_mb=4000), indent=1))
