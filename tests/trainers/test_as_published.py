"""The trainers in the forms that the dissertation gives."""

import numpy as np
import pytest

from ommatid import InputError
from ommatid.network import Cell, Grid, Network, Pyramid, Tiles
from ommatid.network.untied import gradient_by_cell, outputs_for_each
from ommatid.trainers import EKF, SPPSO, GradientDescent, Regression, fit

RNG = np.random.default_rng(0)
NETWORK = Network(Cell(pixels=1, window=4, externals=1, nodes=3, hard_limit=True), Grid(4), 3)
WEIGHTS = NETWORK.initial_weights(0)
INPUTS = RNG.normal(size=(2, 2, 3, 4))
TARGETS = RNG.normal(size=(2, 1, 3, 4))


def outputs(network, weights):
    return network.tape(INPUTS.shape).forward(weights, INPUTS)


def test_a_cells_row_is_the_derivative_of_the_sum_by_its_own_weights():
    _, rows = gradient_by_cell(NETWORK, WEIGHTS, INPUTS)
    untied = Network(NETWORK.cell, Tiles(4, shape=(3, 4), side=1, joined=True), 3)
    shared = {name: np.tile(matrix, (12, 1, 1)) for name, matrix in NETWORK.layout.split(WEIGHTS).items()}
    _, jacobian = untied.jacobian(untied.layout.join(shared), INPUTS)
    for image, of_sum in enumerate(jacobian.sum(axis=(1, 2, 3))):
        matrices = untied.layout.split(of_sum)
        expected = [NETWORK.layout.join({name: own[cell] for name, own in matrices.items()}) for cell in range(12)]
        np.testing.assert_allclose(rows[image].reshape(12, -1), expected, atol=1e-4)


def test_the_summed_jacobian_has_one_row_for_each_image():
    found, jacobian = NETWORK.jacobian(WEIGHTS, INPUTS)
    rows, errors = jacobian.sum(axis=(1, 2, 3)), (TARGETS - found).sum(axis=(1, 2, 3))
    covariance = np.eye(len(WEIGHTS)) / 100
    gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + 0.5 * np.eye(2))
    trainer = EKF(jacobian="summed", relative_noise=0, least_noise=0.5)
    weights, _ = trainer.update(Regression(NETWORK, INPUTS, TARGETS), None, WEIGHTS, covariance)
    np.testing.assert_allclose(weights, WEIGHTS + gain @ errors, atol=1e-4)


def test_the_filter_uses_the_rows_by_cell():
    found, rows = gradient_by_cell(NETWORK, WEIGHTS, INPUTS)
    rows = rows.reshape(24, -1)
    gain = rows.T @ np.linalg.inv(rows @ rows.T + 0.5 * np.eye(24))
    trainer = EKF(jacobian="by-cell", relative_noise=0, least_noise=0.5)
    weights, _ = trainer.update(Regression(NETWORK, INPUTS, TARGETS), None, WEIGHTS, np.eye(len(WEIGHTS)))
    np.testing.assert_allclose(weights, WEIGHTS + gain @ (TARGETS - found).ravel(), atol=1e-3)
    pyramid = Network(NETWORK.cell, Pyramid(4, (1, 2, 1)))
    with pytest.raises(InputError, match="one spacing"):
        gradient_by_cell(pyramid, WEIGHTS, np.zeros((1, 2, 4, 4)))


def test_many_sets_of_weights_in_one_pass():
    several = WEIGHTS + RNG.normal(0, 0.1, (5, len(WEIGHTS)))
    expected = [outputs(NETWORK, weights) for weights in several]
    np.testing.assert_allclose(outputs_for_each(NETWORK, several, INPUTS), expected, atol=1e-6)


def test_plain_gradient_descent():
    problem = Regression(NETWORK, INPUTS, TARGETS)
    expected = WEIGHTS
    for _ in range(3):
        expected = expected - 0.01 * problem.loss_and_gradient(expected)[1]
    np.testing.assert_allclose(fit(problem, GradientDescent(rate=0.01), WEIGHTS, steps=4).weights, expected)


class Bowl:
    """Its lowest point is 10 from the start in each weight. It remembers where it was asked."""

    batched = False

    def __init__(self):
        self.asked = []

    def next_batch(self):
        pass

    def loss(self, weights):
        self.asked.append(weights.copy())
        return float(np.sum((weights - 10) ** 2))


def test_regeneration_as_written_goes_back_to_the_first_scatter_and_keeps_the_best():
    bowl = Bowl()
    losses = fit(bowl, SPPSO(narrowing=False, scatter=1), np.zeros(20), steps=181).losses
    regenerated = np.array(bowl.asked[-5:])
    assert abs(regenerated.mean()) < 0.4
    assert 0.7 < regenerated.std() < 1.3
    assert (np.diff(losses) <= 0).all()
    assert losses[-1] < 0.7 * losses[0]
