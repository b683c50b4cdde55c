"""The table of a job's states and events. Run this module to print the manual's copy of it."""

import ast
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest

from opgnode import causes
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.storage.ledger import lifecycle
from opgnode.storage.ledger.database import Ledger
from opgnode.storage.ledger.lifecycle import TRANSITIONS, Actor, JobEvent
from opgnode.storage.ledger.schema import UNDER_WAY, Job, Signature, State

ROOT = Path(__file__).parents[3]
COLUMNS = {"fingerprint": "a", "folder": "a", "calling_ae_title": "UNIT", "site": "default"}

# By state: each event that can happen there, the next state, and who may cause it for a draft / for a signed report.
# N is the node, A the archive and P a person.
STOPS = "skip SKIPPED N/N, quarantine QUARANTINED N/N, fail FAILED N/N, retry RECEIVED NP/"
WITH_RESULTS = "sign REPORTED P/P, reread RECEIVED NP/"
STARTS_AGAIN = "retry RECEIVED NP/, reseal REPORTED /NP"
ENDS = "withdraw WITHDRAWN NAP/AP, erase WITHDRAWN P/P"
EXPECTED = {
    State.RECEIVED: f"detect DETECTED N/, {STOPS}, {ENDS}",
    State.DETECTED: f"report REPORTED N/, {STOPS}, {ENDS}",
    State.REPORTED: f"seal SEALED N/N, reseal REPORTED /NP, {STOPS}, {ENDS}",
    State.SEALED: f"deliver DELIVERED N/N, {WITH_RESULTS}, {ENDS}",
    State.DELIVERED: f"resend SEALED P/P, purge PURGED /N, {WITH_RESULTS}, {ENDS}",
    State.PURGED: f"restore DELIVERED N/N, expire WITHDRAWN N/N, {WITH_RESULTS}, {ENDS}",
    State.SKIPPED: f"expire WITHDRAWN N/N, {STARTS_AGAIN}, {ENDS}",
    State.QUARANTINED: f"skip SKIPPED N/N, {STARTS_AGAIN}, {ENDS}",
    State.FAILED: f"{STARTS_AGAIN}, {ENDS}",
    State.WITHDRAWN: "expire WITHDRAWN N/N, erase WITHDRAWN P/P",
}


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    ledger = Ledger(folder / "ledger.sqlite", clock=lambda: 100)
    ledger.migrate(Settings(data_dir=folder))
    return ledger


def outcome(ledger, state, event, actor, signed):
    """The state after the event, or None if it is refused. Nothing is committed."""
    with ledger.read() as session:
        job = Job(id=1, state=state, lease="a worker's", attempts=2, received_at=0, updated_at=0, **COLUMNS)
        session.add(job)
        session.flush()
        if signed:
            session.add(Signature(job_id=1, revision=2, output="signed", name="A Reader"))
        try:
            lifecycle.apply(ledger, session, job, event, actor)
        except OperatorError as error:
            assert (job.state, job.lease, error.reason.parameters["job"]) == (state, "a worker's", 1)
            return None
        assert (job.lease, job.attempts, job.due_at) == (None, 0, 100 if job.state in UNDER_WAY else None)
        return job.state


@pytest.mark.parametrize("state", State)
def test_each_event_by_each_actor_leads_where_it_should_or_is_refused(ledger, state):
    expected = {}
    for event, after, actors in map(str.split, EXPECTED[state].split(", ")):
        for signed, initials in enumerate(actors.split("/")):
            expected |= {(event, actor, bool(signed)): after for actor in Actor if actor.name[0] in initials}

    outcomes = {case: outcome(ledger, state, *case) for case in product(JobEvent, Actor, (False, True))}

    assert {case: after for case, after in outcomes.items() if after} == expected


def test_a_job_begins_as_received_skipped_or_quarantined(ledger):
    first_states = {}
    for event in JobEvent:
        with ledger.read() as session, suppress(ValueError):
            first_states[event] = lifecycle.create(ledger, session, event, **COLUMNS).state

    assert first_states == {"receive": "RECEIVED", "skip": "SKIPPED", "quarantine": "QUARANTINED"}


def test_a_note_on_a_report_outlasts_its_delivery_and_not_its_signature(ledger):
    with ledger.read() as session:
        job = Job(state=State.REPORTED, received_at=0, updated_at=0, **COLUMNS)
        session.add(job)
        session.flush()
        lifecycle.apply(ledger, session, job, JobEvent.SEAL, Actor.NODE, causes.NO_OVERLAY())
        lifecycle.apply(ledger, session, job, JobEvent.DELIVER, Actor.NODE)
        assert job.reasons == (causes.NO_OVERLAY(),)
        lifecycle.apply(ledger, session, job, JobEvent.SIGN, Actor.PERSON)
        assert job.reasons == ()


def may_be_a_jobs_state(target):
    return getattr(target, "attr", "") == "state" and ast.unparse(target) != "blind_read.state"


def states_written_in(file):
    """The code of each value that is assigned to an attribute `state`, or given to a row or a statement as that."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Assign) and any(map(may_be_a_jobs_state, node.targets)):
            yield ast.unparse(node.value)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("values", "insert_new", "setattr", "Job")):
            yield from (ast.unparse(keyword.value) for keyword in node.keywords if keyword.arg == "state")
            yield from (code for code in map(ast.unparse, node.args) if "'state'" in code or "Job.state" in code)
        elif isinstance(node, ast.Constant) and "SET state" in str(node.value):
            yield node.value


def test_nothing_but_the_table_writes_a_jobs_state():
    files = [file for file in (ROOT / "plugin").rglob("*.py") if "migrations" not in file.parts]

    writers = {file.name for file in files for code in states_written_in(file) if not code.startswith("DeliveryState.")}

    assert writers == {"lifecycle.py"}


def manual_table():
    names = {Actor.NODE: "the node", Actor.ARCHIVE: "the archive", Actor.PERSON: "a person"}
    lines = ["| Event | From | To | Who, before a signature | Who, after one |", "|---|---|---|---|---|"]
    for event, row in TRANSITIONS.items():
        before = ", ".join(f"`{state}`" if state else "a new file" for state in row.before)
        before = "any state" if row.before == tuple(State) else before
        actors = [", ".join(names[actor] for actor in who) or "nobody" for who in (row.if_unsigned, row.if_signed)]
        lines.append(f"| {event.capitalize()} | {before} | `{row.after}` | {' | '.join(actors)} |")
    return "\n".join(lines)


def test_the_manual_has_the_table():
    assert f"\n\n{manual_table()}\n\n" in (ROOT / "docs" / "operating.md").read_text("utf-8")


if __name__ == "__main__":
    print(manual_table())
