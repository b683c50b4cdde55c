"""Bring a sealed job's deliveries in line with today's settings, and make them due at once."""

from dataclasses import replace
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from opgnode.delivery.destinations import is_of_site
from opgnode.errors import OperatorError
from opgnode.intake.stated_patient import write_assigned_patient
from opgnode.jobs import routing
from opgnode.jobs.rewriting import note_rewritten, rewrite
from opgnode.patients.identity import Settlement, identify, settle
from opgnode.patients.studies import save_study, study_of
from opgnode.pipeline.results import RENDERINGS
from opgnode.storage.images import stored_header
from opgnode.storage.ledger import outbox
from opgnode.storage.ledger.queries import JobRecord, job_record
from opgnode.storage.ledger.schema import Delivery, DeliveryState, Job
from opgnode.storage.node import Node
from opgnode.storage.results import load_report

_UNSENT = (*outbox.OPEN, DeliveryState.SUPERSEDED)


def resend(node: Node, session: Session, job: Job, settlement: Settlement | None = None) -> str:
    """Queue what a sealed job still owes, and say what that is. The session must have locked the job.

    `settlement` says whose it is, if that is in doubt. Raises OperatorError.
    """
    if not routing.destinations_for(node, job):
        raise OperatorError(f"job {job.id} has nowhere to go: {routing.NO_DESTINATION}")
    record = job_record(node.ledger, job.id)
    header = stored_header(node, record)
    gets_patient = bool(settlement and settlement.patient_id) and job.stated_header is not None
    if settlement:
        _refuse_if_filed(node, record, settlement)
        settle(job, settlement)
    if gets_patient:
        write_assigned_patient(node, job)
        record = replace(record, job=job)
        header = stored_header(node, record)
    identity = identify(node, job, header)
    job.identity_doubt = routing.doubt_that_holds(node, job, identity)
    output = node.spool.folder(job.folder) / str(job.output)
    save_study(session, study_of(node, job, header, identity.key, load_report(output)), header, job.file_name)
    rewritten = routing.wanted_objects(node, job) if gets_patient else _kinds_to_write(node, job, record, output)
    rewrite(node, job, record, output, rewritten)
    plan = routing.plan_deliveries(node, job, output, identity)
    outbox.add(node.ledger, session, job, [_as_sealed(planned, record, rewritten) for planned in plan])
    drop_deliveries_to_other_sites(session, job)
    deliveries = _follow_plan(node, session, job, plan)
    for delivery in deliveries:
        if delivery.kind in rewritten:
            note_rewritten(node, job, delivery)
    job.reason = ""
    outbox.close_if_delivered(node.ledger, session, job)
    return _outcome(node, job, deliveries, plan)


def drop_deliveries_to_other_sites(session: Session, job: Job) -> None:
    """Drop what a locked job still owes, of any revision, to a site that is not its own."""
    owed = select(Delivery).where(Delivery.job_id == job.id, Delivery.state.in_(outbox.OPEN))
    for delivery in session.scalars(owed):
        if not is_of_site(delivery.destination, job.site):
            outbox.drop(delivery, f"the job belongs to the site {job.site}")


def _refuse_if_filed(node: Node, record: JobRecord, settlement: Settlement) -> None:
    """An EHR can raise a doubt after another destination has filed the results. They must not stay under a wrong ID."""
    destinations = routing.destinations_for(node, record.job)
    for delivery in record.deliveries:
        destination = destinations.get(delivery.destination)
        is_filed = delivery.state is DeliveryState.SENT and delivery.kind != "fhir"
        if settlement.patient_id and destination and is_filed and routing.waits_for_patient(record.job, destination):
            raise OperatorError(
                f"the {destination.label} has job {record.job.id} under its present ID; use"
                " `opgnode patients reassign`, which takes those results back"
            )


def _kinds_to_write(node: Node, job: Job, record: JobRecord, output: Path) -> list[str]:
    """Those that name a chart and are still owed, those that are missing, and those that no digest vouches for."""
    current = [delivery for delivery in record.deliveries if delivery.revision == job.revision]
    addressed = {delivery.kind for delivery in current}
    sent = {delivery.kind for delivery in current if delivery.state is DeliveryState.SENT}
    kinds: list[str] = []
    for kind in routing.wanted_objects(node, job):
        rendering = RENDERINGS[kind]
        may_name_old_chart = rendering.names_chart and kind not in sent
        if may_name_old_chart or kind not in addressed or not (output / rendering.file).exists():
            kinds.append(kind)
    return kinds


def _as_sealed(planned: outbox.PlannedDelivery, record: JobRecord, rewritten: list[str]) -> outbox.PlannedDelivery:
    """A further destination expects the digest that the file was sealed with, and not the one that it has now."""
    for delivery in record.deliveries:
        if delivery.file == planned.file and delivery.sha256 and planned.kind not in rewritten:
            return replace(planned, sha256=delivery.sha256)
    return planned


def _follow_plan(node: Node, session: Session, job: Job, plan: list[outbox.PlannedDelivery]) -> list[Delivery]:
    """Send, hold or drop each unsent delivery of the current revision, and return them all."""
    planned_by_key = {(planned.destination, planned.kind): planned for planned in plan}
    configured = routing.destinations_for(node, job)
    unsent = select(Delivery).where(
        Delivery.job_id == job.id, Delivery.revision == job.revision, Delivery.state.in_(_UNSENT)
    )
    deliveries = list(session.scalars(unsent))
    for delivery in deliveries:
        planned = planned_by_key.get((delivery.destination, delivery.kind))
        if delivery.kind in outbox.WITHDRAWAL_KINDS:
            continue
        if planned and planned.held_because:
            outbox.hold(delivery, planned.held_because)
        elif planned:
            outbox.send_again(node.ledger, session, delivery)
        elif delivery.destination in configured:  # one that is left out of the settings may well come back
            outbox.drop(delivery, "no longer in the settings")
    return deliveries


def _outcome(node: Node, job: Job, deliveries: list[Delivery], plan: list[outbox.PlannedDelivery]) -> str:
    to_send = sum(delivery.state is DeliveryState.PENDING for delivery in deliveries)
    destinations = routing.destinations_for(node, job)
    held = {planned.destination: planned.held_because for planned in plan if planned.held_because}
    parts = [f"job {job.id}: {to_send} to send"]
    parts += [f"the {destinations[name].label} waits, as {reason}" for name, reason in held.items()]
    return "; ".join(parts)
