"""The weight-space updates against the dissertation's equations, written out as they stand."""

import tracemalloc

import numpy as np
import pytest

from ommatid.network import Cell, Grid, Layout, Network
from ommatid.trainers import EKF, UKF, GroupEKF, InputEKF, Regression, fit, measurements

RNG = np.random.default_rng(0)
SIZE, NOISE = 6, 0.3
FIXED_NOISE = {"relative_noise": 0, "least_noise": NOISE}
WEIGHTS = RNG.normal(size=SIZE)
ROOT = RNG.normal(size=(SIZE, SIZE))
COVARIANCE = 0.05 * ROOT @ ROOT.T + 0.01 * np.eye(SIZE)


class Stream:
    """Outputs ``X w``, or ``tanh(X w)``."""

    def __init__(self, linear):
        self.x = RNG.normal(size=(9, SIZE))
        self.target = RNG.normal(size=9)
        self.linear = linear

    def residuals(self, weights):
        return (self.x @ weights if self.linear else np.tanh(self.x @ weights)) - self.target

    def linearise(self, weights):
        return self.residuals(weights), self.x * (1 if self.linear else np.cosh(self.x @ weights)[:, None] ** -2)


class Toy:
    layout, batched, streams = Layout(cell=np.ones((2, 3), bool)), False, 4

    def __init__(self, linear=False):
        self.all = [Stream(linear) for _ in range(self.streams)]

    def next_batch(self):
        pass

    def loss(self, weights):
        return np.mean(self.residuals(weights) ** 2)

    def residuals(self, weights):
        return np.concatenate([stream.residuals(weights) for stream in self.all])

    def jacobian(self, weights):
        return np.vstack([stream.linearise(weights)[1] for stream in self.all])

    def blocks(self, stream=None):
        return self.all if stream is None else [self.all[stream]]


def assert_update(trainer, toy, weights, covariance):
    found = trainer.update(toy, None, WEIGHTS, COVARIANCE)
    np.testing.assert_allclose(found[0], weights, atol=1e-8)
    np.testing.assert_allclose(found[1], covariance, atol=1e-8)


def gain(c, k):
    """Equations (8.5) and (8.6)."""
    return k @ c.T @ np.linalg.inv(c @ k @ c.T + NOISE * np.eye(len(c)))


def test_ekf_is_equations_8_5_to_8_8():
    toy = Toy()
    c, innovation = toy.jacobian(WEIGHTS), -toy.residuals(WEIGHTS)
    g = gain(c, COVARIANCE)
    assert_update(EKF(**FIXED_NOISE), toy, WEIGHTS + g @ innovation, COVARIANCE - g @ c @ COVARIANCE)


def test_process_noise_is_added_between_steps():
    toy, weights, k = Toy(), WEIGHTS, 0.1 * np.eye(SIZE)
    steps = EKF(initial_variance=0.1, process_noise=0.02, **FIXED_NOISE).steps(toy, weights, 3, RNG)
    for _ in range(3):
        np.testing.assert_allclose(next(steps)[0], weights, atol=1e-10)
        c = toy.jacobian(weights)
        weights = weights - gain(c, k) @ toy.residuals(weights)
        k = k - gain(c, k) @ c @ k + 0.02 * np.eye(SIZE)


def test_group_ekf_is_equations_8_14_to_8_17():
    toy, groups = Toy(), [slice(0, 3), slice(3, 6)]
    c = toy.jacobian(WEIGHTS)
    k = np.zeros((SIZE, SIZE))
    weights = WEIGHTS.copy()
    after = np.zeros((SIZE, SIZE))
    for i in groups:
        k[i, i] = COVARIANCE[i, i]
    gamma = NOISE * np.eye(len(c)) + sum(c[:, i] @ k[i, i] @ c[:, i].T for i in groups)
    for i in groups:
        g = k[i, i] @ c[:, i].T @ np.linalg.inv(gamma)
        weights[i] -= g @ toy.residuals(WEIGHTS)
        after[i, i] = k[i, i] - g @ c[:, i] @ k[i, i]
    for found, expected in zip(GroupEKF(**FIXED_NOISE).update(toy, None, WEIGHTS, k), (weights, after), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_input_ekf_is_equations_8_18_to_8_21_and_needs_its_safeguard():
    toy, weights, covariance = Toy(linear=True), WEIGHTS.copy(), COVARIANCE.copy()
    for stream in toy.all:
        residuals, c = stream.linearise(WEIGHTS)
        weights -= gain(c, COVARIANCE) @ residuals
        covariance -= gain(c, COVARIANCE) @ c @ COVARIANCE
    assert_update(InputEKF(safeguard=False, **FIXED_NOISE), toy, weights, covariance)
    assert np.linalg.eigvalsh(covariance)[0] < 0
    assert toy.loss(weights) > toy.loss(WEIGHTS)
    weights, covariance = InputEKF(**FIXED_NOISE).update(toy, None, WEIGHTS, COVARIANCE)
    assert np.linalg.eigvalsh(covariance)[0] > 0
    assert toy.loss(weights) < toy.loss(WEIGHTS)


@pytest.mark.parametrize(("alpha", "kappa"), [(0.02, 0), (0.7, 1), (1, 0)])
def test_ukf_is_equations_8_37_to_8_46(alpha, kappa):
    toy, beta = Toy(), 2
    spread = alpha**2 * (SIZE + kappa)
    root = np.linalg.cholesky(spread * COVARIANCE)
    z = WEIGHTS + np.vstack([np.zeros(SIZE), root.T, -root.T])
    for_mean = np.array([1 - SIZE / spread] + [0.5 / spread] * 2 * SIZE)
    for_covariance = for_mean + np.eye(len(z))[0] * (1 - alpha**2 + beta)
    y = np.array([toy.residuals(point) for point in z])
    mean = for_mean @ y
    p_y = (y - mean).T * for_covariance @ (y - mean) + NOISE * np.eye(len(mean))
    k = (z - WEIGHTS).T * for_covariance @ (y - mean) @ np.linalg.inv(p_y)
    assert_update(UKF(spread=alpha, kappa=kappa, **FIXED_NOISE), toy, WEIGHTS - k @ mean, COVARIANCE - k @ p_y @ k.T)


def test_on_a_linear_model_all_filters_are_least_squares():
    toy = Toy(linear=True)
    c = toy.jacobian(WEIGHTS)
    covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + c.T @ c / NOISE)
    weights = WEIGHTS - covariance @ c.T @ toy.residuals(WEIGHTS) / NOISE
    for trainer in (EKF, UKF):
        assert_update(trainer(**FIXED_NOISE), toy, weights, covariance)
    sequential = EKF(sequential=True, process_noise=0, initial_variance=1e8, **FIXED_NOISE)
    best = WEIGHTS - np.linalg.lstsq(c, toy.residuals(WEIGHTS))[0]
    np.testing.assert_allclose(fit(toy, sequential, WEIGHTS, steps=2).weights, best, atol=1e-6)


def image_problem(side):
    network, rng = Network(Cell(pixels=1, window=4), Grid(4), 2), np.random.default_rng(1)
    return Regression(network, *rng.normal(size=(2, 1, 1, side, side + 3))), network.initial_weights(0)


def test_tiles_of_a_large_image_give_the_same_update(monkeypatch):
    problem, weights = image_problem(20)
    whole = EKF().update(problem, None, weights, np.eye(len(weights)) / 100)
    monkeypatch.setattr(measurements, "_TILE_FLOATS", 50_000)
    assert len(list(problem.blocks())) > 8
    np.testing.assert_allclose(EKF().update(problem, None, weights, np.eye(len(weights)) / 100)[0], whole[0], atol=1e-9)


def test_memory_does_not_grow_with_the_image():
    peaks = []
    for side in (200, 400):
        problem, weights = image_problem(side)
        tracemalloc.start()
        EKF().update(problem, None, weights, np.eye(len(weights)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
