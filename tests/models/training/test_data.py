"""The batches that the networks learn from."""

import cv2
import numpy as np
import pytest

from opgnode_models import ExpertName, open_weights
from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.datasets.teeth import with_states_on_teeth
from opgnode_models.detection import PERMANENT
from opgnode_models.errors import DataError
from opgnode_models.training.tiles import whole_patches
from tests.support.labels import SIZE, diamond, write_picture

pytestmark = pytest.mark.slow

SEEDS = range(6)
ON_THE_IMAGES_RIGHT = {("36", True), ("46", False)}


@pytest.fixture(scope="module")
def classes():
    return open_weights().classes


@pytest.fixture
def bright_lesion(tmp_path):
    """A dark image whose one bright shape is a lesion, off the middle of tooth 26."""
    lesion_px = (402, 120, 422, 150)
    pixels = np.zeros(SIZE[::-1], np.uint8)
    cv2.fillPoly(pixels, [np.reshape(diamond(*lesion_px), (-1, 2)).astype(np.int32)], 255)
    tooth = Annotation.from_pixels("26", (400, 90, 440, 160), [], SIZE)
    lesion = Annotation.from_pixels("caries_lesion", lesion_px, [diamond(*lesion_px)], SIZE)
    file = write_picture(tmp_path / "lesion.png", pixels)
    return Sample(id="set/lesion", file=file, known={*PERMANENT, "caries", "caries_lesion"}, objects=[tooth, lesion])


def centre(weights):
    """The centre of mass as (x, y), in fractions."""
    moments = cv2.moments(np.asarray(weights, np.float32))
    centre_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    return centre_px / weights.shape[::-1]


def bright(image):
    return image > (image.min() + image.max()) / 2


def test_mirroring_swaps_the_number_for_the_whole_image_network(left_molar, classes):
    from opgnode_models.training.whole_image_data import WholeImageDataset

    dataset = WholeImageDataset([left_molar], classes)
    sides = set()
    for seed in SEEDS:
        numbers = dataset.example(0, np.random.default_rng(seed))["numbers"]
        x, _ = centre(numbers >= 0)
        sides.add((classes.teeth[numbers.max()], x > 0.5))
    assert sides == ON_THE_IMAGES_RIGHT


def test_mirroring_swaps_the_number_for_rfdetr(left_molar):
    from opgnode_models.training.rfdetr_data import RfDetrDataset

    labels = ["36", "46"]
    dataset = RfDetrDataset(whole_patches([left_molar], labels), ExpertName.NUMBERING, labels, 64, masks=False)
    sides = set()
    for seed in SEEDS:
        _, target = dataset.example(0, np.random.default_rng(seed))
        sides.add((labels[target["labels"].item()], target["boxes"][0, 0].item() > 0.5))
    assert sides == ON_THE_IMAGES_RIGHT


def test_an_outline_follows_its_pixels_in_whole_images_and_in_close_ups(bright_lesion, classes):
    from opgnode_models.training.close_up_data import CloseUpDataset, ToothImages
    from opgnode_models.training.whole_image_data import WholeImageDataset

    whole_images = WholeImageDataset([bright_lesion], classes)
    close_ups = CloseUpDataset(ToothImages([bright_lesion]), classes)
    for seed in SEEDS:
        example = whole_images.example(0, np.random.default_rng(seed))
        lesion_map = example["maps"][classes.maps.index("caries_lesion")]
        assert centre(lesion_map) == pytest.approx(centre(bright(example["image"][0])), abs=0.005)
        example = close_ups.example(0, 0, np.random.default_rng(seed))
        assert centre(example["maps"][0]) == pytest.approx(centre(bright(example["image"][0])), abs=0.02)


def test_a_class_that_a_source_does_not_label_gets_no_loss_there(left_molar, classes):
    from opgnode_models.training.whole_image_data import WholeImageDataset

    example = WholeImageDataset([left_molar], classes).example(0, np.random.default_rng(0))
    assert example["map_mask"][0].all()
    assert not example["map_mask"][1:].any()
    assert not example["absence_weights"].any()


def test_a_batch_depends_on_its_generator_and_not_on_earlier_batches(bright_lesion, classes):
    from opgnode_models.training.close_up_data import CloseUpDataset, ToothImages
    from opgnode_models.training.whole_image_data import WholeImageDataset

    close_ups = CloseUpDataset(ToothImages([bright_lesion]), classes)
    for dataset in (WholeImageDataset([bright_lesion], classes), close_ups):
        first = dataset.draw_batch(np.random.default_rng(1))
        other = dataset.draw_batch(np.random.default_rng(2))
        np.testing.assert_equal(dataset.draw_batch(np.random.default_rng(1)), first)
        assert not np.array_equal(other[0]["image"], first[0]["image"])


def test_the_cache_keeps_what_fits_and_names_a_file_that_has_gone(tmp_path, monkeypatch):
    from opgnode_models.datasets.samples import load_grey
    from opgnode_models.training import batches

    pixels = np.eye(10, dtype=np.uint8) * 255
    files = [write_picture(tmp_path / f"{name}.png", pixels) for name in ("gone", "kept")]
    monkeypatch.setattr(batches, "CACHE_BYTES", pixels.nbytes)
    image_at = batches.cached_images(files, load_grey)
    np.testing.assert_equal([image_at(0), image_at(1)], [pixels, pixels])
    for file in files:
        file.unlink()
    np.testing.assert_equal(image_at(1), pixels)
    with pytest.raises(DataError, match=r"gone\.png"):
        image_at(0)


def test_what_is_only_possible_is_neither_taught_nor_ruled_out(bright_lesion, classes):
    from opgnode_models.training.close_up_data import CloseUpDataset, ToothImages
    from opgnode_models.training.whole_image_data import WholeImageDataset

    tooth, lesion = bright_lesion.objects
    doubted = [tooth, lesion.model_copy(update={"possible": ("caries_lesion",)})]
    sample = bright_lesion.model_copy(update={"objects": doubted, "known": {*PERMANENT, "caries_lesion"}})
    sample = with_states_on_teeth(sample, find_teeth=None)
    rng = np.random.default_rng(0)
    whole = WholeImageDataset([sample], classes).example(0, rng)
    close_up = CloseUpDataset(ToothImages([sample]), classes).example(0, 0, rng)

    for example, channel in ((whole, classes.maps.index("caries_lesion")), (close_up, 0)):
        assert not example["states"].any()
        assert not example["absence_weights"].any()
        assert not example["maps"][channel].any()
        assert 0.5 < example["map_mask"][channel].mean() < 1


@pytest.mark.parametrize(("trust", "logit", "is_corrected"), [(1, 2, True), (0.2, 2, False), (0.2, -2, True)])
def test_a_labelling_models_silence_does_not_unteach_what_the_close_up_sees(trust, logit, is_corrected):
    import torch

    from opgnode_models.training.close_up_loss import close_up_loss

    logits = torch.tensor([[float(logit)]], requires_grad=True)
    maps = torch.zeros(1, 2, 4, 4)
    batch = {"states": torch.zeros(1, 1), "absence_weights": torch.tensor([[trust]]), "maps": maps, "map_mask": maps}
    close_up_loss((logits, maps), batch, ["caries"]).backward()
    assert bool(logits.grad > 0) == is_corrected
