from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.network import Graph
from ommatid.sequences import forecaster, signals
from ommatid.sequences.forecast_trials import Trial, best_of, held_out_ratios
from ommatid.sequences.observations import as_edges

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
        series[row] += [0.9, 0.9, -0.9, -0.9] * series[row - 1, [1, 0, 3, 2]]
    assert not ommatid.train_forecaster(series, [(0, 1), (2, 3)], horizon=1).graph.shared


def test_a_random_walk_is_forecast_no_worse_than_by_persistence():
    walk = np.random.default_rng(0).normal(size=(700, 3)).cumsum(axis=0)
    assert max(ommatid.train_forecaster(walk[:400], []).score(walk[400:])["ratio"]) < 1.05


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["ekf", "sppso"])
def test_other_trainers(trainer):
    assert ommatid.train_forecaster(TRAIN[:, :3], [(0, 1), (1, 2)], horizon=1, trainer=trainer).held_out[0] < 0.75


@pytest.mark.parametrize(
    ("series", "edges", "cause"),
    [
        (TRAIN[:10], [], "at least 30"),
        (TRAIN[:, 0], [], "shape"),
        (TRAIN, [(0, 6)], "from 0 to 5"),
        (TRAIN, [[0, 1, 2], [1, 2, 3]], r"shape \(2, 3\)"),
        (TRAIN, [(0, 1.5)], "not whole"),
        (np.ones((50, 2)), [], "never changes"),
        (TRAIN * [1, np.nan, 1, 1, 1, 1], [], "node 1 has only gaps"),
    ],
)
def test_bad_input(series, edges, cause):
    with pytest.raises(ommatid.InputError, match=cause):
        ommatid.train_forecaster(series, edges)


RING = ((0, 1), (0, 3), (1, 2), (2, 3))
ADJACENCY = np.roll(np.eye(4), 1, axis=1) / 2


@pytest.mark.parametrize(
    "edges",
    [
        ADJACENCY,
        csr_array(ADJACENCY),
        [tuple(pair) for pair in ("ab", "bc", "cd", "da")],
        pd.DataFrame({"weight": 2, "target": list("bcda"), "source": list("abcd")}),
        pd.DataFrame({"weight": 2, "target": [1, 2, 3, 0], "source": range(4)}),
        pd.DataFrame(ADJACENCY, list("abcd"), list("abcd")).iloc[[1, 0, 2, 3], [0, 2, 1, 3]],
    ],
)
def test_forms_of_a_ring(edges):
    assert Graph(4, as_edges(edges, "abcd")).edges == RING


def test_masked_values_are_gaps():
    gappy = TEST.copy()
    gappy[-1, 3] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(gappy, nan=1.05), 1.05)
    np.testing.assert_array_equal(model().apply(masked), model().apply(gappy))


def test_a_wild_reading_is_a_gap_and_a_node_that_stays_wild_spoils_no_other():
    gappy = TEST.copy()
    gappy[-1, 3] = np.nan
    np.testing.assert_array_equal(model().apply(np.nan_to_num(gappy, nan=-9999)), model().apply(gappy))
    gappy[-5:, 3] = np.nan
    moved = model().apply(np.nan_to_num(gappy, nan=9999))
    np.testing.assert_array_equal(np.delete(moved, 3, axis=1), np.delete(model().apply(gappy), 3, axis=1))
    np.testing.assert_allclose(moved[:, 3], 9999, atol=1)


def test_a_wild_reading_does_not_spoil_training():
    spoiled = TRAIN.copy()
    spoiled[500, 3] = -9999
    assert max(ommatid.train_forecaster(spoiled, EDGES).score(TEST)["ratio"]) < 0.75


def test_a_smaller_unit_is_refused_also_around_zero():
    with pytest.raises(ommatid.InputError, match="same unit"):
        model().apply(TEST / 1000)
    centred = replace(model(), scaling=replace(model().scaling, mean=model().scaling.mean - 1))
    assert centred.apply(TEST - 1).shape == (5, 6)
    with pytest.raises(ommatid.InputError, match="same unit"):
        centred.apply((TEST - 1) / 1000)


def test_only_a_series_that_has_been_negative_gets_negative_forecasts():
    waves = 200 + 600 * np.sin(np.arange(315)[:, None] / 4) + np.random.default_rng(0).normal(0, 30, (315, 2))
    waves[:, 0] = waves[:, 0].clip(0)
    demand = ommatid.train_forecaster(waves)
    lowest = demand.forecasts(waves).min(axis=(0, 1))
    assert lowest[0] == 0
    assert lowest[1] < -300
    assert demand.bounds(waves[:-5])[..., 0].min() >= 0


def test_the_held_out_ratio_is_not_fitted_to_its_rows():
    """The cells are right on one half of the rows and wrong on the other, so no choice carries over."""
    true = np.random.default_rng(0).normal(size=(2000, 1, 1))
    cells = true * np.repeat([1, -0.5], 1000)[:, None, None]
    trial = Trial(None, SimpleNamespace(correct=False), np.arange(2000), np.stack([0 * true, cells, true]))
    assert best_of([trial])[1][0, 1] > 0
    assert held_out_ratios([trial], np.zeros(0), cells=True)[0] > 1.2


def test_a_sensor_in_another_unit_is_refused_but_one_that_fell_silent_is_not():
    rng, hours = np.random.default_rng(1), np.arange(400)[:, None]
    series = 60 + 15 * np.sin((hours + np.arange(3)) * np.pi / 12) + rng.normal(0, 1, (400, 3))
    model = ommatid.train_forecaster(series[:280], horizon=2)
    for factor in (0.01, 0.1, 10):
        with pytest.raises(ommatid.InputError, match="node 1 is far from its training values"):
            model.apply(series[-40:] * [1, factor, 1])
    silent = series[280:] * [1, 0, 1] + rng.exponential(0.05, (120, 3))
    assert np.isfinite(model.apply(silent)).all()


def test_an_echo_of_long_ago_is_learned_and_saved(tmp_path):
    """Each change repeats that of 37 steps before, which is neither a cycle nor among the last few changes."""
    shocks = np.random.default_rng(0).normal(size=(2037, 2))
    series = np.cumsum(shocks[37:] + 0.8 * shocks[:-37], axis=0)
    model = ommatid.train_forecaster(series[:1600], horizon=2)
    model.save(tmp_path / "m")
    loaded = ommatid.load(tmp_path / "m")
    assert loaded.score(series, rows=slice(1600, None))["ratio"][0] < 0.92
    np.testing.assert_allclose(loaded.forecasts(series)[1700], model.apply(series[:1701]), rtol=1e-4)
