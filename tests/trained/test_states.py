from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

import ommatid
from ommatid.network import Cell, Chain, Graph, Grid, Network, Pyramid, Tiles

CELL = Cell(externals=2, nodes=3)
LATTICES = [(Grid(4), (6, 8)), (Tiles(4, shape=(6, 8), side=3), (6, 8)), (Graph(5, [(0, 3)]), (5,)), (Chain(5), (5,))]


def model_and_inputs(lattice, *shape):
    network = Network(CELL, lattice, 4)
    return ommatid.TrainedNetwork(network, network.initial_weights(0)), np.random.default_rng(1).normal(size=shape)


@pytest.mark.parametrize(("lattice", "cells"), LATTICES)
def test_each_state_is_the_last_of_a_shorter_network(lattice, cells):
    model, inputs = model_and_inputs(lattice, 2, 2, *cells)
    states = model.states(inputs)
    assert states.shape == (2, 4, 3, *cells)
    for count in range(1, 5):
        _, last = replace(model.network, iterations=count).resume(model.weights, inputs)
        np.testing.assert_array_equal(states[:, count - 1], last)


def test_states_through_time():
    model, inputs = model_and_inputs(Chain(5), 2, 3, 2, 5)
    np.testing.assert_array_equal(model.states(inputs)[:, 1, -1], model.network.resume(model.weights, inputs[:, :2])[1])


def test_a_pyramids_coarse_states_are_repeated():
    model, inputs = model_and_inputs(Pyramid(8, (1, 2, 1)), 1, 2, 6, 8)
    _, coarse, last = model.states(inputs)[0]
    np.testing.assert_array_equal(coarse, np.kron(coarse[:, ::2, ::2], np.ones((2, 2))))
    assert len(np.unique(coarse[0])) == 12
    np.testing.assert_allclose(last[-1], model.run(inputs)[0, 0], atol=1e-6)


@pytest.mark.parametrize(("lattice", "cells"), LATTICES[::2])
def test_a_strip_and_an_animation(lattice, cells, tmp_path):
    model, inputs = model_and_inputs(lattice, 2, 2, *cells)
    model.draw_states(inputs, tmp_path / "strip.svg", item=1)
    assert all(f"iteration {number}" in (tmp_path / "strip.svg").read_text() for number in (1, 4))
    model.draw_states(inputs, tmp_path / "film.gif")
    with PIL.Image.open(tmp_path / "film.gif") as film:
        first = np.asarray(film.convert("RGB"))
        film.seek(3)
        # The states change, and not only the title above them.
        assert (first != np.asarray(film.convert("RGB")))[len(first) // 3 :].any()
    with pytest.raises(ommatid.InputError, match=r"\.gif"):
        model.draw_states(inputs, tmp_path / "film.avi")
