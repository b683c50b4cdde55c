"""A PACS and an EHR that can be made to fail. Both speak the real protocols, on loopback."""

import hashlib
import json
import threading
from collections import defaultdict
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from pynetdicom import AE, build_context, evt
from pynetdicom.sop_class import Verification

from opgnode_dicom.commitment import STORAGE_COMMITMENT
from opgnode_dicom.conformance import SENT_CLASSES, SENT_SYNTAXES
from tests.support.waiting import free_port

_TIMEOUT_S = 90
_STORED = (0x0000, 0xB000)
"""Success, and success with a warning."""


def store(port, dataset, *, calling="UNIT", called="OPGNODE", tls=None):
    """The C-STORE status, or None if there was no answer."""
    ae = AE(calling)
    ae.acse_timeout = _TIMEOUT_S
    ae.dimse_timeout = _TIMEOUT_S
    ae.network_timeout = _TIMEOUT_S
    contexts = [build_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)]
    association = ae.associate("127.0.0.1", port, contexts, called, tls_args=tls and (tls, "localhost"))
    try:
        return association.send_c_store(dataset).get("Status")
    except RuntimeError:  # not established
        return None
    finally:
        association.release()


class StoppableServer:
    """A server that a test can take `down` and bring `up` again, on the same port."""

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *_):
        self.down()

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class Pacs(StoppableServer):
    """`answer` gives the status for a dataset. `studies` maps study UID -> modality -> instance UID -> hashes.

    Asked for storage commitment, it vouches for every instance but those in `failures`, which gives each one's reason.
    """

    def __init__(self, classes=SENT_CLASSES, syntaxes=SENT_SYNTAXES, tls=None, keep=True):
        self.port = free_port()
        self._server = None
        self._tls = tls
        self._keep = keep
        self.address = f"PACS@127.0.0.1:{self.port}"
        self.answer = lambda dataset: 0
        self.datasets = []
        self.failures = {}
        self.studies = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
        self._ae = AE("PACS")
        self._ae.maximum_pdu_size = 1 << 20
        for sop_class in (Verification, *classes):
            self._ae.add_supported_context(sop_class, list(syntaxes))
        self._ae.add_supported_context(STORAGE_COMMITMENT)

    def modalities(self):
        """Of the objects that it holds, in the order of their arrival."""
        return [dataset.Modality for dataset in self.datasets]

    def up(self):
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_N_ACTION, self._commit)]
        self._server = self._server or self._ae.start_server(
            ("127.0.0.1", self.port), block=False, evt_handlers=handlers, ssl_context=self._tls
        )

    def bind(self, event, handler):
        """Have a PACS that is up call `handler` at each such event."""
        self._server.bind(event, handler)

    def down(self):
        self._ae.shutdown()
        self._server = None

    def _commit(self, event):
        report = event.action_information
        asked = list(report.ReferencedSOPSequence)
        report.ReferencedSOPSequence = [item for item in asked if item.ReferencedSOPInstanceUID not in self.failures]
        report.FailedSOPSequence = [item for item in asked if item.ReferencedSOPInstanceUID in self.failures]
        for item in report.FailedSOPSequence:
            item.FailureReason = self.failures[item.ReferencedSOPInstanceUID]
        names = (STORAGE_COMMITMENT, event.request.RequestedSOPInstanceUID)
        send = partial(event.assoc.send_n_event_report, report, 2 if report.FailedSOPSequence else 1, *names)
        sender = threading.Thread(target=send, daemon=True)
        event.assoc.bind(evt.EVT_PDU_SENT, lambda _: sender.ident or sender.start())  # once the request is answered
        return 0, None

    def _store(self, event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        status = self.answer(dataset)
        if status in _STORED:
            digest = hashlib.sha256(event.request.DataSet.getvalue()).hexdigest()
            self.studies[dataset.StudyInstanceUID][dataset.Modality][dataset.SOPInstanceUID].add(digest)
            if self._keep:
                self.datasets.append(dataset)
        return status


class Ehr(StoppableServer):
    """`answer` gives a request's status, or its status and JSON body."""

    def __init__(self, tls=None):
        self.port = free_port()
        self._server = None
        self._tls = tls
        self.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{self.port}/fhir"
        self.answer = lambda request: 200
        self.requests = []
        self.bundles = []

    def resources(self, kind):
        found = (entry["resource"] for bundle in self.bundles for entry in bundle["entry"])
        return [resource for resource in found if resource["resourceType"] == kind]

    def up(self):
        if self._server:
            return
        ehr = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, content = ehr._respond(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self._server.handle_error = lambda *_: None
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _respond(self, request):
        self.requests.append(request)
        answer = self.answer(request)
        if isinstance(answer, tuple):
            return answer
        if answer == 200 and request.body:
            self.bundles.append(json.loads(request.body))
        return answer, {"resourceType": "Bundle", "entry": [{"response": {"status": "201 Created"}}]}
