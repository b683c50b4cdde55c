"""Whose a patient ID is, for the person who is about to assign it to an image."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel
from sqlalchemy import select

from opgnode.access import audit
from opgnode.console.current_job import CurrentJob, Settler
from opgnode.console.login import CurrentNode
from opgnode.console.page_language import PageWording
from opgnode.errors import OperatorError
from opgnode.faults import reason_of
from opgnode.jobs.routing import destinations_for
from opgnode.patients.person import Person
from opgnode.storage.ledger.schema import Job, Study
from opgnode.storage.node import Node
from opgnode_dicom.errors import PeerError
from opgnode_reporting.wording import Wording

router = APIRouter(prefix="/jobs/{job_id}", tags=["jobs"])


class Holder(BaseModel):
    """Somebody who has the ID."""

    name: str
    born: str
    differences: list[str]
    """What is not as in the image's header, such as the birth date."""


class Lookup(BaseModel):
    """What one EHR has under the ID. Without a `destination`, what the site's other studies have."""

    destination: str | None
    holders: list[Holder]
    problem: str = ""
    """Why it could not be asked."""


@router.post("/charts")
def look_up_patient(
    patient_id: Annotated[str, Body(embed=True, min_length=1, max_length=64, pattern=r"^[^\x00-\x1f]*$")],
    user: Settler,
    record: CurrentJob,
    node: CurrentNode,
    wording: PageWording,
) -> list[Lookup]:
    """Say whom the job's EHRs and its site's other studies know by this ID. Nothing is filed."""
    audit.note(node.ledger, user, "looked up a patient ID", record.job.id)
    imaged = Person.of_study(record.study) if record.study else Person()
    known = _people_in_ledger(node, record.job, patient_id)
    lookups = [Lookup(destination=None, holders=[_holder(person, imaged, wording) for person in known])]
    for name, destination in destinations_for(node, record.job).items():
        try:
            charts = destination.charts_with(patient_id)
        except (PeerError, OperatorError) as error:
            lookups.append(Lookup(destination=name, holders=[], problem=wording.reason(reason_of(error))))
            continue
        if charts is not None:
            lookups.append(Lookup(destination=name, holders=[_holder(one.person, imaged, wording) for one in charts]))
    return lookups


def _people_in_ledger(node: Node, job: Job, patient_id: str) -> list[Person]:
    studies = select(Study).join(Job).where(Study.patient_id == patient_id, Study.patient_key.is_not(None))
    others = node.ledger.all(studies.where(Job.site == job.site, Job.id != job.id, ~Job.uploaded))
    return list(dict.fromkeys(map(Person.of_study, others)))


def _holder(person: Person, imaged: Person, wording: Wording) -> Holder:
    differences = [wording.say(detail) for detail in imaged.disagreements(person)]
    return Holder(name=" / ".join(person.names), born=person.born, differences=differences)
