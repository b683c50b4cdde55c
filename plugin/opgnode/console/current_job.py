"""The one way by which a route gets its job, and the user who may act on it."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from opgnode import causes
from opgnode.access.audit import Principal
from opgnode.console.login import CurrentNode, CurrentUser, Reader
from opgnode.console.page_language import PageWording
from opgnode.errors import Conflict, NotFound
from opgnode.storage.ledger import blind_reads
from opgnode.storage.ledger.queries import JobRecord, job_record

_SHOW_NO_FINDING = {"pixels", "progress", "withdraw", "blind_study", "finish_blind_read", "skip_blind_read"}
"""The routes that a job has while it waits for its blind read. Any new route is closed to it."""


def _job_in_path(job_id: int, request: Request, user: CurrentUser, node: CurrentNode) -> JobRecord:
    record = job_record(node.ledger, job_id)
    if not user.sees(record.job.site):
        raise NotFound(causes.NO_SUCH_JOB(job=job_id))
    with node.ledger.read() as session:
        if request.scope["route"].name not in _SHOW_NO_FINDING and blind_reads.is_waiting(session, job_id):
            raise Conflict(causes.READ_BLIND_FIRST())
    return record


CurrentJob = Annotated[JobRecord, Depends(_job_in_path)]
"""The job that the path's `job_id` names. Answers 401 without a login, and 404 if the user's sites have no such job."""


def _signer_of_job(user: Reader, record: CurrentJob, wording: PageWording) -> Principal:
    if not user.signs(record.job.site):
        raise HTTPException(HTTPStatus.FORBIDDEN, wording.say("only a reader of this site may do this"))
    return user


Signer = Annotated[Principal, Depends(_signer_of_job)]
"""The user, if they sign at the job's site. Otherwise the answer is 403."""


def _settler_of_job(user: CurrentUser, record: CurrentJob, wording: PageWording) -> Principal:
    if not user.settles(record.job.site):
        raise HTTPException(HTTPStatus.FORBIDDEN, wording.say("you may look, but not change anything"))
    return user


Settler = Annotated[Principal, Depends(_settler_of_job)]
"""The user, if they are a reader or an administrator of the job's site. Otherwise the answer is 403."""
