from dataclasses import astuple

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.evaluation.intervals import Estimate, Sums, bootstrap_weights, ratio
from opgnode_models.evaluation.matching import EvaluatedImage
from opgnode_models.evaluation.metrics import measure
from tests.support.evidence import seen

SIZE_PX = (100, 100)
LESION = "caries_lesion"


def image_with(truth, detections, known=(LESION,)):
    return EvaluatedImage(Sample(id="s/1", file="x", known=frozenset(known)), SIZE_PX, truth, detections)


def drawn(box_px, label=LESION, outline_px=()):
    return Annotation.from_pixels(label, box_px, [outline_px], SIZE_PX)


def test_counts_at_the_threshold_and_only_where_the_class_was_labelled():
    first = (10, 10, 30, 30)
    second = (50, 50, 70, 70)
    detections = [seen(LESION, first), seen(LESION, (11, 10, 31, 30), 0.8), seen(LESION, second, 0.2)]
    labelled = image_with([drawn(first), drawn(second)], detections)
    unlabelled = image_with([], [seen(LESION, first)], known=())
    (lesions,) = measure([labelled, unlabelled], [LESION], surface_metrics=False)
    figures = {key: estimate and estimate.value for key, estimate in lesions.figures.items()}
    assert figures.pop("ap50") == pytest.approx((51 + 50 * 2 / 3) / 101, abs=1e-4)
    assert figures == {"f1": 0.5, "precision": 0.5, "recall": 0.5, "dice": None, "confidence": 0.85}


def test_a_tooth_with_its_neighbours_number_is_wrong_and_outlines_give_dice():
    numbers = ["36", "37", "38"]
    square = drawn((0, 0, 60, 60), "36", (0, 0, 60, 0, 60, 60, 0, 60))
    neighbour = drawn((60, 0, 90, 60), "37", (60, 0, 90, 0, 90, 60))
    detections = [seen("36", [(0, 0), (60, 0), (60, 60)]), seen("38", (60, 0, 90, 60))]
    measured = measure([image_with([square, neighbour], detections, numbers)], numbers, surface_metrics=False)
    figures = {metrics.name: metrics.figures for metrics in measured}
    assert figures["permanent teeth"]["f1"].value == 0.5
    assert figures["permanent teeth"]["ap50"].value == 0.5
    assert figures["36"]["dice"].value == pytest.approx(2 / 3, abs=0.01)


def random_image(rng):
    corners = rng.uniform(5, 70, (rng.integers(4), 2))
    boxes = [np.array([x, y, x + 20, y + 20]) for x, y in corners]
    guesses = [tuple(box + rng.normal(0, 3, 4)) for box in boxes * 2 if rng.random() < 0.8]
    return image_with([drawn(box) for box in boxes], [seen(LESION, box, rng.random()) for box in guesses])


def coco_record(image_id, box_px):
    left, top, right, bottom = box_px
    return {"image_id": image_id, "category_id": 1, "bbox": [left, top, right - left, bottom - top]}


def ap50_by_pycocotools(images):
    labelled = []
    detected = []
    for image_id, image in enumerate(images):
        for annotation in image.truth:
            record = coco_record(image_id, np.multiply(annotation.box, 100))
            labelled.append(record | {"id": len(labelled) + 1, "area": 400, "iscrowd": 0})
        for detection in image.detections:
            detected.append(coco_record(image_id, detection.box_px) | {"score": detection.confidence})
    truth = COCO()
    image_records = [{"id": image_id} for image_id in range(len(images))]
    truth.dataset = {"info": {}, "images": image_records, "categories": [{"id": 1}], "annotations": labelled}
    truth.createIndex()
    evaluator = COCOeval(truth, truth.loadRes(detected), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats[1]


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_is_cocos(seed):
    rng = np.random.default_rng(seed)
    images = [random_image(rng) for _ in range(12)]
    (lesions,) = measure(images, [LESION], surface_metrics=False)
    value, low, high = astuple(lesions.figures["ap50"])
    assert value == pytest.approx(ap50_by_pycocotools(images), abs=1e-4)
    assert low < value < high


def test_the_interval_of_a_share_is_the_binomial_one():
    weights = bootstrap_weights(400)
    is_in_first_half = np.arange(400) < 200
    estimate = Estimate.of(ratio(weights @ is_in_first_half, weights.sum(axis=1)))
    assert astuple(estimate) == pytest.approx((0.5, 0.451, 0.549), abs=0.006)


def test_a_small_sample_gets_no_interval_of_zero_width():
    three_of_three = bootstrap_weights(3).sum(axis=1)
    estimates = Sums(three_of_three, three_of_three, three_of_three).estimates()
    assert astuple(estimates["recall"]) == pytest.approx((1, 0.4385, 1))  # 3 / (3 + 1.96 ** 2)
    assert astuple(estimates["f1"]) == pytest.approx((1, 0.6097, 1))
    assert str(Estimate.of(three_of_three)) == "3.000 (no interval)"
