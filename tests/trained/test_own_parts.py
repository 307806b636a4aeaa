from dataclasses import dataclass

import numpy as np
import pytest

import ommatid
from ommatid.network import Cell, Graph, Grid, Links, Network, Wired
from ommatid.trainers import Regression, measurements

INPUTS = np.random.default_rng(0).random((4, 1, 6, 6))


class Sparse(Cell):
    def mask(self, neighbours):
        mask = super().mask(neighbours)
        mask[1] = False
        mask[0, 1:3] = False
        return mask

    def readout_mask(self):
        return np.roll(super().readout_mask(), -1, axis=1)


@dataclass(frozen=True)
class Torus(Grid):
    def links(self, shape):
        cells = np.arange(np.prod(shape)).reshape(shape)
        sources = np.ravel([np.roll(cells, step, axis) for axis in (0, 1) for step in (1, -1)])
        return Links(np.tile(cells.ravel(), 4), np.arange(4).repeat(cells.size), sources, np.ones(len(sources)))


@dataclass(frozen=True)
class SmallTorus(Torus):
    @property
    def fixed_shape(self):
        return (6, 6)


@dataclass(frozen=True)
class OneWay(Graph):
    def links(self, shape):
        links = super().links(shape)
        return Links(*(column[links.source < links.target] for column in links))


@pytest.mark.parametrize(
    ("network", "inputs"),
    [
        (Network(Sparse(pixels=1), Grid(4), 3), INPUTS),
        (Network(Cell(pixels=1, window=4), SmallTorus(), 3), INPUTS),
        (Network(Sparse(pixels=1), OneWay(6, [(0, 1), (1, 4)], shared=False), 3), INPUTS[..., 0]),
    ],
)
def test_own_parts_save_whole(network, inputs, tmp_path):
    model = ommatid.train_network(network, inputs, np.roll(inputs, 1, axis=-1), steps=4)
    model.save(tmp_path / "model")
    loaded = ommatid.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.run(inputs), model.run(inputs))
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_what_no_file_can_hold_is_refused(tmp_path):
    class Shifted(Cell):
        @property
        def window_offsets(self):
            return [(1, 1), *super().window_offsets[1:]]

    for network, cause in (
        (Network(Cell(pixels=1), Torus()), "takes any size"),
        (Network(Shifted(pixels=1, window=4)), "changes window_offsets"),
    ):
        with pytest.raises(ommatid.InputError, match=cause):
            ommatid.TrainedNetwork(network, network.initial_weights(0)).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_lattice_that_sees_far_is_not_cut_into_tiles(monkeypatch):
    monkeypatch.setattr(measurements, "_TILE_FLOATS", 1)
    network = Network(Cell(pixels=1), Torus(), 2)
    inputs = np.random.default_rng(0).random((1, 1, 20, 20))
    weights = network.initial_weights(0)
    residuals = np.concatenate([block.residuals(weights) for block in Regression(network, inputs, inputs).blocks()])
    np.testing.assert_allclose(np.sort(residuals), np.sort(network.run(weights, inputs) - inputs, None), atol=1e-6)


def test_parts_that_the_kernels_cannot_take_are_refused():
    class Looking(Cell):
        def mask(self, neighbours):
            return np.ones_like(super().mask(neighbours))

    class Short(Cell):
        def mask(self, neighbours):
            return super().mask(neighbours)[:, 1:]

    for cell, cause in ((Looking(pixels=1), "a later one"), (Short(pixels=1), r"give \(5, 15\)")):
        with pytest.raises(ommatid.InputError, match=cause):
            Network(cell).initial_weights(0)
    with pytest.raises(ommatid.InputError, match="a source of the lattice"):
        Wired((2,), Links([0], [0], [2], [1]), 1)
    too_few_inputs = Network(Cell(pixels=1), Torus(0))
    with pytest.raises(ommatid.InputError, match="a slot of the lattice"):
        too_few_inputs.run(too_few_inputs.initial_weights(0), INPUTS)
