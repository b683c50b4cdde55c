import base64
import json

import pytest

from opgnode.config.settings import Settings
from opgnode.errors import OperatorError
from opgnode.pipeline.run import Pipeline
from opgnode.tools.evaluation.answer_summary import summarise
from opgnode.tools.evaluation.judging import ScoredAnswer
from opgnode.tools.evaluation.questions import read_questions
from opgnode.tools.evaluation.weaker_experts import weaker_expert
from opgnode_models import ExpertName
from opgnode_models.weights import BUNDLED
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
    assert {call.model for call in server.calls} == {"judge"}
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())["rows"]
    scores = {(row["kind"], row["category"], row["condition"]): (row["score"], row["tokens"]) for row in summary}
    assert scores["closed", "Teeth", "baseline"] == (0, 10)
    assert scores["closed", "Teeth", "evidence"] == (0, 20)
    assert scores["closed", "Teeth", "tools"] == (100, 20)
    assert scores["closed", "Teeth", "no-model"] == (100, 0)
    assert scores["open", "HisT", "tools"] == (50, 20)


@pytest.mark.slow
def test_open_answers_are_judged_again_and_not_asked_again(tmp_path, server):
    save(dicom(), tmp_path / "a.dcm")
    (tmp_path / "q.tsv").write_text(HEADING + "1\ta.dcm\tWhat is on 36?\t\t\tA crown\n")
    tables = [f'[vlm.models.{name}]\nurl = "{server.url}"\nmodel = "{name}"' for name in ("mild", "strict")]
    (tmp_path / "c.toml").write_text("\n".join(tables))
    server.script = lambda call: {"m": "Crowned.", "mild": '{"score": 1}', "strict": '{"score": 0.2}'}[call.model]
    models = ["--vlm-url", server.url, "--vlm-model", "m", "--config", tmp_path / "c.toml", "--judge", "mild"]
    command = ["eval", "vqa", tmp_path / "q.tsv", "--out", tmp_path / "out", "--condition", "baseline", *models]
    assert in_process(*command).returncode == 0
    assert in_process(*command, "--judge", "strict").returncode == 0
    assert [call.model for call in server.calls] == ["m", "mild", "strict"]
    rows = json.loads((tmp_path / "out" / "summary.json").read_text())["rows"]
    assert [(row["judge"], row["score"]) for row in rows] == [("mild", 100), ("strict", 20)]


@pytest.mark.slow
def test_each_of_agenteeths_ablations_changes_one_thing(tmp_path, server):
    save(dicom(), tmp_path / "a.dcm")
    (tmp_path / "q.tsv").write_text(HEADING + "1\ta.dcm\tWhich tooth has a crown?\t36\t46\tA\n")

    def script(call):
        return "(A) It is crowned.\nAnswer: A" if "36: Crown" in call.prompt else "Answer: B"

    server.script = script
    conditions = [f"--condition={name}" for name in ("baseline", "evidence", "no-overlays")]
    flags = [*conditions, "--weaker", "history=100%", "--vlm-url", server.url, "--vlm-model", "m"]
    assert in_process("eval", "vqa", tmp_path / "q.tsv", "--out", tmp_path / "out", *flags).returncode == 0

    baseline, evidence, no_overlays, weaker = (call for call in server.calls if not call.tools)
    assert [len(call.images) for call in (baseline, evidence, no_overlays)] == [1, 3, 1]
    assert no_overlays.prompt == evidence.prompt
    assert baseline.prompt.partition("Question:")[2] == evidence.prompt.partition("Question:")[2]
    assert "Detector" not in baseline.prompt
    assert "These findings fit" not in evidence.prompt
    assert "[history]" not in weaker.prompt
    assert "\n46: " in weaker.prompt
    rows = json.loads((tmp_path / "out" / "summary.json").read_text())["rows"]
    assert [(row["score"], row["difference"]) for row in rows] == [(0, -100), (100, None), (100, 0), (0, -100)]
    assert (tmp_path / "out" / "scores.png").exists()


@pytest.mark.slow
def test_another_model_stands_in_for_one_expert_alone(tmp_path):
    pipeline = Pipeline(Settings())
    radiograph = pipeline.open(dicom())
    usual = pipeline.detect(radiograph)
    blind = usual.model_copy(update={"detections": ()})
    other = weaker_expert(f"history={BUNDLED}", Settings(), tmp_path)
    history = usual.of_experts([ExpertName.HISTORY]).detections
    assert history
    assert {one.label for one in other.weaken(blind, radiograph).detections} == {one.label for one in history}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("history", "EXPERT=PATH"), ("fdi=30%", "numbering"), ("history=130%", "at most"), ("history=0.3", "as 30%")],
)
def test_a_weaker_expert_that_cannot_be_names_the_cause(tmp_path, text, cause):
    with pytest.raises(OperatorError, match=cause):
        weaker_expert(text, Settings(), tmp_path)


def test_questions_about_one_image_are_resampled_together():
    def width(image_of):
        rest = {"key": "", "condition": "baseline", "kind": "closed", "categories": (), "tokens": 0, "seconds": 0}
        answers = [
            ScoredAnswer(index=str(n), image=str(image_of(n)), score=n < 50, reply="", choice="A", **rest)
            for n in range(100)
        ]
        (row,) = summarise(answers, ["baseline"])
        assert row.low < row.score == 50 < row.high
        return row.high - row.low

    assert width(lambda n: n) == pytest.approx(20, abs=2)
    assert width(lambda n: n // 10) == pytest.approx(60, abs=10)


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
