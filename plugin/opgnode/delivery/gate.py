"""The one place that says whether a revision may leave for a destination.

It is asked when deliveries are queued, when what it depends on has changed, and again just before each is sent.
"""

from sqlalchemy.orm import Session

from opgnode import causes
from opgnode.delivery.destinations import destinations
from opgnode.storage.ledger import outbox
from opgnode.storage.ledger.schema import Delivery, Job, Signature
from opgnode.storage.node import Node
from opgnode_reporting.reasons import Reason


def reasons_against(node: Node, session: Session, job: Job, delivery: Delivery) -> tuple[Reason, ...]:
    """Return why a delivery may not leave now, or nothing if it may.

    What takes results back may always leave. An EHR that doubts the patient is asked again, since it checks the chart
    before it files anything, and the chart may have been corrected.
    """
    if delivery.kind in outbox.WITHDRAWAL_KINDS:
        return ()
    destination = destinations(node.settings).get(delivery.destination)
    signature = session.get(Signature, (job.id, delivery.revision))
    if destination and not destination.releases(signature is not None):
        return (causes.NOT_RELEASED(),)
    if job.doubt and delivery.destination != job.doubted_by:
        return causes.PATIENT_IN_DOUBT(), job.doubt
    return ()


def enforce(node: Node, session: Session, job: Job) -> None:
    """Hold or drop each delivery of a locked job that may not leave, and release each that now may.

    A held revision is dropped once there is a later one, so that no outdated draft goes out after a wait. A job
    that then owes nothing more is DELIVERED.
    """
    for delivery in outbox.owed(session, job):
        reasons = reasons_against(node, session, job, delivery)
        was_held = causes.PATIENT_IN_DOUBT() in delivery.reasons
        if causes.NOT_RELEASED() in reasons:
            outbox.drop(delivery, *reasons)
        elif (reasons or was_held) and delivery.revision < outbox.latest_revision(session, job):
            outbox.drop(delivery, causes.LATER_REVISION())
        elif reasons:
            outbox.hold(delivery, *reasons)
        elif was_held:
            outbox.send_again(node.ledger, session, delivery)
    outbox.close_if_delivered(node.ledger, session, job)
