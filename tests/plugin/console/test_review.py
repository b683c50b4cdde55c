"""The synthetic image has a crown and a root filling on 36, fillings on 16, 25 and 47, and no 46 or 28."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pypdf
import pytest
from PIL import Image

from opgnode.access import audit
from opgnode.errors import OperatorError
from opgnode.jobs import retention
from opgnode.jobs.retry import reread_job
from opgnode.pipeline.image import formats
from opgnode.review.export import export_reviews
from opgnode.storage.ledger.schema import State
from opgnode_models.datasets.sources import read_source
from tests.support import servers
from tests.support.console import console, decision, edits_of, listed, logged_in, sign
from tests.support.images import dicom, save, synthetic
from tests.support.nodes import DAY_S
from tests.support.programs import validation_errors

pytestmark = pytest.mark.slow


def read(bench, *images):
    for image in images or [dicom()]:
        bench.read(image)


def statuses(bundle):
    """The report's status, and each Observation's by its finding's ID."""
    resources = [entry["resource"] for entry in bundle["entry"]]
    (report,) = [resource for resource in resources if resource["resourceType"] == "DiagnosticReport"]
    observed = {}
    for resource in resources:
        if resource["resourceType"] == "Observation":
            observed[resource["identifier"][-1]["value"].split(".")[-1]] = resource["status"]
    return report["status"], observed


def test_a_signature_and_an_amendment_are_revisions_of_one_report(tmp_path, bench, http, pacs, ehr):
    source = dicom()
    read(bench, source)
    (filling,) = bench.report().findings_at("16")
    sign(
        http,
        decision("reject", "16 restoration filling"),
        decision("add", "11 caries present", box=[570, 280, 590, 300]),
    )
    bench.work()
    (caries,) = bench.report().findings_at("11")
    sign(http, decision("add", "16 restoration filling"), decision("reject", "11 caries present"), comment="≤ <b>")
    bench.work()
    (added,) = bench.report().findings_at("16")
    reports = [dataset for dataset in pacs.datasets if dataset.Modality == "SR"]
    assert [sr.VerificationFlag for sr in reports] == ["UNVERIFIED", "VERIFIED", "VERIFIED"]
    cited = [
        sr.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0] for sr in reports[1:]
    ]
    assert [item.ReferencedSOPInstanceUID for item in cited] == [sr.SOPInstanceUID for sr in reports[:2]]
    assert len({dataset.SOPInstanceUID for dataset in pacs.datasets}) == 10
    files = [save(dataset, tmp_path / f"{n}.dcm") for n, dataset in enumerate([source, *pacs.datasets[3:6]])]
    assert validation_errors(*files) == []
    states = [
        (status, *(found.get(one.id) for one in (filling, caries, added)))
        for status, found in map(statuses, ehr.bundles)
    ]
    assert states == [
        ("preliminary", "preliminary", None, None),
        ("final", "entered-in-error", "final", None),
        ("amended", None, "entered-in-error", "final"),  # the new filling replaces the Observation of the rejected one
    ]
    assert len({report["identifier"][0]["value"] for report in ehr.resources("DiagnosticReport")}) == 1
    assert "≤ &lt;b&gt;" in ehr.resources("DiagnosticReport")[-1]["text"]["div"]
    events = [(e.user, e.action, e.revision) for e in audit.latest_events(bench.ledger, job_id=1)][::-1]
    assert events == [("first", *event) for event in [("viewed", 1), ("signed", 2), ("viewed", 2), ("signed", 3)]]
    with pytest.raises(OperatorError, match="is signed"):
        reread_job(bench.node, 1)


def race(bench, url):
    readers = [logged_in(bench, url, f"r{n}") for n in range(4)]
    read(bench)
    edits = edits_of(readers[0])
    with ThreadPoolExecutor() as pool:
        answers = list(
            pool.map(lambda n: readers[n].post("jobs/1/signature", json=edits | {"comment": f"r{n}"}), range(4))
        )
    assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]
    winner = f"r{[answer.status_code for answer in answers].index(201)}"
    bench.work()
    assert f"Reader {winner} has signed" in readers[0].post("jobs/1/signature", json=edits).json()["detail"]
    assert readers[0].get("jobs/1").json()["report"]["review"]["comment"] == winner
    (entry,) = readers[0].post("worklist", json={"show": "signed", "search": "ZZYZX"}).json()["entries"]
    assert (entry["signed_by"], entry["state"]) == (f"Reader {winner}", "DELIVERED")


def test_of_readers_who_sign_at_once_one_wins(bench, url):
    race(bench, url)


def test_of_readers_who_sign_at_once_one_wins_on_postgresql(bench, pacs):
    with servers.postgresql() as database:
        bench.configure(database_url=database, pacs={"address": pacs.address})
        with console(bench) as url:
            race(bench, url)


def test_unsound_edits_are_refused_with_the_cause_and_change_nothing(bench, http):
    read(bench)
    cases = {
        "neither accepted nor rejected": {"revision": 1},
        "two teeth would have the number 35": edits_of(http, renumbered={"36": "35"}),
        "outlined, and also reported as not seen": edits_of(
            http, 1, decision("accept", "46 status missing", move_to="47")
        ),
        "exclude each other": edits_of(http, 1, decision("add", "46 caries present")),
        "listed twice": edits_of(http, 1, decision("accept", "16 restoration filling", move_to="25")),
        "not in the vocabulary": edits_of(http, 1, decision("add", "19 caries present")),
        "not in the report": edits_of(http, 1, decision("reject", "11 caries present")),
        "inside the image": edits_of(http, 1, decision("add", "11 caries present", box=[0, 0, 9999, 5])),
    }
    for cause, edits in cases.items():
        answer = http.post("jobs/1/signature", json=edits)
        assert (answer.status_code, cause in answer.text) == (422, True), answer.text
    assert bench.jobs()[0].revision == 1


def test_a_signature_outlasts_a_pacs_that_is_down_and_a_purge(bench, http, pacs):
    pacs.down()
    bench.read(calling="PACS")
    sign(http, decision("accept", "46 status missing", move_to="47"), renumbered={"47": "46"})
    bench.work()
    pacs.up()
    bench.pass_time(600)
    bench.work()
    assert [dataset.VerificationFlag for dataset in pacs.datasets if dataset.Modality == "SR"][-1] == "VERIFIED"
    bench.pass_time(40 * DAY_S)
    retention.purge(bench.node)
    http = logged_in(bench, str(http.base_url).removesuffix("/api/"), "second")
    page = http.get("jobs/1").json()
    found = {(f["location"], f["value"]) for f in page["report"]["findings"]}
    assert {("46", "filling"), ("47", "missing")} <= found and not {("47", "filling"), ("46", "missing")} & found
    assert (page["job"]["state"], page["job"]["has_pixels"], page["job"]["image"]) == ("PURGED", False, "rendition")


def test_changes_are_against_the_same_patients_signed_earlier_report(bench, http, ehr):
    read(bench, dicom(StudyDate="20240101"))
    sign(http, decision("reject", "16 restoration filling"), decision("add", "11 caries present"))
    read(bench, dicom(), dicom(IssuerOfPatientID="ELSEWHERE", PatientName="Other"), dicom(PatientBirthDate="19990101"))
    assert http.get("jobs/2").json()["report"]["comparison"]["changes"] == []  # the detectors saw the same in both
    sign(http, job_id=2, confirmed_changes=[["11", "caries", "present"], ["16", "restoration", "filling"]])
    bench.work()
    later, *others = (http.get(f"jobs/{n}").json() for n in (2, 3, 4))
    changes = [(c["location"], c["kind"], c["field"]) for c in later["report"]["comparison"]["changes"]]
    assert (changes, later["previous_job"]) == ([("11", "gone", "caries"), ("16", "new", "restoration")], 1)
    assert [page["sheet"]["comparison"] for page in (*others, http.get("jobs/1").json())] == [None] * 3
    assert sum("gone: caries" in report["text"]["div"] for report in ehr.resources("DiagnosticReport")) == 1


def test_the_worklist_puts_stuck_and_urgent_jobs_first(bench, http, url):
    bench.receive(dicom(), cut=5000)
    read(bench, dicom(synthetic()[::-1]), dicom(PatientName="Other^Person", PatientID="2"), dicom(Modality="CT"))

    assert (listed(http), listed(http, show="stuck"), listed(http, search="person, oth")) == ([2, 1, 3], [1], [3])
    sign(http, job_id=3)
    assert (listed(http), listed(http, show="signed"), listed(http, show="all")) == ([2, 1], [3], [2, 1, 4, 3])
    bench.work()
    bench.pass_time(8 * DAY_S)
    http = logged_in(bench, url, "second")
    assert (listed(http), listed(http, show="stuck")) == ([2], [1])


def test_an_upload_is_read_and_goes_nowhere(tmp_path, bench, http, pacs, ehr):
    picture = io.BytesIO()
    Image.fromarray(synthetic()).save(picture, "PNG")
    files = picture.getvalue(), save(dicom(), tmp_path / "a.dcm").read_bytes(), b"no image", b""
    assert [http.post("uploads", content=file).status_code for file in files] == [201, 201, 422, 422]
    bench.work()
    sign(http, job_id=2)
    bench.work()
    assert (bench.states(), pacs.datasets, ehr.bundles) == ([State.DELIVERED] * 2, [], [])
    assert "46" in http.post("jobs/1/question", json={"question": "Which teeth are missing?"}).json()["text"]
    assert "not understood" in http.post("jobs/1/question", json={"question": "How old?"}).text


def test_markup_in_a_name_stays_text_in_the_pdf_and_the_ehr(bench, http, ehr):
    name = "<script>x</script><b>Ж"
    read(bench, dicom(SpecificCharacterSet="ISO_IR 192", PatientName=name, PatientID="<i>&1"))
    text = pypdf.PdfReader(io.BytesIO(http.get("jobs/1/report.pdf").content)).pages[0].extract_text()
    assert f"{name}\nID <i>&1" in text
    narratives = [entry["resource"].get("text", {}).get("div", "") for entry in ehr.bundles[0]["entry"]]
    assert any(narratives) and not [div for div in narratives if "<script" in div or "<i>" in div]


def test_exported_labels_are_in_the_standard_view_and_name_nobody(tmp_path, bench, http):
    source = dicom(synthetic()[:, ::-1], PatientOrientation=["R", "F"])
    read(bench, source, dicom(PatientID="UNSIGNED"))
    sign(
        http,
        decision("reject", "16 restoration filling"),
        decision("add", "36 caries present", box=[400, 340, 420, 360]),
    )
    out = tmp_path / "export"
    assert export_reviews(bench.node, out).exported == 1
    (entry,) = json.loads((out / "manifest.json").read_text())["images"]
    objects = {item["label"]: item for item in entry["objects"]}
    assert ("filling" in objects["16"]["states"], "filling" in objects["25"]["states"]) == (False, True)
    assert {"caries", "crown"} <= set(objects["36"]["states"]) and objects["36"]["box"][0] > 0.5
    assert objects["caries_lesion"]["box"] == pytest.approx([780 / 1200, 340 / 600, 800 / 1200, 360 / 600], abs=1e-3)
    (sample,) = read_source(out, {})
    assert sample.numbered and [tooth.box for tooth in sample.drawn(["crown"])] == [tuple(objects["36"]["box"])]
    picture = Image.open(out / entry["file"])
    teeth = np.s_[200:450, 300:900]
    assert np.corrcoef(np.asarray(picture)[teeth].ravel(), synthetic()[teeth].ravel())[0, 1] > 0.99
    everything = b"".join(path.name.encode() + path.read_bytes() for path in out.rglob("*.*"))
    private = "Zzyzx", source.PatientID, source.SOPInstanceUID, source.StudyInstanceUID, "Reader first", "2026-"
    assert list(picture.info) == ["Comment"] and not [word for word in private if word.encode() in everything]


@pytest.mark.filterwarnings("ignore:Expected implicit VR")
def test_an_upload_takes_any_format_that_has_a_reader(bench, http, monkeypatch):
    def read_array(path, limits):
        return dicom(np.load(path))

    array = io.BytesIO()
    np.save(array, synthetic())
    reader = formats.Reader(lambda path: path.read_bytes().startswith(b"\x93NUMPY"), read_array)
    assert http.post("uploads", content=array.getvalue()).status_code == 422
    monkeypatch.setattr(formats, "READERS", [*formats.READERS, reader])

    assert http.post("uploads", content=array.getvalue()).status_code == 201
    bench.work()
    assert bench.report().tooth("36")


def test_a_second_readers_edits_are_merged_against_the_revision_that_both_began_with(bench, url, http):
    read(bench)
    sign(http, written={"jaws": {"text": "Old."}})
    bench.work()
    second = logged_in(bench, url, "second")
    page = second.get("jobs/1").json()
    (crown,) = (finding for finding in page["report"]["findings"] if finding["value"] == "crown")
    sign(http, written={"jaws": {"text": "New."}})
    late = {"edits": page["edits"] | {"steps": [{"action": "reject", "id": crown["id"]}]}, "history": [page["edits"]]}
    unsound = late | {"edits": page["edits"] | {"steps": [{"action": "reject", "id": "nothing"}]}}

    refusal = second.post("jobs/1/saved-draft", json=late, headers={"X-Page-Language": "de"}).json()
    assert second.post("jobs/1/saved-draft", json=unsound).status_code == 422

    assert refusal["code"] == "sign_overtaken"
    assert refusal["detail"].startswith("Reader first hat inzwischen Fassung 3 unterzeichnet")
    edits = second.get("jobs/1").json()["draft"]["edits"]
    assert (edits["revision"], edits["written"]["jaws"]["text"]) == (3, "New.")
    assert second.post("jobs/1/draft", json=edits).json()["edited"] == ["Rejected: 36 Crown"]
