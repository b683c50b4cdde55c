"""What an administrator learns of a patient ID, a destination, a search and the audit record."""

import pytest

from opgnode.access import accounts, audit
from opgnode.review import refusals
from opgnode.review.export import export_reviews
from tests.support import servers
from tests.support.console import PASSWORD, console, logged_in
from tests.support.images import PATIENT_ID, dicom, synthetic
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow


def test_an_id_is_looked_up_before_it_is_assigned_and_the_record_says_which(bench, url, ehr):
    bench.read(dicom())
    bench.read(dicom(PatientName="Other^Person"))
    http = logged_in(bench, url, "it", administers=True, may_sign=False, sites=["default"])

    def holders(patient_id):
        lookups = http.post("jobs/2/charts", json={"patient_id": patient_id}).json()
        return {one["destination"]: [(each["born"], each["differences"]) for each in one["holders"]] for one in lookups}

    def found(path, key, search):
        return [one[key] for one in http.post(f"administration/{path}", json={"search": search}).json()]

    chart = {"resourceType": "Patient", "id": "1", "name": [{"text": "Zzyzx"}], "birthDate": "1981-03-04"}
    chart["identifier"] = [{"system": "urn:example", "value": PATIENT_ID}]
    ehr.answer = lambda _: (200, {"resourceType": "Bundle", "entry": [{"resource": chart}]})
    assert holders(PATIENT_ID) == {source: [("1981-03-04", ["name"])] for source in (None, "default/fhir")}
    assert holders("77") == {None: [], "default/fhir": []}

    ehr.answer = lambda _: 200
    http.post("jobs/2/patient", json={"patient_id": "77"}).raise_for_status()
    bench.work()
    assert found("patients", "found_by", PATIENT_ID) == ["name_or_id", "other_number"]
    assert found("audit", "action", "other named") == ["named the patient 77"]


def test_a_sites_administrator_finds_the_logins_and_disablings_of_their_own_users(bench, url):
    http = logged_in(bench, url, "it", administers=True, sites=["default"])
    logged_in(bench, url, "everywhere")
    accounts.add(bench.ledger, "ada", "Dr Lovelace", PASSWORD, sites=["default"])
    http.post("login", json={"name": "ada", "password": "not her password"})
    audit.note(bench.ledger, audit.OPERATOR, "disabled the user ada")

    def actions(search):
        return [
            (one["user"], one["action"]) for one in http.post("administration/audit", json={"search": search}).json()
        ]

    assert actions("lovelace") == [("ada", "failed to log in")]
    assert [user for user, _ in actions("")] == ["(operator)", "ada", "it"]


@pytest.mark.parametrize(("may_store", "problem"), [(True, ""), (False, "it refuses us; allow OPGNODE to store there")])
def test_the_test_of_a_pacs_finds_that_it_refuses_to_store_and_leaves_nothing_there(tmp_path, may_store, problem):
    with servers.orthanc(tmp_path / "pacs", DicomAlwaysAllowStore=may_store) as pacs:
        bench = Bench(tmp_path, pacs={"address": pacs.address})
        with console(bench) as url:
            answer = logged_in(bench, url, administers=True).post("administration/test", json={"name": "default/pacs"})

        assert (answer.json(), pacs.http.get("/instances").json()) == (problem, [])


def test_an_export_says_why_a_job_is_left_out(tmp_path, bench, http):
    bench.read(dicom(synthetic()[::-1]))
    http.post("jobs/1/retry", json={"force": True}).raise_for_status()
    bench.work()
    bench.sign(work=False)

    assert export_reviews(bench.node, tmp_path / "labels").left_out == {1: refusals.SIDES_IN_DOUBT()}
