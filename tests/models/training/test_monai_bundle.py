"""MONAI's own loader and workflow must give the outputs that a node computes from the same weights."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from opgnode_models import open_weights
from opgnode_models.datasets.samples import load_grey
from opgnode_models.inference.passes import PreparedImage, infer
from opgnode_models.networks.runtimes import load_networks
from opgnode_models.weights import BUNDLED
from tests.support.labels import picture, write_picture

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:parsing config_file")]


class Recorder:
    """Runs a network, and keeps the input and the outputs of the first image in its batch."""

    def __init__(self, forward):
        self._forward = forward

    def __call__(self, batch):
        results = self._forward(batch)
        self.input = batch[:1].copy()
        self.outputs = [result[:1] for result in results]
        return results


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The bundle of the bundled weights."""
    from opgnode_models.training.monai_bundle import BUNDLE_FOLDER, write_monai_bundle

    folder = shutil.copytree(BUNDLED, tmp_path_factory.mktemp("bundle") / "weights")
    write_monai_bundle(folder)
    assert (folder / BUNDLE_FOLDER / "models" / "model.pt").exists()  # or MONAI would try to download it
    return folder / BUNDLE_FOLDER


@pytest.fixture(scope="module")
def image_file(tmp_path_factory):
    return write_picture(tmp_path_factory.mktemp("images") / "a.png", picture(5))


@pytest.fixture(scope="module")
def ours(image_file):
    """The networks as a node runs them in fp32, after they have read the image."""
    networks = load_networks(open_weights(), precision="fp32")
    recording = replace(networks, whole=Recorder(networks.whole), close_up=Recorder(networks.close_up))
    infer(recording, [PreparedImage(load_grey(image_file) / np.float32(255))])
    return recording


def assert_same(tensors, arrays):
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_allclose(tensor.detach().numpy(), array, atol=2e-3, rtol=1e-3)


def test_monais_loader_gives_the_whole_image_network(root, ours):
    import torch
    from monai import bundle

    network = bundle.load(root.name, bundle_dir=root.parent, workflow_type="inference", device="cpu")
    assert_same(network.eval()(torch.from_numpy(ours.whole.input)), ours.whole.outputs)


def test_monais_workflow_reads_a_folder_of_images(root, image_file, ours, tmp_path):
    import torch
    from monai import bundle

    bundle.run(
        config_file=str(root / "configs" / "inference.json"),
        bundle_root=str(root),
        dataset_dir=str(image_file.parent),
        output_dir=str(tmp_path),
        device="cpu",
    )
    assert_same(torch.load(tmp_path / "a.png.pt"), ours.whole.outputs)


def test_the_bundle_holds_the_close_up_network(root, ours):
    import torch
    from monai import bundle

    workflow = bundle.create_workflow(config_file=str(root / "configs" / "inference.json"), workflow_type="inference")
    network = workflow.parser.get_parsed_content("close_up_def")
    network.load_state_dict(torch.load(root / "models" / "close_up.pt"))
    outputs = network.eval()(torch.from_numpy(ours.close_up.input))
    assert_same(outputs, ours.close_up.outputs)


def test_the_metadata_describes_the_outputs_and_repeats_the_terms(root, ours):
    metadata = json.loads((root / "configs" / "metadata.json").read_text())
    described = metadata["network_data_format"]["outputs"].values()
    shapes = [(1, output["num_channels"], *output["spatial_shape"]) for output in described]
    assert shapes == [output.shape for output in ours.whole.outputs]
    assert open_weights().card.terms in metadata["intended_use"]
    assert open_weights().card.terms in (root / "LICENSE").read_text()
