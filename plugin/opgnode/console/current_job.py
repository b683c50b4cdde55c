"""The one way by which a route gets its job, so that a rule on who may see which job stands in one place."""

from typing import Annotated

from fastapi import Depends

from opgnode import causes
from opgnode.console.login import CurrentNode, CurrentUser
from opgnode.errors import NotFound
from opgnode.storage.ledger.queries import JobRecord, job_record


def _job_in_path(job_id: int, user: CurrentUser, node: CurrentNode) -> JobRecord:
    record = job_record(node.ledger, job_id)
    if not user.sees(record.job.site):
        raise NotFound(causes.NO_SUCH_JOB(job=job_id))
    return record


CurrentJob = Annotated[JobRecord, Depends(_job_in_path)]
"""The job that the path's `job_id` names. Answers 401 without a login, and 404 if the user's sites have no such job."""
