"""Who sees which job, how it is found, and what the node keeps of a reader's work."""

import unicodedata

import numpy as np
import pytest
from pydicom.uid import CTImageStorage

from opgnode.access import accounts, logins
from opgnode.console.app import api_app
from opgnode.jobs import routing_record
from tests.support.console import PASSWORD, client, console, decision, edits_of, listed, logged_in, sign
from tests.support.images import dicom, synthetic
from tests.support.programs import in_process

pytestmark = pytest.mark.slow


def test_a_patient_is_found_from_intake_on_however_the_name_is_typed(bench, http):
    names = ["Müller^Jürgen", unicodedata.normalize("NFD", "Müller^Anna"), "O'Brien^Pat", "Yamada^Tarou=山田^太郎"]
    for name in names:
        bench.receive(dicom(SpecificCharacterSet="ISO_IR 192", PatientName=name))
    found = [listed(http, search=typed) for typed in ("müller", "MULLER jur", "o\u2019brien", "山田", "9912", "%")]
    assert found == [[2, 1], [1], [3], [4], [4, 3, 2, 1], []]


def test_an_id_or_a_name_is_found_without_its_separators(bench, http):
    bench.receive(dicom(PatientName="van der Berg^Jo", PatientID="P-01001", AccessionNumber="RX/26/501"))
    found = [listed(http, search=typed) for typed in ("p01001", "rx26501", "vanderberg", "bergjo", "01001rx26501")]
    assert found == [[1], [1], [1], [], []]


def test_a_panoramic_that_its_pixels_fail_waits_for_a_reader_and_a_ct_leaves_no_pixels(bench, http):
    bench.read(dicom(synthetic()[200:460, 450:750]))
    bench.read(dicom(np.zeros((600, 1200), np.uint8), Modality="DX"))
    bench.read(dicom(SOPClassUID=CTImageStorage, Modality="CT"))
    (entry,) = http.post("worklist", json={"search": "zzyzx"}).json()["entries"]
    assert (entry["id"], "not the shape of a panoramic" in entry["notes"][0]) == (1, True)
    assert bench.files().count("source.dcm") == 2


def test_a_user_of_one_site_finds_nothing_of_another_on_any_route(bench, pacs):
    bench.configure(sites={"north": {"calling_ae_titles": ["NORTH"]}, "south": {"calling_ae_titles": ["SOUTH"]}})
    bench.read(calling="SOUTH")
    bench.read(dicom(StudyDate="20260601"), calling="NORTH")
    with console(bench) as url:
        http = logged_in(bench, url, sites=["north"])
        assert (listed(http, show="all"), http.get("jobs/2").json()["previous_job"]) == ([2], None)
        routes = [(method, path) for path, methods in api_app().openapi()["paths"].items() for method in methods]
        of_a_job = [(method, path.replace("{job_id}", "1")) for method, path in routes if "{job_id}" in path]
        answers = {http.request(method, url + path, json={}).status_code for method, path in of_a_job}
    assert (len(of_a_job) >= 10, answers) == (True, {404})


def test_where_there_are_sites_a_new_user_needs_a_choice(bench):
    bench.configure(sites={"north": {"calling_ae_titles": ["NORTH"]}})
    routing_record.record(bench.node.settings)
    add = ["users", "add", "ada", "--no-password", "--data-dir", bench.node.settings.data_dir]
    assert "--all-sites" in in_process(*add).stderr
    assert "there is no site south" in in_process(*add, "--site", "south").stderr
    assert in_process(*add, "--site", "north").returncode == 0
    assert accounts.find(bench.ledger, "ada").sites == ["north"]


def test_a_draft_outlasts_a_logout_for_its_own_reader_until_it_is_signed(bench, url, http):
    bench.read()
    edits = edits_of(http, 1, decision("reject", "16 restoration filling"))
    http.post("jobs/1/saved-draft", json={"edits": edits, "history": [{"revision": 1}]}).raise_for_status()
    http.post("logout")
    other = logged_in(bench, url, "second")
    assert other.get("jobs/1").json()["draft"] is None
    assert other.post("worklist", json={}).json()["entries"][0]["drafts_by"] == ["Reader first"]
    http.post("login", json={"name": "first", "password": PASSWORD})
    assert http.get("jobs/1").json()["draft"]["edits"]["decisions"][0]["action"] == "reject"
    sign(http)
    assert http.get("jobs/1/progress").json()["drafts_by"] == []


def test_a_site_keeps_the_name_that_its_first_signer_gives_and_the_reader_confirms_assumed_sides(bench, http):
    for _ in range(3):
        bench.read(dicom(PatientOrientation=None))
    unnamed = sign(http, job_id=1)
    named = sign(http, job_id=2, organisation="Example Dental", sides_confirmed=True)
    organisations = [report["review"]["organisation"] for report in (unnamed, named, sign(http, job_id=3))]
    assert organisations == ["Reader first", "Example Dental", "Example Dental"]
    assert (unnamed["sides"], named["sides"]) == ("assumed", "reader")


def test_a_reader_flips_an_image_and_flips_it_back(bench, http):
    bench.read(dicom(synthetic()[:, ::-1]))
    crowned = []
    for _ in range(2):
        http.post("jobs/1/orientation", json={"steps": ["flip"]}).raise_for_status()
        bench.work()
        crowned += [finding.location for finding in bench.report().findings if finding.value == "crown"]
    assert crowned == ["36", "46"]
    bench.sign()
    assert http.post("jobs/1/orientation", json={"steps": ["flip"]}).status_code == 422


def test_a_strangers_failures_lock_out_neither_a_known_browser_nor_another_address(bench, url, http):
    stranger = client(url)
    for _ in range(5):
        stranger.post("login", json={"name": "first", "password": "a wrong guess"})
    right = {"name": "first", "password": PASSWORD}
    assert (stranger.post("login", json=right).status_code, http.post("login", json=right).status_code) == (401, 200)
    assert logins.log_in(bench.ledger, accounts.find(bench.ledger, "first"), PASSWORD, "192.0.2.7", "a browser")


def test_a_common_word_finds_what_a_rare_one_would(bench, http, monkeypatch):
    monkeypatch.setattr("opgnode.storage.ledger.search._COMMON_FROM_JOBS", 1)
    for name in ("Meyer^Ann", "Meyer^Bob", "Other^Ann"):
        bench.receive(dicom(PatientName=name))
    assert [listed(http, search=typed) for typed in ("mey", "meyer ann", "bob")] == [[2, 1], [1], [2]]


def test_after_a_flip_only_a_readers_text_is_carried_over(bench, http):
    bench.read()
    (crown,) = (finding for finding in bench.report().findings if finding.value == "crown")
    edits = {"revision": 1, "steps": [{"action": "reject", "id": crown.id}], "written": {"jaws": {"text": "Mine."}}}
    http.post("jobs/1/saved-draft", json={"edits": edits, "history": [{"revision": 1}]}).raise_for_status()
    http.post("jobs/1/orientation", json={"steps": ["flip", "flip"]}).raise_for_status()
    bench.work()

    page = http.get("jobs/1").json()

    assert (page["draft"]["edits"]["steps"], page["left_behind"]) == ([], ["Rejected: 36 Crown"])
    assert page["draft"]["edits"]["written"]["jaws"]["text"] == "Mine."


def test_a_job_offers_only_the_remedies_that_it_still_allows(bench, http, pacs):
    pacs.answer = lambda dataset: 0xC000
    bench.read(dicom(PatientID=""))
    bench.read(dicom(Modality="CT"))
    bench.read(dicom(SOPClassUID=CTImageStorage, Modality="CT"))
    bench.read(dicom(PatientID="2"))

    jobs = [http.get(f"jobs/{job_id}/progress").json() for job_id in (1, 2, 3, 4)]

    assert [job["remedies"] for job in jobs] == [["assign_patient"], ["read_anyway"], [], ["retry"]]
    assert [reason["code"] for reason in jobs[0]["reasons"]] == ["no_patient_id"]
    assert len(jobs[3]["notes"]) == 1
