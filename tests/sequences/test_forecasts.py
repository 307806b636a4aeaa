from functools import cache

import numpy as np
import pytest

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.network import Graph
from ommatid.sequences import forecaster, signals

SERIES, EDGES = swinging_graph(np.random.default_rng(0), 6, 1300)
TRAIN, TEST = SERIES[:1000], SERIES[1000:]


@cache
def model():
    return ommatid.train_forecaster(TRAIN, EDGES)


def test_it_beats_persistence_by_the_stated_measure():
    forecasts, origins = model().forecasts(TEST), np.arange(20, len(TEST) - 5)
    for step, ratio in enumerate(model().score(TEST)["ratio"], 1):
        errors = [guess - TEST[origins + step] for guess in (forecasts[origins, step - 1], TEST[origins])]
        assert ratio == pytest.approx(np.linalg.norm(errors[0]) / np.linalg.norm(errors[1]))
        assert ratio < 0.75


def test_a_forecast_never_sees_later_rows():
    gappy = np.where(np.random.default_rng(0).random(TEST.shape) < 0.2, np.nan, TEST)
    changed = np.vstack([gappy[:100], gappy[100:] + 0.05])
    np.testing.assert_array_equal(model().forecasts(changed)[:100], model().forecasts(gappy)[:100])
    np.testing.assert_array_equal(model().apply(gappy[:100]), model().forecasts(gappy)[99])


def test_pieces_and_saving_change_nothing(monkeypatch, tmp_path):
    whole = model().forecasts(TEST)
    model().save(tmp_path / "model")
    monkeypatch.setattr(forecaster, "_VALUES_AT_ONCE", 100)
    np.testing.assert_array_equal(ommatid.load(tmp_path / "model").forecasts(TEST), whole)


def test_what_a_cell_sees():
    history = np.random.default_rng(0).random((1, signals.LAGS + 2, 3))
    scaling = signals.Scaling(np.zeros(3), np.ones(3), np.array([0.5]))
    seen = signals.cell_inputs(history, Graph(3, [(0, 1), (1, 2)]), scaling)[0, -1, :, 1]
    levels, changes = history[0, -1], np.diff(history[0], axis=0)[::-1] / 0.5
    expected = [
        levels[1],
        *changes[:3, 1],
        levels[::2].mean(),
        changes[0, ::2].mean(),
        levels.mean(),
        changes[0].mean(),
    ]
    np.testing.assert_allclose(seen, expected, atol=1e-6)


def test_gaps_are_not_zeros_and_units_may_differ():
    units = np.array([1, 1000, 1, 1e-3, 1, 1])
    kept = np.random.default_rng(0).random(TRAIN.shape) > 0.1
    gappy = ommatid.train_forecaster(np.where(kept, TRAIN, np.nan) * units, EDGES)
    errors = gappy.forecasts(TEST * units)[20:-1, 0] / units - TEST[21:]
    assert (errors.std(axis=0) < 0.8 * np.diff(TEST, axis=0).std(axis=0)).all()
    with pytest.raises(ommatid.InputError, match="same unit"):
        gappy.apply(TEST)


def test_nodes_that_follow_different_rules_get_their_own_weights():
    series = np.random.default_rng(0).normal(size=(600, 4))
    for row in range(1, 600):
        series[row] += [0.9, -0.9, 0.9, -0.9] * series[row - 1]
    assert not ommatid.train_forecaster(series, [(0, 1), (2, 3)], horizon=1).graph.shared


def test_a_random_walk_is_forecast_no_worse_than_by_persistence():
    walk = np.random.default_rng(0).normal(size=(700, 3)).cumsum(axis=0)
    assert max(ommatid.train_forecaster(walk[:400], []).score(walk[400:])["ratio"]) < 1.05


@pytest.mark.parametrize("trainer", ["ekf", "sppso"])
def test_other_trainers(trainer):
    assert ommatid.train_forecaster(TRAIN[:, :3], [(0, 1), (1, 2)], horizon=1, trainer=trainer).held_out[0] < 0.75


@pytest.mark.parametrize(
    ("series", "edges", "cause"),
    [
        (TRAIN[:10], [], "at least 30"),
        (TRAIN[:, 0], [], "shape"),
        (TRAIN, [(0, 6)], "from 0 to 5"),
        (np.ones((50, 2)), [], "never changes"),
        (TRAIN * [1, np.nan, 1, 1, 1, 1], [], "node 1 has only gaps"),
    ],
)
def test_bad_input(series, edges, cause):
    with pytest.raises(ommatid.InputError, match=cause):
        ommatid.train_forecaster(series, edges)
