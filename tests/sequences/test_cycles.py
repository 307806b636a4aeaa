from functools import cache

import numpy as np
import pandas as pd
import pytest

import ommatid
from ommatid.sequences.cycles import DECAYS, Profiles, find_cycles

RNG = np.random.default_rng(0)
DAY = RNG.normal(0, 3, (24, 2))
HOURS = pd.date_range("2023-09-01", periods=24 * 70, freq="h", tz="Europe/Berlin")
# The noise is 1. The clocks go back on the 59th day.
LOADS = pd.DataFrame(20 + DAY[HOURS.hour] + RNG.normal(size=(len(HOURS), 2)), HOURS, ["north", "south"])
SPLIT = 24 * 40


@cache
def model():
    return ommatid.train_forecaster(LOADS[:SPLIT], horizon=30)


def test_profiles_against_their_definition():
    rng = np.random.default_rng(0)
    levels = np.where(rng.random((40, 2)) < 0.2, np.nan, rng.normal(size=(40, 2)))
    aheads = np.array([0, 1, 5, 6])
    got = Profiles(levels, np.arange(40), 5).expected(np.arange(40), aheads)
    for number, row, place, node in np.ndindex(got.shape):
        target = row + aheads[place]
        earlier = [at for at in range(target % 5, min(target, row + 1), 5) if not np.isnan(levels[at, node])]
        weights = DECAYS[number] ** ((target - np.array(earlier)) / 5)
        expected = np.average(levels[earlier, node], weights=weights) if earlier else np.nan
        assert got[number, row, place, node] == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_cycles_come_from_the_values_alone_and_not_from_noise():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(1500, 3))
    ticks = np.arange(1500)
    assert list(find_cycles(noise + rng.normal(size=(17, 3))[ticks % 17], ticks, {}).values()) == [17]
    for levels in (noise, noise.cumsum(axis=0), noise + ticks[:, None] / 10):
        assert find_cycles(levels, ticks, {"day": 24, "week": 168}) == {}


def test_a_week_on_top_of_a_day():
    weekend = 4.0 * (HOURS.day_of_week >= 5)[:, None] * np.sin(HOURS.hour.to_numpy())[:, None]
    levels = (LOADS + weekend).to_numpy()[:SPLIT] - 20
    assert find_cycles(levels, np.arange(SPLIT), {"day": 24, "week": 168}) == {"day": 24, "week": 168}


def test_it_reaches_the_noise_at_every_horizon_and_its_intervals_hold():
    scores = model().score(LOADS[SPLIT : 24 * 57])
    assert model().cycles == {"day": 24}
    assert max(scores["rmse"]) < 1.15
    assert 0.74 < np.mean(scores["coverage"]) < 0.86


def test_the_cycle_follows_the_local_clock():
    assert max(model().score(LOADS[SPLIT:], rows=slice(24 * 19, None))["rmse"]) < 1.2


def test_a_few_later_rows_take_the_cycle_up(tmp_path):
    model().save(tmp_path / "model")
    forecast = ommatid.load(tmp_path / "model").apply(LOADS[SPLIT + 100 : SPLIT + 103])
    assert np.std(forecast - DAY[(103 + np.arange(30)) % 24]) < 0.5


def test_a_forecast_never_sees_later_rows():
    values = LOADS.to_numpy()[SPLIT:]
    np.testing.assert_allclose(model().apply(values[:100]), model().forecasts(values)[99], atol=1e-5)


def test_intervals_widen_with_the_noise():
    noisier = LOADS[SPLIT : SPLIT + 300] + np.random.default_rng(2).normal(0, 10, (300, 2))
    widths = [np.ptp(model().bounds(series), axis=0).mean() for series in (noisier, LOADS[SPLIT : SPLIT + 300])]
    assert widths[0] > 1.8 * widths[1]


def test_a_dataframe_is_matched_by_name_and_its_missing_rows_are_gaps():
    later = LOADS[SPLIT : SPLIT + 100]
    gappy = later.copy()
    gappy.iloc[90] = np.nan
    shuffled = later.drop(later.index[90]).rename(columns=str.upper).assign(extra=1).iloc[:, ::-1].reset_index()
    np.testing.assert_array_equal(model().apply(shuffled), model().apply(gappy))
    assert len(model().forecasts(shuffled)) == 99
    with pytest.raises(ommatid.InputError, match="no column south"):
        model().apply(later.rename(columns={"south": "west"}))
    with pytest.raises(ommatid.InputError, match="time step of 7200"):
        model().apply(later[::2])
