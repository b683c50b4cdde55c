"""Write what tells a destination to discard a job's earlier results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from opgnode.delivery.destinations import is_of_site
from opgnode.jobs import routing
from opgnode.patients.identity import as_assigned, claimed_key
from opgnode.pipeline.results import new_uids, reports_in
from opgnode.storage.ledger.outbox import CANCELLATION, REJECTION, RETRACTION, may_have_arrived
from opgnode.storage.ledger.queries import JobRecord
from opgnode.storage.ledger.schema import Delivery
from opgnode.storage.node import Node
from opgnode.storage.results import sealed_outputs
from opgnode_reporting import Report
from opgnode_reporting.dicom.rejection import Reference, build_rejection_note
from opgnode_reporting.fhir import build_retraction
from opgnode_reporting.hl7 import build_cancellation
from opgnode_reporting.prose import WITHDRAWN


@dataclass(frozen=True)
class Notices:
    """Writes a job's notices into `folder`. `report` is of the revision that they belong to."""

    node: Node
    record: JobRecord
    report: Report
    header: Dataset
    folder: Path

    def for_replaced_draft(self) -> list[Delivery]:
        """Reject the previous revision's objects, unless it was signed. A chart's report is replaced in place."""
        previous = self.report.revision - 1
        if any(signature.revision == previous for signature in self.record.signatures):
            return []
        kinds = {name: kind for name, kind in self._withdrawal_kinds().items() if kind == REJECTION}
        return self._write([previous], kinds)

    def for_withdrawal(self) -> list[Delivery]:
        """Take back every revision, from every destination that may have it, even one that has left the settings."""
        results = [row for row in self.record.deliveries if is_of_site(row.destination, self.record.job.site)]
        former = {row.destination: row.withdrawal_kind for row in results if row.withdrawal_kind}
        return self._write(range(self.report.revision), former | self._withdrawal_kinds())

    def _withdrawal_kinds(self) -> dict[str, str | None]:
        return {name: one.withdrawal_kind for name, one in routing.destinations_for(self.node, self.record.job).items()}

    def _write(self, revisions: Collection[int], kinds: Mapping[str, str | None]) -> list[Delivery]:
        """Write a notice of the given kind for each destination that may hold one of these revisions."""
        forgotten = routing.destinations_forgotten(self.node, self.record.job)
        plan = []
        for name, kind in kinds.items():
            theirs = [row for row in self.record.deliveries if row.destination == name and row.revision in revisions]
            held_there = [row for row in theirs if may_have_arrived(row)]
            if kind is None or not (held_there or name in forgotten):
                continue
            path = self._write_rejection_note(name, held_there) if kind == REJECTION else self._write_retraction(kind)
            if path:
                plan.append(routing.planned_delivery(name, kind, path))
        return plan

    def _write_rejection_note(self, destination: str, deliveries: list[Delivery]) -> Path | None:
        """Write one PACS's note into a file of its own. None if no object's UIDs are known."""
        references = [reference for reference in map(self._reference, deliveries) if reference]
        if not references:
            return None
        name = destination.partition("/")[2]
        path = self.folder / ("rejection.dcm" if name == "pacs" else f"rejection-{name}.dcm")
        header = as_assigned(self.record.job, self.header)
        build_rejection_note(self.report, header, new_uids(), references).save_as(path, enforce_file_format=True)
        return path

    def _write_retraction(self, kind: str) -> Path:
        patient = claimed_key(self.node, self.record.job, self.header)
        if kind == RETRACTION:
            filed = reports_in(sealed_outputs(self.node, self.record))
            path = self.folder / "retraction.json"
            text = build_retraction(self.report, self.header, patient, filed)
        elif kind == CANCELLATION:
            path = self.folder / "cancellation.hl7"
            text = build_cancellation(self.report, self.header, patient)
        else:
            path = self.folder / "WITHDRAWN.txt"
            text = f"{WITHDRAWN}\n"
        path.write_bytes(text.encode())
        return path

    def _reference(self, delivery: Delivery) -> Reference | None:
        """Return the UIDs of a delivered object. Version 0.1.0 did not note them, so there the file must tell."""
        if delivery.reference:
            return Reference(*delivery.reference.split())
        return routing.reference_to(self.node.spool.folder(self.record.job.folder) / delivery.file)
