"""For any run of edits, undos and reloads, what is signed and sent is what the last preview showed."""

import base64
import io
import json
import random
from functools import partial

import pypdf
import pytest
from pydicom import dcmread

from opgnode_reporting.kinds import TEETH
from opgnode_reporting.tooth import PERMANENT_TEETH
from opgnode_reporting.view import centre, corners
from opgnode_reporting.vocabulary import TERMS
from tests.support.console import console, decision, edits_of, logged_in, sign
from tests.support.images import dicom
from tests.support.nodes import Bench

pytestmark = pytest.mark.slow

ON_TEETH = [term for term in TERMS.values() if TEETH in term.places]
WRITABLE = ["indication", "sinuses", "impression"]


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    bench = Bench(
        tmp_path_factory.mktemp("clinic"), organisation="Example Dental", letterhead="Example Dental\n1 High St"
    )
    with console(bench) as url:
        yield bench, logged_in(bench, url)


def new_job(bench, name, **header):
    bench.receive(dicom(PatientID=name, **header))
    bench.work()
    return max(job.id for job in bench.jobs())


def changed(edits, sheet, rng):
    """One thing that a reader might do next."""
    tooth = rng.choice(PERMANENT_TEETH)
    first, second = rng.sample(sheet["teeth"], 2)
    term = rng.choice(ON_TEETH)
    row = rng.choice(sheet["rows"])
    added = {"id": f"f{rng.getrandbits(40):x}", "location": tooth, "field": term.field, "value": term.value}
    angle = {"kind": "angle", "points": [[10, 10], [50, rng.randint(20, 90)], [90, 10]]}
    step = rng.choice(
        [
            {"action": "reject", "id": row["id"]},
            {"action": "move", "id": row["id"], "location": tooth},
            {"action": "add", **added, "text": "Own words" * (term.field == "other")},
            {"action": "draw_box", "id": row["id"], "box": [500, 300, 520, 330]},
            {"action": "renumber", "numbers": {first["id"]: second["fdi"], second["id"]: first["fdi"]}},
            {"action": "remove_tooth", "id": first["id"]},
            {"action": "measure", "measurement": angle},
            {"action": "shift", "id": first["id"], "towards": rng.choice(["left", "right"])},
            {
                "action": "reshape",
                "id": rng.choice([first, row])["id"],
                "outline": [[500, 300], [540, 300], [520, 380]],
            },
            {"action": "change", "id": row["id"], "field": "caries", "value": "early", "surfaces": ["root"]},
            {"action": "add_bridge", "id": added["id"], "first": "45", "last": "47"},
            None,
        ]
    )
    if step is None:
        return edits | {"written": edits["written"] | {rng.choice(WRITABLE): {"text": f"Written {rng.random():.3f}."}}}
    return edits | {"steps": [*edits["steps"], step]}


def words(text):
    return "".join(text.split())


@pytest.mark.parametrize("seed", range(4))
def test_every_rendering_says_what_the_preview_said(clinic, seed):
    bench, http = clinic
    rng = random.Random(seed)
    job = f"jobs/{new_job(bench, f'P{seed}')}"
    state = {"edits": http.get(job).json()["edits"], "history": []}
    sheet = http.post(f"{job}/draft", json=state["edits"]).json()
    for _ in range(30):
        step = rng.choice(["edit", "edit", "edit", "undo", "reload"])
        if step == "reload":
            state = http.get(job).json()["draft"] or state
            assert http.post(f"{job}/draft", json=state["edits"]).json()["digest"] == sheet["digest"]
            continue
        wanted = {"edits": changed(state["edits"], sheet, rng), "history": [*state["history"], state["edits"]]}
        if step == "undo" and state["history"]:
            wanted = {"edits": state["history"][-1], "history": state["history"][:-1], "undone": [state["edits"]]}
        answer = http.post(f"{job}/draft", json=wanted["edits"])
        if answer.is_success and not answer.json()["problems"]:
            state = wanted
            sheet = http.post(f"{job}/saved-draft", json=state).json()

    rest = [{"action": "accept", "id": row["id"]} for row in sheet["rows"] if row["included"]]
    final = state["edits"] | {"steps": state["edits"]["steps"] + rest}
    http.post(f"{job}/signature", params={"digest": sheet["digest"]}, json=final).raise_for_status()
    bench.work()

    def file(name):
        return http.get(f"{job}/revisions/2/{name}").raise_for_status().content

    shown = [row["id"] for row in sheet["rows"] if row["included"]]
    sr = list(dcmread(io.BytesIO(file("sr.dcm"))).iterall())
    resources = [entry["resource"] for entry in json.loads(file("fhir.json"))["entry"]]
    filed = [
        one["identifier"][-1]["value"].split(".")[-1]
        for one in resources
        if one["resourceType"] == "Observation" and one["status"] == "final"
    ]
    texts = [
        " ".join(element.value for element in sr if element.keyword == "TextValue"),
        base64.b64decode(resources[-1]["presentedForm"][0]["data"]).decode(),
        " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(file("report.pdf"))).pages),
    ]
    assert json.loads(file("report.json"))["sections"] == sheet["sections"]
    assert sorted(filed) == sorted(shown)
    assert all(finding_id in texts[0] for finding_id in shown)
    for line in (line for section in sheet["sections"] for line in section["lines"]):
        assert all(words(line) in words(text) for text in texts), line


def test_an_added_tooth_and_a_changed_finding_reach_every_rendering(clinic):
    bench, http = clinic
    job_id = new_job(bench, "REDRAWN")
    report = bench.report(job_id)
    lost = report.tooth("17")
    (filling,) = report.findings_at("16")
    edits = edits_of(http, job_id, steps=[{"action": "remove_tooth", "id": lost.id}])
    ask = partial(http.post, f"jobs/{job_id}/missed-tooth")
    assert ask(json={"point": centre(report.tooth("15").box), "edits": edits}).json() is None
    outline = ask(json={"point": centre(lost.box), "edits": edits}).json()
    edits["steps"] += [
        {"action": "add_tooth", "id": "new", "outline": outline},
        {"action": "change", "id": filling.id, "field": "caries", "value": "advanced", "surfaces": ["distal"]},
        {"action": "reshape", "id": filling.id, "outline": corners((400, 250, 420, 280))},
    ]

    http.post(f"jobs/{job_id}/signature", json=edits).raise_for_status()
    bench.work()

    def file(name):
        return io.BytesIO(http.get(f"jobs/{job_id}/revisions/2/{name}").raise_for_status().content)

    assert (bench.report(job_id).tooth("17").id, bench.report(job_id).tooth("17").outline) == ("new", lost.outline)
    seg = dcmread(file("seg.dcm"))
    masks = dict(zip((one.SegmentLabel for one in seg.SegmentSequence), seg.pixel_array, strict=True))
    assert masks["Tooth 17"].any()
    assert masks["Advanced caries 16"][250:280, 400:420].sum() == pytest.approx(masks["Advanced caries 16"].sum(), 0.1)
    pdf = " ".join(page.extract_text() for page in pypdf.PdfReader(file("report.pdf")).pages)
    for text in (pdf, str(dcmread(file("sr.dcm"))), file("fhir.json").read().decode()):
        assert "advancedcaries" in words(text).lower()
        assert "distal" in text.lower()


def test_a_signed_prior_makes_no_change_of_a_draft_and_ask_says_the_same(clinic):
    bench, http = clinic
    earlier = new_job(bench, "AGAIN", StudyDate="20200101")
    sign(http, decision("add", "11 caries present"), decision("reject", "16 restoration filling"), job_id=earlier)
    job_id = new_job(bench, "AGAIN")

    sheet = http.post(f"jobs/{job_id}/draft", json=edits_of(http, job_id)).json()
    answer = http.post(f"jobs/{job_id}/question", json={"question": "What changed?"}).json()

    assert [one["location"] for one in sheet["comparison"]["unclear"]] == ["11", "16"]
    assert sheet["comparison"]["changes"] == answer["teeth"] == []
    signed = sign(http, job_id=job_id, confirmed_changes=[["16", "restoration", "filling"]])
    assert [one["location"] for one in signed["comparison"]["changes"]] == ["16"]
    assert http.get(f"jobs/{job_id}").json()["newer_comparison"] is None


def test_a_signature_is_refused_if_the_report_is_not_the_one_shown_or_nothing_changed(clinic):
    bench, http = clinic
    job_id = new_job(bench, "LATE")
    edits = edits_of(http, job_id)
    digest = http.post(f"jobs/{job_id}/draft", json=edits).json()["digest"]
    new_job(bench, "LATE", StudyDate="20200101")

    assert http.post(f"jobs/{job_id}/signature", params={"digest": digest}, json=edits).status_code == 409

    sign(http, job_id=job_id)
    bench.work()
    again = http.post(f"jobs/{job_id}/signature", json=http.get(f"jobs/{job_id}").json()["edits"])
    assert "nothing has changed" in again.text


def test_only_a_signed_report_has_a_page_for_the_patient_and_it_has_no_detectors_caveats(clinic):
    bench, http = clinic
    job_id = new_job(bench, "PAPER")
    assert http.get(f"jobs/{job_id}/patient.pdf").status_code == 409

    report = sign(http, decision("add", "11 caries present"), job_id=job_id)

    text = pypdf.PdfReader(io.BytesIO(http.get(f"jobs/{job_id}/patient.pdf").content)).pages[0].extract_text()
    assert words("Tooth decay: 11 (upper right central incisor)") in words(text)
    assert words("1 High St") in words(text)
    assert {"limits", "not_assessed", "uncertain"}.isdisjoint(section["id"] for section in report["sections"])


def test_an_answer_is_of_the_report_with_the_unsigned_edits(clinic):
    bench, http = clinic
    job_id = new_job(bench, "ASKED")
    edits = edits_of(
        http, job_id, decision("reject", "16 restoration filling"), decision("add", "11 restoration filling")
    )

    answer = http.post(
        f"jobs/{job_id}/question", json={"question": "Any fillings in Q1?", "edits": edits, "notation": "palmer"}
    )

    assert answer.json()["text"] == "Yes. Filling (1): UR1."
    assert answer.json()["teeth"] == ["11"]
