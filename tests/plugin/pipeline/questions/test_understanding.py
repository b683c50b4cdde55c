"""Two hundred questions as dentists and patients ask them, about one mouth."""

from datetime import date
from pathlib import Path

import pytest

from opgnode.pipeline.questions import lookup
from opgnode.pipeline.questions.understanding import understand
from opgnode_reporting.changes import with_comparison
from opgnode_reporting.report import Change, Comparison, Review
from tests.support.evidence import dentition, report_of, seen

STATES = {
    "caries": "16 36 45",
    "periapical": "36",
    "crown": "11 36",
    "root_canal_filling": "21 36",
    "post": "21",
    "filling": "14 26 37 47",
    "impacted": "38 48",
    "implant": "24",
    "root_remnant": "15",
    "bone_loss": "31 41",
}
NEW_CARIES = Change(kind="new", location="45", field="caries", value="present")
SIGNED = Review(user="a", name="A", organisation="B", amends=False)
LINES = Path(__file__).with_name("questions.txt").read_text("utf-8").splitlines()
ENTRIES = [tuple(line.split(" | ")) for line in LINES if not line.startswith("#")]


@pytest.fixture(scope="module")
def mouth():
    states = [seen(label, tooth) for label, teeth in STATES.items() for tooth in teeth.split()]
    report = report_of(*dentition("18", "28", "46"), *states).model_copy(update={"review": SIGNED})
    comparison = Comparison(sop_instance_uid="1.2", taken=date(2024, 1, 1), reviewed=True, changes=(NEW_CARIES,))
    return with_comparison(report, comparison)


def is_right(result, expected):
    if result is None or expected == "?":
        return result is None and expected == "?"
    if expected in ("yes", "no"):
        return result.verdict == expected
    if expected == "none":
        return result.verdict == "no" and not result.locations
    if expected == "na":
        return "not assessed" in result.text.lower() and "none" not in result.text and result.verdict == "unknown"
    if expected.startswith("="):
        return len(result.locations) == int(expected[1:]) and expected[1:] in result.text
    if expected.startswith("~"):
        return expected[1:] in result.text
    return sorted(result.locations) == expected.split()


@pytest.mark.parametrize(
    ("question", "expected"), ENTRIES, ids=[f"{number:03}" for number in range(1, len(ENTRIES) + 1)]
)
def test_it_is_answered_rightly(mouth, question, expected):
    request = understand(question)

    result = request and lookup.answer(request, mouth)

    assert is_right(result, expected), (question, str(request), result)


@pytest.mark.parametrize(
    "question",
    [
        "Do I need a crown?",
        "Does 36 need a filling?",
        "Which teeth need a root canal?",
        "Can I get an implant on 46?",
        "Could the patient have a bridge?",
        "Would a crown work on 16?",
        "Can 38 be removed?",
        "Is 36 good for a crown?",
        "Could an implant be placed on 46?",
    ],
)
def test_what_treatment_is_needed_or_possible_is_not_answered_from_what_is_there(question):
    assert understand(question) is None


@pytest.mark.parametrize(
    ("question", "plain"),
    [
        ("I need to know which teeth have crowns", "Which teeth have crowns?"),
        ("Would you list the crowns?", "List the crowns"),
        ("Can I get a summary?", "Summary"),
        ("Which fillings can be seen?", "List the fillings"),
        ("Does the patient wear braces?", "Does the patient have an orthodontic appliance?"),
    ],
)
def test_other_wordings_of_a_plain_question_are_understood(question, plain):
    assert understand(plain) is not None
    assert str(understand(question)) == str(understand(plain))
