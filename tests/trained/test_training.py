import numpy as np
import pytest
from scipy import ndimage

import ommatid
from ommatid.network import Cell, Grid, Network, Tiles
from ommatid.trainers.loop import all_or_nothing

INPUTS = np.random.default_rng(0).random((12, 2, 10, 7))
TARGETS = ndimage.uniform_filter(INPUTS[:, :1], (1, 1, 3, 3), mode="constant") * INPUTS[:, 1:]
CELL = Cell(pixels=1, window=8, externals=1, nodes=3)
NETWORKS = [Network(CELL, Grid(4), 2), Network(CELL, Tiles(4, shape=(10, 7)), 2)]


def error(model, part):
    return np.mean((model.run(INPUTS[part]) - TARGETS[part]) ** 2)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_history_is_what_running_gives(network, tmp_path):
    epochs = []
    validation = (INPUTS[8:], TARGETS[8:])
    model = ommatid.train_network(
        network, INPUTS[:8], TARGETS[:8], steps=6, validation=validation, callback=epochs.append
    )
    assert [epoch.number for epoch in epochs] == [1, 2, 3, 4, 5, 6]
    for epoch, loss, validation_loss in zip(epochs, model.losses, model.validation_losses, strict=True):
        then = ommatid.TrainedNetwork(network, epoch.weights)
        assert [epoch.loss, loss] == pytest.approx([error(then, slice(8))] * 2, rel=1e-3)
        assert [epoch.validation_loss, validation_loss] == pytest.approx([error(then, slice(8, None))] * 2, rel=1e-3)
    without = ommatid.train_network(network, INPUTS[:8], TARGETS[:8], steps=6)
    np.testing.assert_array_equal(without.weights, model.weights)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(ommatid.load(tmp_path / "model").validation_losses, model.validation_losses)


@pytest.mark.parametrize("network", NETWORKS)
def test_training_goes_on_from_given_weights(network):
    first = ommatid.train_network(network, INPUTS, TARGETS, steps=8)
    second = ommatid.train_network(network, INPUTS, TARGETS, steps=1, weights=first.weights, seed=5)
    assert second.losses[0] == pytest.approx(error(first, slice(None)), rel=1e-3)
    with pytest.raises(ommatid.InputError, match=f"give {network.layout.size} numbers"):
        ommatid.train_network(network, INPUTS, TARGETS, weights=first.weights[1:])


def test_a_callback_or_ctrl_c_ends_training():
    def interrupt(epoch):
        if epoch.number == 3:
            raise KeyboardInterrupt

    for callback in (lambda epoch: epoch.number == 3, interrupt):
        model = ommatid.train_network(NETWORKS[1], INPUTS, TARGETS, callback=callback)
        assert (len(model.losses), model.stop) == (3, "interrupted")
    with all_or_nothing(), pytest.raises(KeyboardInterrupt):
        ommatid.train_network(NETWORKS[0], INPUTS, TARGETS, callback=interrupt)
