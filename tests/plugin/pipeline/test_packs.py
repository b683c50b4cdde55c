"""The detector's packs: the check for a panoramic stands apart from a site's weights, and no class gets lost."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from opgnode.config.experts import ExpertSettings
from opgnode.errors import UnsuitableImage
from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.grounding import ground
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode_dicom.conformance import Limits
from opgnode_models import ExpertName, WeightsError, open_weights
from opgnode_models.networks.runtimes import load_networks
from opgnode_models.packs import panoramic_check
from opgnode_models.packs.lettering import GRAPH_FILE
from opgnode_models.weights import BUNDLED, file_sha256
from opgnode_reporting import causes
from opgnode_reporting.wording import Wording
from tests.support.evidence import NOW
from tests.support.images import dicom, synthetic


def radiograph_of(pixels=None):
    return open_radiograph(dicom(pixels), Limits())


def copy_of_weights(folder, edit_classes=lambda text: text):
    for file in (BUNDLED / "weights.safetensors", *BUNDLED.glob("*.onnx")):
        (folder / file.name).symlink_to(file)
    (folder / "classes.json").write_text(edit_classes((BUNDLED / "classes.json").read_text()))
    return folder


def retrained(folder, change):
    """Weights that see sinuses and canals everywhere or nowhere, as `change` is large or small."""
    tensors = load_file(BUNDLED / "weights.safetensors")
    maps = open_weights().classes.maps
    tensors["maps.bias"][[maps.index("maxillary_sinus"), maps.index("mandibular_canal")]] += change
    save_file(tensors, folder / "weights.safetensors")
    shutil.copy(BUNDLED / "classes.json", folder)
    return folder


def verdict(detector, pixels):
    try:
        evidence = detector.detect(radiograph_of(pixels))
    except UnsuitableImage:
        return "skipped"
    return evidence.withheld, evidence.warnings, evidence.cut_side


def with_counted_passes(folder=None, experts=None):
    """A detector, and a list to which each pass of a network adds that network's name."""
    passes = []

    def counted(name, networks):
        def forward(pixels):
            passes.append(name)
            return getattr(networks, name)(pixels)

        return forward

    def networks_of(weights):
        networks = load_networks(weights)
        return replace(networks, whole=counted("whole", networks), close_up=counted("close_up", networks))

    return load_detector(folder, experts, networks_of=networks_of), passes


@pytest.mark.slow
@pytest.mark.parametrize("change", [-100, 100])
def test_retrained_weights_do_not_change_the_checks_verdicts(tmp_path, detector, change):
    bitewings_field = cv2.resize(synthetic(), (2000, 1000))[330:750, 400:1000]
    images = [synthetic(), np.flipud(synthetic()), np.invert(synthetic()), bitewings_field]
    own = load_detector(retrained(tmp_path, change))

    verdicts = [verdict(own, pixels) for pixels in images]

    assert verdicts == [verdict(detector, pixels) for pixels in images]
    assert len(set(verdicts)) == len(images)
    assert own.detect(radiograph_of()).detections != detector.detect(radiograph_of()).detections


def test_the_same_tensors_under_other_class_names_do_not_reach_the_check(tmp_path, detector):
    folder = copy_of_weights(tmp_path, lambda text: text.replace("maxillary_sinus", "nasal_cavity"))
    assert load_detector(folder).check.networks.classes == detector.check.networks.classes
    assert not open_weights(folder).has_networks_of(open_weights())


def test_a_sites_thresholds_and_switches_do_not_change_the_checks_verdict():
    experts = {ExpertName.JAW: ExpertSettings(enabled=False), ExpertName.NUMBERING: ExpertSettings(threshold=1)}
    assert verdict(load_detector(None, experts), synthetic()) == (False, (), None)


def test_the_check_refuses_another_network_than_its_card_pins(tmp_path):
    card = json.loads((panoramic_check.FOLDER / "card.json").read_text())
    (tmp_path / "check").mkdir()
    (tmp_path / "check" / "card.json").write_text(json.dumps(card | {"weights": str(retrained(tmp_path, 1))}))
    with pytest.raises(WeightsError, match="not the network that the check for a panoramic was tuned on"):
        panoramic_check.open_check(tmp_path / "check")


def test_weights_with_the_checks_tensors_share_its_pass_and_keep_their_own_thresholds(tmp_path):
    folder = copy_of_weights(tmp_path, lambda text: text.replace('"crown": 0.45', '"crown": 0.5'))
    detector, passes = with_counted_passes(folder)
    radiograph = radiograph_of()

    (prepared,) = detector.prepare([radiograph])
    assert passes == ["whole", "close_up"]

    evidence = detector.detect(radiograph, prepared=prepared)
    assert passes[2:] == ["whole"] * 2  # the drawing is not beyond doubt, so two corrections are tried
    assert {one.threshold for one in evidence.detections if one.label == "crown"} == {0.5}


@pytest.mark.slow
def test_a_withheld_image_costs_one_pass_for_each_correction_and_no_close_ups():
    detector, passes = with_counted_passes()
    evidence = detector.detect(radiograph_of(np.flipud(synthetic())))
    assert (evidence.withheld, evidence.detections, passes) == (True, (), ["whole"] * 4)
    assert [model.role for model in evidence.models] == ["check", "lettering"]


def test_an_image_that_was_prepared_from_another_radiograph_is_refused(detector):
    (prepared,) = detector.prepare([radiograph_of()])
    with pytest.raises(ValueError, match="another radiograph"):
        detector.detect(radiograph_of(synthetic()[:, ::-1]), prepared=prepared)


def test_a_report_names_each_pack_with_its_digest(detector):
    check, lettering, weights = ground(detector.detect(radiograph_of()), NOW).models
    assert (check.role, check.sha256) == ("check", file_sha256(panoramic_check.FOLDER / "card.json"))
    assert (lettering.role, lettering.sha256) == ("lettering", file_sha256(GRAPH_FILE))
    assert (weights.name, weights.sha256) == (open_weights().card.name, file_sha256(BUNDLED / "weights.safetensors"))
    assert {"36", "caries"} <= set(weights.classes)


def test_a_cards_sentences_are_given_in_the_readers_language_also_where_they_were_inherited(tmp_path):
    card = {"name": "north-1", "terms": open_weights().card.terms, "limits": ["It is new."]}
    (copy_of_weights(tmp_path) / "card.json").write_text(json.dumps(card))
    evidence = load_detector(tmp_path).detect(radiograph_of())
    sentences = [evidence.models[-1].terms_reason, *evidence.limits]
    assert list(map(Wording("de").reason, sentences)) == ["Nur für Forschung und Erprobung.", "It is new."]


def test_a_class_of_the_weights_that_the_vocabulary_lacks_is_detected_and_warned_of(tmp_path):
    folder = copy_of_weights(tmp_path, lambda text: text.replace('"crown', '"veneer'))
    evidence = load_detector(folder).detect(radiograph_of())
    assert "veneer" in {detection.label for detection in evidence.detections if not detection.weak}
    assert ground(evidence, NOW).warning_reasons == (causes.UNKNOWN_CLASSES(classes=("veneer",)),)
