import base64
import json

import pytest

from opgnode.errors import OperatorError
from opgnode.tools.evaluation.questions import read_questions
from tests.support.images import dicom, save
from tests.support.models import Scripted
from tests.support.programs import in_process

HEADING = "index\timage\tquestion\toption1\toption2\tanswer\tcategory\n"


@pytest.fixture
def server():
    with Scripted() as scripted:
        yield scripted


def replies(judges_score):
    """The answering model always chooses wrongly."""

    def script(call):
        if call.model == "judge":
            return json.dumps({"score": judges_score})
        return "A"

    return script


@pytest.mark.slow
def test_a_run_scores_each_condition_and_category_and_resumes(tmp_path, server):
    image = base64.b64encode(save(dicom(), tmp_path / "a.dcm").read_bytes()).decode()
    closed_question = f"1\t{image}\tWhich tooth is absent?\t36\t46\tB\tTeeth\n"
    open_question = '2\t1\tWhat is on 36?\t\t\tA crown\t"Teeth, HisT"\n'
    (tmp_path / "q.tsv").write_text(HEADING + closed_question + open_question)
    (tmp_path / "c.toml").write_text(f'[vlm.models.judge]\nurl = "{server.url}"\nmodel = "judge"')
    models = ["--vlm-url", server.url, "--vlm-model", "m", "--config", tmp_path / "c.toml", "--judge", "judge"]
    command = ["eval", "vqa", tmp_path / "q.tsv", "--out", tmp_path / "out", *models]

    server.script = replies(judges_score=7)
    assert in_process(*command).returncode == 1

    server.calls.clear()
    server.script = replies(judges_score=0.5)
    assert in_process(*command).returncode == 0
    assert not [call for call in server.calls if "absent" in call.prompt]
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())["rows"]
    scores = {(row["kind"], row["category"], row["condition"]): (row["score"], row["tokens"]) for row in summary}
    assert scores["closed", "Teeth", "baseline"] == (0, 10)
    assert scores["closed", "Teeth", "evidence"] == (0, 20)
    assert scores["closed", "Teeth", "tools"] == (100, 20)
    assert scores["closed", "Teeth", "no-model"] == (100, 0)
    assert scores["open", "HisT", "tools"] == (50, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cause"), [([], "open questions need --judge"), (["--condition", "tools"], "need a model")]
)
def test_what_takes_a_model_is_refused_without_one(tmp_path, flags, cause):
    (tmp_path / "a.png").touch()
    (tmp_path / "q.tsv").write_text(HEADING + "1\ta.png\tWhat is on 36?\t\t\tA crown\n")
    done = in_process("eval", "vqa", tmp_path / "q.tsv", "--out", tmp_path / "out", *flags)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.slow
def test_tooth_numbers_in_questions_are_fdi_whatever_the_sites_notation(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGNODE_NOTATION", "universal")
    save(dicom(), tmp_path / "a.dcm")
    (tmp_path / "q.tsv").write_text(HEADING + "1\ta.dcm\tDoes tooth 16 have a filling?\tNo\tYes\tB\n")
    assert in_process("eval", "vqa", tmp_path / "q.tsv", "--out", tmp_path / "out").returncode == 0
    (row,) = json.loads((tmp_path / "out" / "summary.json").read_text())["rows"]
    assert row["score"] == 100


def test_a_table_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    (tmp_path / "a.png").touch()
    (tmp_path / "q.tsv").write_text(HEADING + "1\ta.png\tWhich?\t36\t46\tB\tTeeth\n")
    saved = "Index,Image,Question,Option1,Option2,Answer,Category\n1, a.png,Which?,36,46,b,Teeth\n,,,\n"
    (tmp_path / "q.csv").write_text(saved, "utf-8-sig", newline="\r\n")
    expected = read_questions(tmp_path / "q.tsv", tmp_path, tmp_path, pytest.fail)
    assert read_questions(tmp_path / "q.csv", tmp_path, tmp_path, pytest.fail) == expected


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no questions"),
        ("1\tb.png\tWhich?\t36\t46\tB\n", "question 1: there is no image"),
        ("1\ta.png\tWhich?\t36\t46\tC\n", "not exactly one of the options"),
        ("1\ta.png\tWhich?\t36\t46\tA,B\n", "not exactly one of the options"),
        ("1\ta.png\tWhich?\t2\t3\t2.5\n", "not exactly one of the options"),
        ("1\ta.png\tWhich?\t36\t46\tA. 46\n", "not exactly one of the options"),
        ("1\ta.png\tWhich?\t36\t46\tA\n" * 2, "used twice"),
        ("1;a.png;Which?;36;46;A\n", "the same delimiter"),
        ("1\ta.png\tWhich?\t36\t46\tA\tTeeth\t\tstray\n", "more cells than the heading"),
    ],
)
def test_a_bad_table_names_the_question_and_the_cause(tmp_path, rows, cause):
    (tmp_path / "a.png").touch()
    (tmp_path / "q.tsv").write_text(HEADING + rows)
    with pytest.raises(OperatorError, match=cause):
        read_questions(tmp_path / "q.tsv", tmp_path, tmp_path, pytest.fail)


@pytest.mark.parametrize(
    "columns",
    [
        {"Option 1": 36, "Option 2": 46, "answer": "(B)"},
        {"A": "36", "B": "46", "answer": "46"},
        {"options": ["36", "46"], "answer": "B. 46"},
        {"options": {"A": "36", "B": "46"}, "answer": "b"},
    ],
)
def test_options_under_their_usual_names_and_an_unknown_column_is_named(tmp_path, columns):
    (tmp_path / "im").mkdir()
    (tmp_path / "im" / "a.png").touch()
    (tmp_path / "q.jsonl").write_text(json.dumps({"image": "im\\a.png", "question": "Which?", "Hint": "", **columns}))
    warnings = []
    (entry,) = read_questions(tmp_path / "q.jsonl", tmp_path, tmp_path, warnings.append)
    assert (entry.question.options, entry.answer) == ({"A": "36", "B": "46"}, "B")
    assert warnings[0].endswith("not used: hint")
