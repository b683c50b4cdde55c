"""A few steps on a tiny set must lower each network's loss on fixed examples."""

from dataclasses import replace

import numpy as np
import pytest

from opgnode_models import ExpertName
from opgnode_models.datasets.samples import Annotation, Sample
from opgnode_models.detection import PERMANENT
from opgnode_models.training.tiles import whole_patches
from opgnode_models.weights import Classes
from tests.support.labels import SIZE, diamond, write_picture

pytestmark = pytest.mark.slow

CLASSES = Classes(teeth=list(PERMANENT), states=["filling"], maps=["tooth"], thresholds={"filling": 0.5})
FIXED_SEED = 1234


@pytest.fixture(autouse=True)
def _cheap_steps(monkeypatch):
    """No warm-up, no checkpoints, and one thread: on steps this small, threads only wait for one another."""
    import torch

    monkeypatch.setattr("opgnode_models.training.loop._WARM_UP_STEPS", 1)
    monkeypatch.setattr("opgnode_models.training.loop.save_checkpoint", lambda *_: None)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def two_teeth(tmp_path):
    """Two grey blocks on black, as teeth 36 and 46. Only 36 has a filling, which is white."""
    pixels = np.zeros(SIZE[::-1], np.uint8)
    teeth = []
    for number, left_px in (("46", 140), ("36", 380)):
        box_px = (left_px, 100, left_px + 120, 260)
        pixels[100:260, left_px : left_px + 120] = 120
        teeth.append(Annotation.from_pixels(number, box_px, [diamond(*box_px)], SIZE))
    pixels[110:170, 410:470] = 255
    teeth[1] = teeth[1].model_copy(update={"states": ("filling",)})
    file = write_picture(tmp_path / "teeth.png", pixels)
    return Sample(id="set/teeth", file=file, known={*PERMANENT, "filling"}, objects=teeth)


def with_batch_statistics(network, *inputs):
    """Run a network in training mode, so that only its parameters matter.

    In evaluation mode, the running statistics of its batch norms would change the result with no learning at all.
    """
    import torch

    torch.manual_seed(0)
    with torch.no_grad():
        return network.train()(*inputs)


def test_the_whole_image_network_learns_outlines_boxes_numbers_and_states(two_teeth, stage):
    import torch

    from opgnode_models.networks.modules import WholeImageNetwork
    from opgnode_models.training.batches import collate
    from opgnode_models.training.stages import fit_whole_image
    from opgnode_models.training.whole_image_data import WholeImageDataset
    from opgnode_models.training.whole_image_loss import Prediction, supervised_losses

    torch.manual_seed(0)
    network = WholeImageNetwork(classes=len(CLASSES.teeth) + len(CLASSES.states), maps=len(CLASSES.maps))
    dataset = WholeImageDataset([two_teeth], CLASSES, size_px=(128, 64))
    batch = collate(dataset.draw_batch(np.random.default_rng(FIXED_SEED)), "cpu")

    def losses():
        prediction = Prediction.from_outputs(with_batch_statistics(network, batch["image"]), CLASSES)
        return {name: loss.item() for name, loss in supervised_losses(prediction, batch, CLASSES).items()}

    before = losses()
    fit_whole_image(network, dataset, stage(steps=12, learning_rate=2e-3))
    after = losses()
    assert set(after) == {"maps", "boxes", "numbers", "states"}
    for name in after:
        assert after[name] < 0.8 * before[name], name


def test_the_close_up_network_learns_which_tooth_has_the_filling(two_teeth, stage, monkeypatch):
    import torch

    from opgnode_models.networks.modules import CloseUpNetwork
    from opgnode_models.training import close_up_data
    from opgnode_models.training.batches import collate
    from opgnode_models.training.stages import fit_close_up

    monkeypatch.setattr(close_up_data, "_TRUSTED_IMAGES_PER_BATCH", 1)
    monkeypatch.setattr(close_up_data, "_OTHER_IMAGES_PER_BATCH", 2)
    torch.manual_seed(0)
    network = CloseUpNetwork(states=len(CLASSES.states))
    dataset = close_up_data.CloseUpDataset(close_up_data.ToothImages([two_teeth]), CLASSES)
    rng = np.random.default_rng(FIXED_SEED)
    batch = collate([dataset.example(0, place, rng) for place in (0, 1) * 6], "cpu")

    def lead_of_the_filled_tooth():
        logits, _ = with_batch_statistics(network, batch["image"])
        sound = logits[0::2, 0]
        filled = logits[1::2, 0]
        return (filled.mean() - sound.mean()).item()

    assert lead_of_the_filled_tooth() < 0.5
    fit_close_up(network, dataset, stage(steps=12, learning_rate=3e-3))
    assert lead_of_the_filled_tooth() > 1


def test_rfdetr_learns(two_teeth, stage):
    import torch

    from opgnode_models.packs import detr
    from opgnode_models.packs.detr_predictor import normalise
    from opgnode_models.training.rfdetr_data import RfDetrDataset
    from opgnode_models.training.rfdetr_expert import build_criterion, fit_rfdetr, rfdetr_loss

    torch.manual_seed(0)
    shape = {"resolution": 64, "dec_layers": 1, "num_queries": 8, "num_select": 8, "group_detr": 1}
    model = detr.library().RFDETRNano(pretrain_weights=None, device="cpu", num_classes=1, **shape)
    model.model.model.backbone[0].encoder.requires_grad_(False)  # most of the cost of a step
    dataset = RfDetrDataset(whole_patches([two_teeth], ["filling"]), ExpertName.HISTORY, ["filling"], 64, masks=False)
    images, targets = dataset.draw_batch(np.random.default_rng(FIXED_SEED), "cpu")
    criterion = build_criterion(model.model_config)

    def loss():
        outputs = with_batch_statistics(model.model.model, normalise(images), targets)
        return rfdetr_loss(criterion, outputs, targets).item()

    later_losses = []

    def record(name, done, total, average_loss):
        if done % 4 == 0:
            later_losses.append(loss())

    before = loss()
    fit_rfdetr(model, dataset, replace(stage(steps=24, learning_rate=3e-3), progress=record))
    # From random weights the loss jumps whenever the matching changes, so the best of several looks counts.
    assert min(later_losses) < 0.7 * before
