"""The card of new weights: as Markdown for people, and as the limits that every report repeats."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from opgnode_models.datasets.samples import Sample
from opgnode_models.detection import is_number
from opgnode_models.evaluation.metrics import Row
from opgnode_models.weights import CARD_FILE, Card, write_json

MODEL_CARD_FILE = "MODEL_CARD.md"

_WEAK_F1 = 0.7
_MIN_MEASURED_INSTANCES = 10
_LABELLED_BY = {"people": "people's labels", "models": "model-labelled", "both": "both kinds"}
_FIGURE_HEADINGS = {"f1": "F1", "precision": "Precision", "recall": "Recall", "ap50": "mAP50", "dice": "Dice"}


def write_model_card(
    folder: Path,
    card: Card,
    *,
    origin: str,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    results: Sequence[Row],
) -> None:
    """Write card.json and MODEL_CARD.md. The weaknesses that `results` show are put before the limits in `card`.

    `origin` is a sentence on how the weights were made.
    """
    results = [result for result in results if not is_number(result.name)]
    card = card.model_copy(update={"limits": _weaknesses(results) + card.limits})
    write_json(card, folder / CARD_FILE)
    paragraphs = [
        f"# {card.name}",
        f"{origin} {card.terms}".strip(),
        "## Limits",
        "\n".join(f"- {limit}" for limit in card.limits) or "Validation showed no weak class.",
        "## Validation split",
        "Thresholds were chosen on these images, so the figures flatter. Intervals are 95%, over images.",
        _results_table(results),
        "## Data",
        _sources_table(training, validation),
    ]
    (folder / MODEL_CARD_FILE).write_text("\n\n".join(paragraphs) + "\n", "utf-8")


def _weaknesses(results: Sequence[Row]) -> list[str]:
    weak = []
    rare = []
    for result in results:
        f1 = result.figures["f1"]
        if result.labelled < _MIN_MEASURED_INSTANCES:
            rare.append(result.name)
        elif f1 and f1.value < _WEAK_F1:
            weak.append(result.name)
    sentences = []
    if weak:
        sentences.append(f"On validation images, these were often missed or wrong: {_in_words(weak)}.")
    if rare:
        sentences.append(f"These were too rare in validation to be measured: {_in_words(rare)}.")
    return sentences


def _results_table(results: Sequence[Row]) -> str:
    rows = []
    for result in results:
        name = _in_words([result.name]).capitalize()
        figures = [result.figures[key] or "-" for key in _FIGURE_HEADINGS]
        rows.append([name, result.labelled, *figures, _LABELLED_BY[result.labels]])
    return _markdown_table(["Class", "Instances", *_FIGURE_HEADINGS.values(), "Against"], rows)


def _sources_table(training: Sequence[Sample], validation: Sequence[Sample]) -> str:
    rows = []
    for source in sorted({sample.source for sample in (*training, *validation)}):
        trained_on = [sample for sample in training if sample.source == source]
        validated_on = [sample for sample in validation if sample.source == source]
        by_people: set[str] = set()
        by_models: set[str] = set()
        for sample in trained_on + validated_on:
            by_people |= sample.known - sample.model_labelled
            by_models |= sample.known & sample.model_labelled
        labels = [_in_words(sorted(by_people)), _in_words(sorted(by_models))]
        rows.append([source, len(trained_on), len(validated_on), *labels])
    return _markdown_table(["Source", "Training", "Validation", "By people", "Model-labelled"], rows)


def _in_words(labels: Iterable[str]) -> str:
    """List labels for a reader. All tooth numbers become one entry."""
    names = ["tooth numbers" if is_number(label) else label.replace("_", " ") for label in labels]
    return ", ".join(dict.fromkeys(names))


def _markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = []
    for row in [headings, ["---"] * len(headings), *rows]:
        cells = [str(cell).replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
