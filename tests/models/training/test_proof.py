"""A class of the jaws or sinuses is reported only at a threshold that validation shows to be precise."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.networks.runtimes import Networks
from opgnode_models.training.calibration import calibrate
from opgnode_models.training.proof import Tally, proven_threshold, tally_regions
from opgnode_models.weights import BOX_CHANNELS, Classes

LESION = Annotation(label="jaw_lucency", box=(0.1, 0.2, 0.2, 0.4))
DOUBTFUL = Annotation(label="jaw_lucency", box=(0.7, 0.2, 0.8, 0.4), possible=("jaw_lucency",))


def case(*objects, on_lesion=0.0, elsewhere=0.0):
    probabilities = np.zeros((50, 100), np.float32)
    probabilities[10:20, 10:20] = on_lesion
    probabilities[10:20, 70:80] = elsewhere
    return Sample(id="site/a", file=Path("a.png"), known={"jaw_lucency"}, objects=objects), probabilities


def tallies_of(cases):
    return tally_regions("jaw_lucency", 0.4, cases)


def test_a_region_is_right_on_a_label_wrong_off_it_and_uncounted_on_a_possible_one():
    cases = [case(LESION, on_lesion=0.75, elsewhere=0.55), case(LESION), case(DOUBTFUL, elsewhere=0.99)]
    lowest, _, at_seven_tenths, *_, highest = tallies_of(cases)

    assert lowest == Tally(0.5, reported=2, right=1, labelled=2, found=1)
    assert at_seven_tenths == Tally(0.7, reported=1, right=1, labelled=2, found=1)
    assert highest.reported == 0


def test_the_threshold_rises_until_precision_is_enough():
    cases = [case(LESION, on_lesion=0.85)] * 20 + [case(elsewhere=0.65)] * 20

    assert proven_threshold(tallies_of(cases)) == 0.7


def test_neither_an_imprecise_class_nor_a_few_lucky_hits_are_proven():
    imprecise = [case(LESION, on_lesion=0.9, elsewhere=0.9)] * 20
    lucky = [case(LESION, on_lesion=0.9)] * 2 + [case(LESION)] * 18

    assert proven_threshold(tallies_of(imprecise)) is None
    assert proven_threshold(tallies_of(lucky)) is None


def lesion_where_bright(pixels):
    """A whole-image network that sees no teeth, and a lesion in whatever is bright."""
    is_bright = pixels[:, 0, ::4, ::4] > 2
    count, rows, columns = is_bright.shape
    dense = np.full((count, 2 + BOX_CHANNELS, rows, columns), -9, np.float32)
    dense[:, 1][is_bright] = 9
    return [np.zeros((count, 2, rows // 2, columns // 2), np.float32), dense]


@pytest.mark.parametrize(
    ("right", "wrong", "was_on", "is_on"),
    [(20, 0, False, True), (19, 0, False, False), (10, 10, True, False), (0, 5, True, True)],
)
def test_calibration_switches_a_class_only_on_enough_instances(tmp_path, right, wrong, was_on, is_on):
    picture = np.zeros((100, 200), np.uint8)
    picture[20:40, 20:40] = 255
    cv2.imwrite(tmp_path / "a.png", picture)
    elsewhere = DOUBTFUL.model_copy(update={"possible": ()})
    samples = [
        Sample(id="site/a", file=tmp_path / "a.png", known={"jaw_lucency"}, objects=[lesion])
        for lesion in [LESION] * right + [elsewhere] * wrong
    ]
    classes = Classes(
        teeth=["11", "21"],
        states=[],
        maps=["tooth", "jaw_lucency"],
        thresholds={"jaw_lucency": 0.5},
        unproven=[] if was_on else ["jaw_lucency"],
    )

    calibrated = calibrate(Networks(classes, "cpu", lesion_where_bright, None), samples)

    assert ("jaw_lucency" in calibrated.labels) is is_on
