"""From cells that are laid out by rule to numbered teeth."""

import numpy as np
import pytest

from opgnode_models.inference.instances import (
    BOX_LOG_SIZE_SCALE,
    BOX_SHIFT_SCALE,
    MIN_SUPPORT,
    TYPICAL_TOOTH_SIZE,
    find_instances,
)
from opgnode_models.weights import open_weights

CLASSES = open_weights().classes
ROWS, COLUMNS = 112, 224
TOP, HEIGHT, WIDTH = 60, 30, 10


def found(*boxes):
    """Each box is its left edge, the columns whose cells vote for it, and its probabilities by class."""
    labels = [*CLASSES.teeth, *CLASSES.states]
    tooth_map = np.zeros((ROWS, COLUMNS), np.float32)
    offsets = np.zeros((4, ROWS, COLUMNS), np.float32)
    logits = np.full((len(labels), ROWS, COLUMNS), -12, np.float32)
    for left, columns, probabilities in boxes:
        ys, xs = np.meshgrid(range(TOP, TOP + HEIGHT), columns)
        tooth_map[ys, xs] = 1
        offsets[0, ys, xs] = (left + WIDTH / 2 - xs - 0.5) / ROWS * BOX_SHIFT_SCALE[0]
        offsets[1, ys, xs] = (TOP + HEIGHT / 2 - ys - 0.5) / ROWS * BOX_SHIFT_SCALE[1]
        offsets[2, ys, xs] = np.log(WIDTH / ROWS / TYPICAL_TOOTH_SIZE) * BOX_LOG_SIZE_SCALE
        offsets[3, ys, xs] = np.log(HEIGHT / ROWS / TYPICAL_TOOTH_SIZE) * BOX_LOG_SIZE_SCALE
        for label, probability in probabilities.items():
            logits[labels.index(label), ys, xs] = np.log(probability) + 3
    teeth, fragments = find_instances(tooth_map, offsets, logits, CLASSES, (ROWS, COLUMNS))
    return [tooth.number for tooth in sorted(teeth, key=lambda tooth: tooth.box)], fragments


@pytest.mark.parametrize(
    ("second", "expected"), [({"31": 0.7, "32": 0.3}, ["31", "32"]), ({"31": 0.1, "32": 0.9}, ["31", "32", "33"])]
)
def test_a_second_box_on_a_tooth_shifts_no_number_and_a_crowded_neighbour_keeps_its_own(second, expected):
    numbers, _ = found(
        (110, range(110, 116), {"31": 0.9, "32": 0.1}),
        (114, range(116, 120), second),
        (124, range(124, 132), {"32": 0.6, "33": 0.4}),
    )

    assert numbers == expected


def test_a_faint_shape_alone_on_a_ridge_is_only_a_fragment():
    numbers, (fragment,) = found((60, range(60, 68), {"45": 1}), (105, range(109, 111), {"41": 1}))

    assert numbers == ["45"]
    assert fragment.support < MIN_SUPPORT


def test_a_faint_shape_is_numbered_if_it_is_an_implant_or_has_a_neighbour():
    assert found((105, range(109, 111), {"41": 1, "implant": 1}))[0] == ["41"]
    assert found((96, range(96, 104), {"42": 1}), (105, range(109, 111), {"41": 1}))[0] == ["42", "41"]
