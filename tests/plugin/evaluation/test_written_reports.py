"""Written reports become triples that cite their sentences, for a truth file or for a score."""

import json

import highdicom as hd
import pytest
from fpdf import FPDF
from PIL import Image
from pydicom.sr.codedict import codes

from opgnode.config.language_models import ModelSettings
from opgnode.pipeline.vlm.client import Budget, Model
from opgnode.pipeline.vlm.written_reports import parse_report, sentences_in
from opgnode.tools.evaluation.reports import find_images
from opgnode.tools.evaluation.truth import read_truth
from tests.support.images import dicom, save, synthetic
from tests.support.models import Scripted
from tests.support.programs import in_process

REPLIES = {
    "Krone auf 36": ["1 36 restoration=crown", "2 47 caries=early"],
    "Suspected caries": ["1 11 restoration=crown", "2 16 caries=present ?", "3 17 caries=present"],
    "Caries in 24": ["1 24 caries=present", "1 24 restoration=filling"],
}


def reply(*items):
    """Each item is a sentence's number, a location and a finding, with a question mark if it is not certain."""
    keys = ("sentence", "location", "finding")
    return json.dumps(
        {"findings": [dict(zip(keys, one.split(), strict=False), certain="?" not in one) for one in items]}
    )


@pytest.fixture(scope="module")
def endpoint():
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def server(endpoint):
    endpoint.calls.clear()
    endpoint.script = lambda call: next((reply(*one) for text, one in REPLIES.items() if text in call.prompt), "no")
    return endpoint


def run(server, *arguments):
    return in_process(*arguments, "--vlm-url", server.url, "--vlm-model", "small")


def test_a_line_ends_a_sentence_unless_it_is_wrapped():
    text = "36 caries\n47 filling\n\n"
    text += "The bone is level at 3.6. A lucency of 4 mm lies around the apices of the teeth\n11 and 21."

    assert sentences_in(text) == [
        "36 caries",
        "47 filling",
        "The bone is level at 3.6.",
        "A lucency of 4 mm lies around the apices of the teeth 11 and 21.",
    ]


@pytest.mark.parametrize(
    ("notation", "text", "item", "standing"),
    [
        ("fdi", "Caries in 36,37.", "1 37", "stated"),
        ("fdi", "Caries in 3.6.", "1 46", "unsupported"),
        ("fdi", "Caries in 12-22.", "1 21", "stated"),
        ("fdi", "Caries in 12-22.", "1 13", "unsupported"),
        ("fdi", "On 12/11/2019, caries of 12 mm in the lower left canine.", "1 33", "stated"),
        ("fdi", "Caries in 36.", "2 36", "unsupported"),
        ("fdi", "Caries.", "1 mandible", "unsupported"),
        ("universal", "Caries in #14.", "1 26", "stated"),
        ("universal", "Caries in #14.", "1 14", "unsupported"),
        ("palmer", "Caries in UL6.", "1 26", "stated"),
        ("palmer", "Caries in UL6.", "1 16", "unsupported"),
    ],
)
def test_a_tooth_must_be_one_that_its_sentence_numbers(server, notation, text, item, standing):
    server.script = lambda _: reply(f"{item} caries=present")

    (finding,) = parse_report(Model("m", ModelSettings(url=server.url, model="m")), Budget(1, 60), text, notation)

    assert finding.standing == standing
    assert server.calls[0].body["response_format"]["json_schema"]["strict"]


def test_a_word_file_is_named_until_it_has_been_converted(server, tmp_path):
    Image.fromarray(synthetic(160)).save(tmp_path / "a.png")
    (tmp_path / "a.docx").write_bytes(b"PK")
    command = ["parse-reports", tmp_path, "--out", tmp_path / "out", "--assessed", "caries"]

    done = run(server, *command)
    assert (done.returncode, "a.docx: a word processor's file" in done.stderr, server.calls) == (1, True, [])

    (tmp_path / "a.txt").write_text("Caries in 24.")
    assert run(server, *command).returncode == 0


def test_an_archive_becomes_a_marked_truth_file_and_a_second_run_asks_only_what_failed(server, tmp_path):
    archive = tmp_path / "archive"
    archive.mkdir()
    for name in ("text", "paper", "failing"):
        Image.fromarray(synthetic(160)).save(archive / f"{name}.png")
    (archive / "text.txt").write_text("Krone auf 36. Beginnende Läsion an 47.", "cp1252")
    (archive / "failing.txt").write_text("Anything else.")
    (archive / "orphan.txt").write_text("Krone auf 36.")
    pdf = FPDF()
    pdf.add_page()
    pdf.set_font("helvetica")
    pdf.cell(text="Crown on 11. Suspected caries in 16. Caries in 17.")
    pdf.output(archive / "paper.pdf")
    image = dicom(synthetic(160))
    save(image, archive / "IM1")
    sr = dicom(synthetic(160), Modality="SR", StudyInstanceUID=image.StudyInstanceUID)
    sr.ContentSequence = [hd.sr.TextContentItem(codes.DCM.Finding, "Caries in 24, under a filling", "CONTAINS")]
    save(sr, archive / "SR1")
    command = ["parse-reports", archive, "--out", tmp_path / "out", "--assessed", "caries,restoration=crown"]

    done = run(server, *command)

    assert (done.returncode, "has 3 of 5 reports" in " ".join(done.stdout.split())) == (1, True), done.stderr
    assert ("orphan.txt" in done.stderr, "failing.txt" in done.stderr) == (True, True)
    cases = read_truth(tmp_path / "out" / "truth.jsonl")
    by_name = {file.name: case for file, case in zip(find_images(cases, tmp_path / "out"), cases, strict=True)}
    assert {name: case.findings for name, case in by_name.items()} == {
        "text.png": {("36", "restoration", "crown"), ("47", "caries", "early")},
        "paper.png": {("11", "restoration", "crown")},
        "IM1": {("24", "caries", "present")},
    }
    assert by_name["paper.png"].assessed == {("restoration", "crown")}
    assert {case.labelled_by for case in cases} == {"parsed from written reports by the model small"}
    assert all(case.model_labelled for case in cases)
    citations = map(json.loads, (tmp_path / "out" / "citations.jsonl").read_text().splitlines())
    assert {one["triple"][0]: one["sentence"] for one in citations}["47"] == "Beginnende Läsion an 47."

    run(server, *command)
    assert len(server.calls) == 4 + 1


def test_prose_is_scored_by_its_triples_and_not_at_all_while_a_report_is_unparsed(server, tmp_path):
    (tmp_path / "truth.csv").write_text(
        "file,location,field,value\na.png,36,restoration,crown\nb.png,25,caries,present"
    )
    (tmp_path / "a.txt").write_text("Krone auf 36. Karies an 47.")
    (tmp_path / "b.txt").write_text("Anything else.")
    command = ["eval", "prose", tmp_path / "truth.csv", tmp_path, "--out", tmp_path / "out"]
    assert (run(server, *command).returncode, (tmp_path / "out" / "results.json").exists()) == (1, False)

    (tmp_path / "b.txt").write_text("Caries in 24.")
    assert run(server, *command).returncode == 0

    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["errors"] == [
        {"file": "a.png", "false": [["47", "caries", "present"]], "missed": []},
        {"file": "b.png", "false": [["24", "caries", "present"]], "missed": [["25", "caries", "present"]]},
    ]
    exact = next(row for row in results["steps"] if row["name"] == "exact match")
    assert (exact["f1"]["value"], results["parser"]) == (pytest.approx(0.4), "small")


def test_a_model_on_another_machine_needs_leave_to_see_reports(tmp_path):
    flags = ["--out", tmp_path, "--assessed", "caries", "--vlm-url", "https://model.example/v1", "--vlm-model", "m"]

    refused = in_process("parse-reports", tmp_path, *flags)  # the folder is empty, so nothing could be sent

    assert (refused.returncode, "--send-text" in refused.stderr) == (2, True)
