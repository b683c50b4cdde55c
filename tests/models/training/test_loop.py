from dataclasses import replace

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def test_the_loop_finds_the_weights_of_a_linear_function(stage):
    import torch

    from opgnode_models.training.loop import fit

    network = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(network.weight)

    def batch_loss(rng):
        inputs = torch.tensor(rng.standard_normal((16, 2), np.float32))
        return (network(inputs)[:, 0] - (inputs[:, 0] - 2 * inputs[:, 1])).square().mean()

    fit(network, stage(steps=150, learning_rate=0.1), batch_loss)
    assert network.weight[0].tolist() == pytest.approx([1, -2], abs=0.1)


def test_a_gradient_that_is_not_finite_leaves_the_weights_alone(stage):
    import torch

    from opgnode_models.training.loop import fit

    network = torch.nn.Linear(2, 1)
    before = network.weight.tolist()
    fit(network, stage(steps=2, learning_rate=0.1), lambda _: network.weight.sum() * torch.nan)
    assert network.weight.tolist() == before


def test_a_resumed_run_ends_where_an_unbroken_one_does(stage, tmp_path, monkeypatch):
    import torch

    from opgnode_models.training import loop

    def train(stage):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.Dropout(), torch.nn.BatchNorm2d(3))
        network.to(memory_format=torch.channels_last)

        def batch_loss(rng):
            inputs = torch.tensor(rng.random((2, 2, 5, 5), np.float32))
            return network(inputs).exp().mean()

        loop.fit(network, stage, batch_loss, backbone=("2.",))
        return network.state_dict()

    def interrupt(name, done, total, loss):
        if done == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", 0)
    nine_steps = stage(steps=9, learning_rate=0.5)
    with pytest.raises(KeyboardInterrupt):
        train(replace(nine_steps, progress=interrupt))
    steps = []
    resumed = train(replace(nine_steps, progress=lambda name, done, *_: steps.append(done)))
    assert steps == [5, 6, 7, 8, 9]
    unbroken = train(replace(nine_steps, checkpoint=tmp_path / "unbroken.pt"))
    torch.testing.assert_close(resumed, unbroken, rtol=0, atol=0)
