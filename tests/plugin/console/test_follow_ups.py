"""Due dates of signed recommendations, and the webhook for urgent findings."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from opgnode.access.audit import OPERATOR
from opgnode.jobs import erasure, rights, urgent
from opgnode.jobs.retry import withdraw_job
from opgnode.service.polling import upkeep_pollers
from opgnode.storage.ledger.schema import Attention, Job, Study
from opgnode_dicom.errors import PeerError
from tests.support import servers
from tests.support.console import console, logged_in, sign
from tests.support.images import dicom
from tests.support.nodes import DAY_S, Bench
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SOON = str(datetime.now(UTC).date() + timedelta(days=3))
RECALL = "Recall in six months."


def set_date(http, recommendation=RECALL, due=SOON):
    return http.post("jobs/1/follow-ups", json={"recommendation": recommendation, "due": due})


def listed(http):
    return http.get("follow-ups").raise_for_status().json()["follow_ups"]


@pytest.mark.parametrize("server", [nullcontext, servers.postgresql], ids=["SQLite", "PostgreSQL"])
def test_a_recommendation_waits_for_a_person_or_the_patients_next_radiograph(tmp_path, server):
    sites = {"north": {"calling_ae_titles": ["NORTH"]}}
    with server() as database, console(bench := Bench(tmp_path, database_url=database, sites=sites)) as url:
        http = logged_in(bench, url)
        bench.read(dicom(StudyDate="20240101"))
        assert set_date(http, "None follows from the findings above.").status_code == 422
        sign(http, written={"recommendations": {"text": RECALL}})
        assert set_date(http, "Something else.").status_code == 422
        assert set_date(http, due="2020-01-01").status_code == 422
        set_date(http, due="2999-01-01").raise_for_status()
        set_date(http).raise_for_status()
        assert listed(logged_in(bench, url, "nora", sites=["north"])) == []

        bench.read(dicom(StudyDate="20240101", StudyTime="2300"))
        bench.read(dicom(StudyDate="20250101", PatientID="another"))
        (waiting,) = listed(http)
        assert (waiting["job"], waiting["due"], waiting["overdue"]) == (1, SOON, False)

        bench.read(dicom(StudyDate="20250101"))
        assert listed(http) == []
        withdraw_job(bench.node, 4, "another patient's")
        bench.pass_time(5 * DAY_S)
        http = logged_in(bench, url, "second")
        assert [one["overdue"] for one in listed(http)] == [True]

        closure = {"url": "jobs/1/follow-ups/closure", "json": {"id": waiting["id"]}}
        assert logged_in(bench, url, "viewer", may_sign=False).post(**closure).status_code == 403
        assert [http.post(**closure).status_code for _ in range(2)] == [200, 404]
        assert listed(http) == []
        erasure.erase(bench.node, OPERATOR, rights.records_for(bench.node, OPERATOR, [1]))
        assert not any(RECALL.encode() in file.read_bytes() for file in (tmp_path / "data").glob("ledger*"))


def test_an_unsigned_urgent_finding_calls_the_webhook_once_with_a_link_and_no_patient(tmp_path, ehr):
    bench = Bench(tmp_path, urgent_webhook={"url": ehr.url, "console_url": "https://opg.example/", "token": "secret"})
    webhook = bench.node.settings.urgent_webhook
    for _ in range(4):
        bench.read()
    bench.sign(2)  # the next lines put it back into To do
    bench.ledger.change(update(Study).where(Study.job_id < 4).values(urgent='[["36", "periapical", "present"]]'))
    bench.ledger.change(update(Job).where(Job.id < 4).values(attention=Attention.URGENT.value, background=Job.id == 3))
    urgent.call_webhook(bench.node, webhook)
    assert ehr.requests == []

    bench.pass_time(3600)
    ehr.answer = lambda request: 503
    with pytest.raises(PeerError):
        urgent.call_webhook(bench.node, webhook)
    ehr.answer = lambda request: 200
    pollers = upkeep_pollers(bench.node)
    for poller in pollers:
        poller.start()
    wait_for(lambda: urgent.count_owed(bench.node, webhook) == 0)
    for poller in pollers:
        poller.stop()
    urgent.call_webhook(bench.node, webhook)

    (message,) = ehr.bundles
    assert message.pop("waiting_minutes") >= 60
    link = "https://opg.example/#job/1"
    text = f"A study with an urgent finding waits for a reader: {link}"
    assert message == {"event": "urgent_unsigned", "site": "default", "job": 1, "link": link, "text": text}
    assert ehr.requests[-1].headers["Authorization"] == "Bearer secret"
