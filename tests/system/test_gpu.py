"""Reading on a GPU. These tests are skipped on a machine without one."""

import pytest

from opgnode.pipeline.detection.loading import load_detector
from opgnode.pipeline.image.radiograph import open_radiograph
from opgnode.storage.ledger.schema import State
from opgnode_dicom.conformance import Limits
from opgnode_models.errors import DeviceError
from opgnode_models.networks.devices import checked_device
from opgnode_models.packs import detr
from tests.support.images import dicom, synthetic
from tests.support.nodes import Served
from tests.support.peers import store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def torch():
    if checked_device("auto") == "cpu":
        pytest.skip("there is no GPU")
    import torch

    return torch


def strong_detections(evidence):
    strong = [detection for detection in evidence.detections if not detection.weak]
    return sorted(strong, key=lambda detection: (detection.label, detection.box_px))


def devices(node):
    return [event["device"] for event in node.events() if event["event"] == "networks loaded"]


def test_a_gpu_gives_each_image_of_a_batch_the_cpus_findings():
    detector = load_detector(device="cpu", precision="fp32")
    radiographs = [open_radiograph(dicom(pixels), Limits()) for pixels in (synthetic(), synthetic()[:, ::-1])]
    on_gpu = load_detector(device="cuda")
    for radiograph, prepared in zip(radiographs, on_gpu.prepare(radiographs), strict=True):
        expected = strong_detections(detector.detect(radiograph))
        found = strong_detections(on_gpu.detect(radiograph, prepared=prepared))
        assert [detection.label for detection in found] == [detection.label for detection in expected]
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.box_px == pytest.approx(theirs.box_px, abs=5)
            assert ours.confidence == pytest.approx(theirs.confidence, abs=0.02)


def test_an_rfdetr_expert_sees_in_a_batch_of_tiles_what_it_sees_on_a_cpu(tmp_path, torch):
    torch.manual_seed(0)
    shape = {"resolution": 96, "dec_layers": 1, "num_queries": 36, "num_select": 4, "group_detr": 1}
    small = detr.library().RFDETRSegNano(pretrain_weights=None, device="cpu", num_classes=1, **shape)
    checkpoint = {"model": small.model.model.state_dict(), "model_name": "RFDETRSegNano", "model_config": shape}
    torch.save(checkpoint | {"args": {"class_names": ["caries"]}}, tmp_path / "a.pth")
    tiles = [synthetic()[:400, left : left + 400] for left in (0, 400, 800)]
    expected = detr.load_predictor(tmp_path / "a.pth", "cpu")(tiles, 1e-6)
    found = detr.load_predictor(tmp_path / "a.pth", "cuda")(tiles, 1e-6)
    for on_gpu, on_cpu in zip(found, expected, strict=True):
        assert on_gpu[0].confidence == pytest.approx(on_cpu[0].confidence, rel=0.05)
        assert on_gpu[0].outline


def test_a_full_card_is_named_as_the_cause(torch):
    detector = load_detector(device="cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.raises(DeviceError, match=r"^cuda failed: CUDA out of memory$"):
            detector.prepare([open_radiograph(dicom(), Limits())] * 8)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize(("visible", "device"), [("0", "cuda"), ("", "cpu")])
def test_a_node_takes_the_gpu_if_it_can_use_it(tmp_path, pacs, visible, device):
    with Served(tmp_path, "--pacs", pacs.address, env={"CUDA_VISIBLE_DEVICES": visible}) as node:
        assert [store(node.port, dicom()) for _ in range(3)] == [0] * 3
        node.wait_until([State.DELIVERED] * 3)
    assert devices(node) == [device]
