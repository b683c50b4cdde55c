"""Make closed questions from a truth file: `python -m benchmarks.questions LABELS.jsonl 100 > questions.jsonl`.

The random numbers are seeded, so the order in which they are drawn decides which questions come out.
"""

import json
import sys
from pathlib import Path
from random import Random

from opgnode_reporting.tooth import LOWER, UPPER

TEETH = UPPER + LOWER
SIDES = ("Left", "Right", "Both", "Neither")
LETTERS = "ABCD"
WRONG_OPTIONS = len(LETTERS) - 1
CANINE = 3
THIRD_MOLAR = 8


def make_questions(cases, count, random):
    """Make `count` questions, sorted by image.

    Impacted teeth get up to a third of them. The rest is half absent teeth and half sides, spread over the images.
    """
    impacted = []
    absent = []
    sides = []
    for case in cases:
        impacted_teeth = [location for location, _, value in case["findings"] if value == "impacted"]
        absent_teeth = _absent_teeth(case)
        impacted += which_tooth_questions(case, "impacted", impacted_teeth, random)
        absent += _at_most_one(which_tooth_questions(case, "absent", absent_teeth, random), random)
        sides += _at_most_one(which_side_questions(case, "absent", absent_teeth, random), random)
    impacted = impacted[: count // 3]
    side_count = (count - len(impacted)) // 2
    absent_count = count - len(impacted) - side_count
    chosen = impacted + random.sample(absent, absent_count) + random.sample(sides, side_count)
    return sorted(chosen, key=lambda question: question["image_name"])


def which_tooth_questions(case, state, affected, random):
    """Ask which tooth is in this state, once for each affected tooth.

    The wrong options include a third molar where there is one, since those are the likeliest guess.
    """
    unaffected = [tooth for tooth in TEETH if tooth not in affected]
    questions = []
    for answer in affected:
        shuffled = random.sample(unaffected, len(TEETH) - len(affected))
        third_molars = [tooth for tooth in shuffled if tooth.position == THIRD_MOLAR]
        candidates = list(dict.fromkeys(third_molars[:1] + shuffled))
        if len(candidates) >= WRONG_OPTIONS:
            wrong = [f"Tooth {tooth}" for tooth in candidates[:WRONG_OPTIONS]]
            text = f"Which tooth is {state}?"
            questions.append(_question(case, f"which is {state}", text, f"Tooth {answer}", wrong, random))
    return questions


def which_side_questions(case, state, affected, random):
    """Ask on which side a premolar or molar is in this state, for each pair of which one or both are."""
    questions = []
    for left in TEETH:
        if left.side != "left" or left.position <= CANINE:
            continue
        answer = _affected_side(left in affected, left.contralateral in affected)
        if answer != "Neither":
            text = f"On which side is the {left.name.replace('left ', '')} {state}?"
            wrong = [side for side in SIDES if side != answer]
            questions.append(_question(case, "which side", text, answer, wrong, random))
    return questions


def _absent_teeth(case):
    """A case without numbered teeth says nothing of which are absent."""
    if not case["teeth"]:
        return []
    present = {tooth["fdi"] for tooth in case["teeth"]}
    return [tooth for tooth in TEETH if tooth not in present]


def _affected_side(left, right):
    if left and right:
        return "Both"
    if left:
        return "Left"
    return "Right" if right else "Neither"


def _at_most_one(questions, random):
    return random.sample(questions, min(len(questions), 1))


def _question(case, category, text, answer, wrong, random):
    options = random.sample([answer, *wrong], len(LETTERS))
    return {
        "image_name": case["file"],
        "category": category,
        "question": text,
        **{f"option{number}": option for number, option in enumerate(options, 1)},
        "answer": LETTERS[options.index(answer)],
    }


if __name__ == "__main__":
    cases = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    for question in make_questions(cases, int(sys.argv[2]), Random(0)):
        print(json.dumps(question))
