from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.datasets.teeth import as_annotations
from opgnode_models.evaluation.matching import EvaluatedImage
from opgnode_models.inference.passes import PreparedImage
from opgnode_models.networks.runtimes import load_networks
from opgnode_models.packs.networks import find_teeth
from opgnode_models.training.calibration import _sure_threshold, best_f1, calibrate, fit_calibration
from opgnode_models.weights import BUNDLED, TUNING_FILE, Tuning, open_weights, read_json, write_json
from tests.support.evidence import seen
from tests.support.images import synthetic
from tests.support.labels import write_picture

FILLED = ("16", "25", "47")


def test_calibration_finds_the_true_odds_and_ignores_a_network_that_knows_nothing():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (4000, 2))
    is_true = rng.random(4000) < expit(logits[:, 1] / 2 - 1)
    found = fit_calibration(expit(logits).tolist(), is_true)
    assert (found.whole, found.close_up, found.bias) == pytest.approx((0, 0.5, -1), abs=0.08)


def test_the_best_f1_counts_the_instances_that_were_missed():
    confidences = np.array([0.2, 0.9, 0.6, 0.8])
    is_true = np.array([False, True, True, False])
    assert best_f1(confidences, is_true, instances=3) == pytest.approx((2 / 3, 0.6))


def test_a_state_is_calibrated_on_what_people_confirmed_and_is_no_fact_without_that(tmp_path):
    networks = load_networks(open_weights(BUNDLED))
    file = write_picture(tmp_path / "drawing.png", synthetic())
    image = Sample(id="s/1", file=file, known=()).image()
    teeth = as_annotations(find_teeth(networks, PreparedImage(image)), image)

    def labelled(key=None, **changes):
        objects = [one.model_copy(update={key: ("filling",)}) if key and one.label in FILLED else one for one in teeth]
        return Sample(id="s/1", file=file, known={"filling"}, objects=objects, **changes)

    confirmed = [labelled("states")] * 10
    doubted = [labelled("possible")] * 10
    overlooked = [labelled(model_labelled={"filling"})] * 10
    thresholds = calibrate(networks, confirmed + doubted + overlooked).thresholds

    assert thresholds["filling"] == 0.5  # half of a perfect F1
    assert thresholds["filling_sure"] < 1

    untried = replace(networks, classes=networks.classes.model_copy(update={"calibration": {}}))
    assert calibrate(untried, overlooked[:1]).thresholds["filling_sure"] == 1


@pytest.mark.parametrize(("teeth", "sure_from"), [(19, 0.6), (20, 0.3)])
def test_only_enough_teeth_make_a_fact_of_a_low_confidence(teeth, sure_from):
    confidences = np.repeat([0.01, 0.3], [100, teeth])
    assert _sure_threshold(confidences, confidences > 0.1) == sure_from


@pytest.mark.slow
def test_an_expert_gets_the_threshold_with_the_best_f1_for_each_class_that_it_found(tmp_path):
    from opgnode_models.training.rfdetr_expert import choose_thresholds

    write_json(Tuning(expert="history", thresholds={"crown": 0.5, "post": 0.5}), tmp_path / TUNING_FILE)
    sample = Sample(id="s/1", file="x", known={"crown", "post"})
    crown = Annotation(label="crown", box=(0.1, 0.1, 0.3, 0.3))
    detections = [seen("crown", (10, 10, 30, 30), 0.25), seen("crown", (60, 60, 80, 80), 0.1)]
    choose_thresholds(tmp_path, [EvaluatedImage(sample, (100, 100), [crown], detections)])
    assert read_json(Tuning, tmp_path / TUNING_FILE).thresholds == {"crown": 0.25, "post": 0.5}
