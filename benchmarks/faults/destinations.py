"""Four kinds of destination. Each says by `charts()` which reports it holds under which patient ID."""

import base64
import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

from benchmarks.faults.images import number_of
from tests.released.hl7_receiver import END, field
from tests.support.peers import Ehr, Pacs, StoppableServer
from tests.support.waiting import free_port

DRAFT = "draft"
SIGNED = "signed"
WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Filed:
    """One report on a chart, as it stands now."""

    status: str
    image: int | None
    """The number of the image that it was made from. None if the destination lacks a part of it."""


def _latest(arrivals, image):
    """What stands of a report that came as these (status, content). A status with two contents stands twice."""
    status = arrivals[-1][0]
    contents = {content for other, content in arrivals if other == status}
    return [Filed(status, image)] * (1 if status == WITHDRAWN else len(contents))


class Archive(Pacs):
    """A PACS that hides what a rejection note names."""

    def __init__(self):
        super().__init__(keep=False)
        self.image_of_study = {}
        self._objects = defaultdict(dict)
        """By patient ID and study UID, the modality and the verification of each instance."""
        self._rejected = set()

    def _store(self, event):
        status = super()._store(event)
        if status == 0:
            self._file(event.dataset)
        return status

    def _file(self, dataset):
        if dataset.Modality == "KO":
            self._rejected |= {item.value for item in dataset.iterall() if item.keyword == "ReferencedSOPInstanceUID"}
            return
        if dataset.Modality == "SEG":
            self.image_of_study[dataset.StudyInstanceUID] = number_of(dataset.Columns, dataset.Rows)
        objects = self._objects[dataset.PatientID, dataset.StudyInstanceUID]
        objects[dataset.SOPInstanceUID] = (dataset.Modality, dataset.get("VerificationFlag"))

    def patient_ids(self):
        return {patient_id for patient_id, _ in list(self._objects)}

    def charts(self):
        charts = defaultdict(list)
        for (patient_id, study), objects in self._objects.items():
            standing = {uid: facts for uid, facts in objects.items() if uid not in self._rejected}
            copies = defaultdict(int)
            for uid, (modality, _) in standing.items():
                copies[modality] += len(self.studies[study][modality][uid])
            status = SIGNED if ("SR", "VERIFIED") in standing.values() else DRAFT if standing else WITHDRAWN
            image = self.image_of_study[study] if copies.keys() == {"SR", "SEG", "OT"} else None
            charts[patient_id] += [Filed(status, image)] * max(copies.values(), default=1)
        return charts


class Records(Ehr):
    """An EHR that offers no search, and in which a later bundle replaces the report."""

    _STATUSES = {"preliminary": DRAFT, "final": SIGNED, "entered-in-error": WITHDRAWN}  # noqa: RUF012

    def __init__(self, archive):
        super().__init__()
        self._archive = archive

    def _respond(self, request):
        return super()._respond(request) if request.body else (404, {})

    def charts(self):
        arrivals = defaultdict(list)
        subjects = defaultdict(set)
        for bundle in self.bundles:
            resources = {entry["resource"]["resourceType"]: entry["resource"] for entry in bundle["entry"]}
            report = resources["DiagnosticReport"]
            key = report["identifier"][0]["value"]
            arrivals[key].append((self._STATUSES[report["status"]], json.dumps(bundle)))
            if "ImagingStudy" in resources:
                study = resources["ImagingStudy"]["identifier"][0]["value"].removeprefix("urn:oid:")
                subjects[key].add((resources["Patient"]["identifier"][0]["value"], study))
        charts = defaultdict(list)
        for key, subjects_of_report in subjects.items():
            for patient_id, study in subjects_of_report:
                charts[patient_id] += _latest(arrivals[key], self._archive.image_of_study.get(study))
        return charts


class ResultsFolder:
    """A folder from which nobody takes anything."""

    _FILES = frozenset({"report.json", "sr.dcm", "seg.dcm", "overlay.png", "report.pdf"})

    def __init__(self, folder):
        self._folder = folder

    def charts(self):
        revisions = defaultdict(lambda: defaultdict(set))
        charts = defaultdict(list)
        for path in self._folder.glob("[!.]*"):
            patient_id, _, job, *revision, name = path.name.split("_")
            revisions[patient_id, job]["".join(revision)].add(path if revision else name)
        for (patient_id, _), files in revisions.items():
            if files.keys() == {""}:  # only the notice is left
                charts[patient_id].append(Filed(WITHDRAWN, None))
                continue
            latest = max(files)
            by_name = {path.name.rpartition("_")[2]: path for path in files[latest]}
            image = _image_of(by_name["report.json"]) if by_name.keys() >= self._FILES else None
            copies = 2 if by_name.keys() - self._FILES else 1
            charts[patient_id] += [Filed(SIGNED if "signed" in latest else DRAFT, image)] * copies
        return charts

    def images_by_pdf(self):
        """The number of each PDF's image, by the PDF's digest."""
        papers = self._folder.glob("*_report.pdf")
        return {_digest(path.read_bytes()): _image_of(path.with_suffix(".json")) for path in papers}


def _image_of(report_file):
    view = json.loads(report_file.read_bytes())["source"]["view"]
    return number_of(view["columns"], view["rows"])


def _digest(content):
    return hashlib.sha256(content).hexdigest()


class Hl7Receiver(StoppableServer):
    """`answer` gives the code of the acknowledgement. A message that gets AA replaces the report."""

    _STATUSES = {"P": DRAFT, "F": SIGNED, "X": WITHDRAWN}  # noqa: RUF012

    def __init__(self, results_folder):
        self.port = free_port()
        self.answer = lambda: "AA"
        self._server = None
        self._results_folder = results_folder
        self._arrivals = defaultdict(list)
        self._papers = {}

    def up(self):
        receiver = self

        class Handler(BaseRequestHandler):
            def handle(self):
                received = b""
                while chunk := self.request.recv(1 << 20):
                    received += chunk
                    if received.endswith(END):
                        self.request.sendall(receiver._take(received[1 : -len(END)].decode()))
                        received = b""

        class Server(ThreadingTCPServer):
            allow_reuse_address = True
            daemon_threads = True

            def handle_error(self, *_):
                """The node has given up on a slow answer, or was killed."""

        self._server = Server(("127.0.0.1", self.port), Handler)
        Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _take(self, message):
        code = self.answer()
        if code == "AA":
            key = (field(message, "PID", 3).split("^")[0], field(message, "OBR", 3))
            after_header = message.partition("\r")[2]
            self._arrivals[key].append((self._STATUSES[field(message, "OBR", 25)], _digest(after_header.encode())))
            self._papers[key] = _digest(base64.b64decode(message.partition("^Base64^")[2].partition("|")[0]))
        return f"\x0bMSH|^~\\&|RIS||||20260105||ACK|1|P|2.5.1\rMSA|{code}|{field(message, 'MSH', 10)}\r".encode() + END

    def charts(self):
        images = self._results_folder.images_by_pdf()
        charts = defaultdict(list)
        for key, arrivals in self._arrivals.items():
            charts[key[0]] += _latest(arrivals, images.get(self._papers[key]))
        return charts
