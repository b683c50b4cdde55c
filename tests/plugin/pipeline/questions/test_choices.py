"""Multiple-choice questions that the report answers by itself, and those that it leaves to a model."""

import pytest

from opgnode.pipeline.questions.choices import choose
from opgnode.pipeline.questions.question import Question
from tests.support.evidence import dentition, report_of, seen

REPORT = report_of(*dentition("46", "18", "28"), seen("crown", "36"), seen("crown", "37"), seen("impacted", "38"))


@pytest.mark.parametrize(
    ("stem", "options", "expected"),
    [
        ("Which tooth is absent?", "Tooth 36|Tooth 46|Tooth 11", "Tooth 46"),
        ("Which of the following teeth is impacted?", "#48|#38", "#38"),
        ("Which teeth have crowns?", "36 and 37|36 and 38", "36 and 37"),
        ("On which side is the lower first molar absent?", "Left|Right|Both|Neither", "Right"),
        ("On which side is the upper third molar absent?", "Left|Right|Both|Neither", "Both"),
        ("On which side is the upper canine absent?", "Left|Right|Both|Neither", "Neither"),
        ("What is on tooth 36?", "A filling|A crown|An implant", "A crown"),
        ("What is the condition of 38?", "Impacted|Missing", "Impacted"),
        ("Which of the following is present?", "An implant|A crown", "A crown"),
        ("How many teeth are missing?", "2|3", "3"),
        ("How many teeth are visualized?", "29|32", "29"),
        ("Is 38 impacted?", "Yes|No", "Yes"),
        ("Is 48 impacted?", "Yes|No", "No"),
        ("Which tooth has a crown?", "36|37", None),
        ("Which tooth has no crown?", "36|11", "11"),
        ("Which tooth has a crown?", "36|The golden one", None),
        ("Which tooth is missing?", "1|2", None),
        ("Where is a crown?", "Left and right|Upper", None),
        ("Which tooth is missing?", "|36", None),
        ("Which tooth is missing?", "That|36", None),
        ("Is there a cyst?", "Yes|No", None),
        ("What is on 11?", "A fracture|None", None),
    ],
)
def test_the_one_option_that_fits_is_chosen_and_nothing_is_guessed(stem, options, expected):
    question = Question.parse(stem, options.split("|"))
    assert question.options.get(choose(question, REPORT)) == expected
