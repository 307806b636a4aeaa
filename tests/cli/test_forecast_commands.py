import json
from pathlib import Path

import numpy as np

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.io.tables.writing import write_table


def test_the_whole_job(ommatid_command):
    series, edges = swinging_graph(np.random.default_rng(0), 3, 400)
    names, times = ["a", "=b", "c"], 5 * np.arange(400)[:, None]
    write_table("series.csv", [["time", *names], *np.hstack([times, series])])
    write_table("reversed.csv", [[*names[::-1], "time"], *np.hstack([series[:, ::-1], times])])
    write_table("slower.csv", [["time", *names], *np.hstack([times, series])[::2]])
    write_table("edges.csv", [["source", "target"], *([names[a], names[b]] for a, b in edges)])
    assert ommatid_command("forecast", "train", "series.csv", "edges.csv", "-o", "model", "--horizon", 2).status == 0
    ratios = json.loads(ommatid_command("forecast", "score", "model", "reversed.csv", "--json").out)["ratio"]
    assert len(ratios) == 2
    assert max(ratios) < 0.8
    ommatid_command("forecast", "apply", "model", "reversed.csv", "-o", "next.csv", "--picture", "next.png")
    assert Path("next.csv").read_text().startswith("c,'=b,a,time\n")
    expected = np.column_stack([ommatid.load("model").apply(series)[:, ::-1], [2000, 2005]])
    np.testing.assert_allclose(np.loadtxt("next.csv", delimiter=",", skiprows=1), expected, atol=1e-6)
    assert Path("next.png").exists()
    ommatid_command("forecast", "apply", "model", "reversed.csv", "-o", "next.csv", "--intervals")
    assert Path("next.csv").read_text().startswith("c,'=b,a,time,c low,c high,'=b low,'=b high,a low,a high\n")
    bounds = ommatid.load("model").bounds(series)[..., ::-1].transpose(1, 2, 0).reshape(2, -1)
    np.testing.assert_allclose(np.loadtxt("next.csv", delimiter=",", skiprows=1)[:, 4:], bounds, atol=1e-6)
    assert "3 nodes" in ommatid_command("info", "model").out
    assert "time step of 10" in ommatid_command("forecast", "score", "model", "slower.csv").err
    assert "also an input" in ommatid_command("forecast", "apply", "model", "series.csv", "-o", "series.csv").err


def test_working_days_without_edges(ommatid_command):
    days = np.busday_offset("2024-03-01", np.arange(-199, 1))
    sales = 10 + np.tile([0, 5, 1, 8, 3], 40) + np.random.default_rng(0).normal(0, 0.3, 200)
    rows = [[str(day), value] for day, value in zip(days, sales, strict=True)]
    write_table("sales.csv", [["date", "sales"], *rows])
    write_table("last.csv", [["date", "sales"], *rows[-2:]])
    assert "week (5 steps)" in ommatid_command("forecast", "train", "sales.csv", "-o", "model").out
    # Two rows show neither the weekend nor the cycle. The model knows both.
    ommatid_command("forecast", "apply", "model", "last.csv", "-o", "next.csv")
    dates, values = np.loadtxt("next.csv", str, delimiter=",", skiprows=1).T
    assert dates.tolist() == [f"2024-03-0{day}" for day in range(4, 9)]
    np.testing.assert_allclose(values.astype(float), [10, 15, 11, 18, 13], atol=0.8)
