"""Why a job stands as it does, in the page's words, and what a person can do about it."""

from collections.abc import Iterable

from pydantic import BaseModel

from opgnode import causes
from opgnode.storage.ledger.outbox import CHART_KINDS, REMOVAL, reasons_of
from opgnode.storage.ledger.schema import HAS_RESULTS, Delivery, Job, State
from opgnode_reporting.reasons import VERBATIM, Cause, Parameter, Reason, Remedy
from opgnode_reporting.wording import Wording

_ON_ITS_WAY = Cause("on_its_way", "on its way")
_READINGS = (Remedy.FLIP_LEFT_RIGHT, Remedy.FLIP_TOP_BOTTOM, Remedy.TURN, Remedy.READ_ANYWAY, Remedy.READ_AGAIN)


class Note(BaseModel):
    """One reason of a job or of a delivery."""

    code: str
    parameters: dict[str, Parameter]
    words: str
    remedies: tuple[Remedy, ...]


def job_notes(job: Job, reasons: Iterable[Reason], wording: Wording, *, withheld: bool) -> list[Note]:
    """Return a note for each of a job's own reasons."""
    usual: tuple[Remedy, ...] = (Remedy.READ_ANYWAY,) if withheld or job.state is State.SKIPPED else ()
    if job.state is State.FAILED:
        usual = (Remedy.RETRY,)
    elif job.doubt:
        usual = (Remedy.ASSIGN_PATIENT,)
    return [_note(reason, wording.reason(reason), usual) for reason in reasons]


def delivery_notes(owed: Iterable[Delivery], problems: dict[str, Reason], wording: Wording) -> list[Note]:
    """Return why a job's deliveries are still owed, once for each destination. `problems` are the destinations' own."""
    refused_kinds: dict[tuple[str, Reason], list[str]] = {}
    for delivery in owed:
        for reason in reasons_of(delivery, problems) or [_ON_ITS_WAY()]:
            kinds = refused_kinds.setdefault((delivery.destination, reason), [])
            if delivery.reasons and delivery.kind not in (*CHART_KINDS, REMOVAL):
                kinds.append(delivery.kind)
    notes = []
    for (destination, reason), kinds in refused_kinds.items():
        subject = f"{destination} ({', '.join(kinds)})" if kinds else destination
        words = wording.reason(reason)
        note = _note(reason, words if causes.MAY_BE_STALE.matches(reason) else f"{subject}: {words}", (Remedy.RETRY,))
        if note not in notes:  # a restore holds every destination alike
            notes.append(note)
    return notes


def possible_remedies(job: Job, notes: Iterable[Note], *, signed: bool) -> list[Remedy]:
    """Return the remedies of these notes that the job allows, the most likely to help first."""
    impossible: set[Remedy] = set()
    if signed or not job.has_pixels:
        impossible.update(_READINGS)
    if job.forced and job.state in HAS_RESULTS:
        impossible.add(Remedy.READ_ANYWAY)
    if job.doubt is None:
        impossible.update((Remedy.ASSIGN_PATIENT, Remedy.CONFIRM_PATIENT))
    # A site may well have no destination. The page offers to send the results once it has one.
    pressing = [note for note in notes if note.code != causes.NO_DESTINATION.code]
    named = dict.fromkeys(remedy for note in pressing for remedy in note.remedies)
    return [remedy for remedy in named if remedy not in impossible]


def _note(reason: Reason, words: str, usual: tuple[Remedy, ...]) -> Note:
    """Return a reason's note. A sentence that an earlier release stored names no remedy, and gets the `usual`."""
    remedies = usual if VERBATIM.matches(reason) else reason.cause.remedies
    return Note(code=reason.code, parameters=reason.parameters, words=words, remedies=remedies)
