from dataclasses import dataclass

import numpy as np
import pytest

import ommatid
from ommatid.network import Cell, Chain, Grid, Network, Tiles
from ommatid.network.cell import CORES
from ommatid.trainers import EKF, TRAINERS, Regression, fit

INPUTS = np.random.default_rng(0).uniform(-1, 1, (4, 1, 5, 5))
# Only a neighbour can supply the second term.
TARGETS = 0.5 * INPUTS + 0.4 * np.pad(INPUTS, [(0, 0)] * 3 + [(1, 0)])[..., :-1]
PROBLEM = Regression(Network(Cell(externals=1, nodes=1), Grid(0), 1), INPUTS, TARGETS)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_each_trainer_teaches_each_core_untuned(trainer, core):
    network = Network(Cell(externals=1, nodes=2, core=core), Grid(4), 2)
    steps = {"pso": 120, "sppso": 600}.get(trainer)
    model = ommatid.train_network(network, INPUTS, TARGETS, trainer=trainer, steps=steps, tolerance=0.005)
    assert model.stop == "converged"
    assert np.mean((model.run(INPUTS) - TARGETS) ** 2) < 0.005


@dataclass
class Scripted:
    losses: tuple
    max_weights = 10

    def steps(self, problem, weights, budget, rng):
        for step, loss in enumerate(self.losses):
            if isinstance(loss, BaseException):
                raise loss
            yield np.array([step]), loss


@pytest.mark.parametrize(
    ("last", "stop"),
    [
        (3, "budget"),
        (np.nan, "diverged"),
        (1e9, "diverged"),
        (np.linalg.LinAlgError(), "diverged"),
        (KeyboardInterrupt(), "interrupted"),
    ],
)
def test_a_run_says_why_it_stopped_and_keeps_its_best(last, stop):
    result = fit(PROBLEM, Scripted((4, 1, 2, last)), np.zeros(1), steps=4)
    assert (result.stop, result.weights.item()) == (stop, 1)


def test_too_many_weights_are_refused():
    with pytest.raises(ommatid.InputError, match=r"at most 1,500.*BPTT"):
        fit(PROBLEM, EKF(), np.zeros(2000), steps=1)


def test_each_tile_learns_its_own_job():
    signs = np.where(np.arange(5) < 3, 1, -1)
    network = Network(Cell(externals=1, nodes=2), Tiles(shape=(5, 5), side=3), 2)
    model = ommatid.train_network(network, INPUTS, INPUTS * signs, tolerance=1e-4)
    np.testing.assert_allclose(model.run(INPUTS), INPUTS * signs, atol=0.06)


def test_sequences_with_gaps_are_learned_and_saved(tmp_path):
    inputs = np.random.default_rng(1).uniform(-1, 1, (6, 8, 1, 3))
    targets = np.concatenate([np.full_like(inputs[:, :1], np.nan), inputs[:, :-1]], axis=1)
    model = ommatid.train_network(
        Network(Cell(externals=1, nodes=2), Chain(3, shared=False), 1), inputs, targets, tolerance=1e-3
    )
    assert model.stop == "converged"
    model.save(tmp_path / "model")
    loaded = ommatid.load(tmp_path / "model")
    assert (loaded.network, loaded.describe()) == (model.network, model.describe())
    np.testing.assert_array_equal(loaded.run(inputs), model.run(inputs))
