"""Findings across patients, by the command and by the API."""

import csv
import io
from contextlib import nullcontext

import pytest

from opgnode.access import audit
from opgnode.jobs import erasure, rights, routing_record
from opgnode.jobs.retry import move_job, withdraw_job
from opgnode.review import findings
from opgnode.review.findings import Filters
from opgnode.storage.ledger import findings as index
from tests.support import servers
from tests.support.console import console, decision, logged_in, sign
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.programs import in_process

pytestmark = pytest.mark.slow

SITES = {"north": {"calling_ae_titles": ["NORTH"]}}
CROWN = {"kind": "crown", "tooth": "36"}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Job 1 is signed without its crown. 2 is the north's, 3 has no date, 4 is in doubt, and 5 and 6 are gone."""
    bench = Bench(tmp_path_factory.mktemp("network"), sites=SITES)
    routing_record.record(bench.node.settings)
    bench.read(dicom(PatientID="007", StudyDate="20240301"))
    bench.read(dicom(PatientID="=1+1", PatientName="A;@b^Ørsted", StudyDate="20250301"), calling="NORTH")
    bench.read(dicom(PatientID="3", StudyDate=""))
    bench.read(dicom(PatientID="3", PatientName="Other^Olga", PatientBirthDate="19500101", StudyDate="20230301"))
    for patient_id in "56":
        bench.read(dicom(PatientID=patient_id))
    withdraw_job(bench.node, 5, "a test")
    erasure.erase(bench.node, audit.OPERATOR, rights.records_for(bench.node, audit.OPERATOR, [6]))
    with console(bench) as url:
        bench.url = url
        bench.http = logged_in(bench, url)
        sign(bench.http, decision("reject", "36 restoration crown"))
        bench.work()
        yield bench


def jobs_found(http, **query):
    answer = http.post("findings", json=query).raise_for_status().json()
    return list(dict.fromkeys(finding["job"] for finding in answer["findings"]))


def test_the_csv_has_each_finding_of_each_latest_report_and_no_formula(network):
    printed = in_process("findings", "--csv", "--data-dir", network.node.settings.data_dir).stdout
    rows = list(csv.DictReader(io.StringIO(printed)))

    expected = [(str(job_id), *one.triple) for job_id in (1, 2, 3, 4) for one in network.report(job_id).findings]
    assert sorted((row["job"], row["location"], row["field"], row["value"]) for row in rows) == sorted(expected)
    assert {(row["patient_id"], row["study_date"], row["site"], row["signed"]) for row in rows} == {
        ("007", "2024-03-01", "default", "true"),
        ("'=1+1", "2025-03-01", "north", "false"),
        ("3", "", "default", "false"),
        ("", "2023-03-01", "default", "false"),
    }
    assert "A;'@b" in rows[0]["patient_name"]


@pytest.mark.parametrize(
    ("query", "jobs"),
    [
        ({}, [2, 1, 4, 3]),
        (CROWN, [2, 4, 3]),
        ({"kind": "crown", "tooth": "11"}, []),
        ({"site": "north"}, [2]),
        ({"signed": True}, [1]),
        ({"signed": False}, [2, 4, 3]),
        ({"since": "2024-03-01"}, [2, 1]),
        ({"until": "2024-03-01"}, [1, 4]),
    ],
)
def test_the_filters(network, query, jobs):
    assert jobs_found(network.http, **query) == jobs


@pytest.mark.parametrize(
    "query",
    [{"kind": "crwn"}, {"tooth": "19"}, {"site": "nort\0"}, {"teeth": "36"}, {"after": ["", 2**40, 0]}],
)
def test_a_mistyped_filter_is_refused_and_does_not_give_an_empty_list(network, query):
    assert network.http.post("findings", json=query).status_code == 422


def test_a_user_sees_only_their_sites_and_the_search_is_audited(network):
    http = logged_in(network, network.url, "nora", sites=["north"])

    assert http.post("findings", json={"site": "default"}).status_code == 422
    assert jobs_found(http, **CROWN) == [2]
    assert (
        next(audit.latest_events(network.ledger, user="nora")).action == "searched the findings: kind crown, tooth 36"
    )


def test_pages_follow_each_other_without_a_gap_or_a_repeat(network, monkeypatch):
    http = logged_in(network, network.url, "both", sites=["north", "default"])
    whole = http.post("findings", json={"until": "2025-12-31"}).json()
    monkeypatch.setattr(findings, "PAGE_SIZE", 4)
    pages = [{"findings": [], "next": None}]
    while len(pages) == 1 or pages[-1]["next"]:
        pages.append(http.post("findings", json={"until": "2025-12-31", "after": pages[-1]["next"]}).json())

    assert len(pages) > 3
    assert [finding for page in pages for finding in page["findings"]] == whole["findings"]


@pytest.mark.parametrize("server", [nullcontext, servers.postgresql], ids=["SQLite", "PostgreSQL"])
def test_a_span_is_found_once_by_each_of_its_teeth_and_follows_its_job_to_another_site(tmp_path, server):
    with server() as database:
        bench = Bench(tmp_path, sites=SITES, database_url=database)
        bench.read()
        report = bench.report()
        spanning = report.findings[0].model_copy(update={"location": "35", "span": ("35", "36", "37")})
        with bench.ledger.write() as session:
            index.index(session, bench.jobs()[0], "2026-01-05", report.model_copy(update={"findings": (spanning,)}))
        move_job(bench.node, 1, "north")

        for filters in (Filters(site="north"), Filters(tooth="37")):
            (found,) = findings.page(bench.node, audit.OPERATOR, filters, after=("2027-01-01", 0, 0)).findings
            assert (found.location, found.span) == ("35", "35 36 37")
