import json
from pathlib import Path

import numpy as np

import ommatid
from ommatid.experiments.voltage import swinging_graph
from ommatid.io.tables import write_table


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
    ommatid_command("forecast", "apply", "model", "reversed.csv", "-o", "next.csv", "--plot", "next.png")
    assert Path("next.csv").read_text().startswith("c,'=b,a,time\n")
    expected = np.column_stack([ommatid.load("model").apply(series)[:, ::-1], [2000, 2005]])
    np.testing.assert_allclose(np.loadtxt("next.csv", delimiter=",", skiprows=1), expected, atol=1e-6)
    assert Path("next.png").exists()
    assert "3 nodes" in ommatid_command("info", "model").out
    assert "time step of 10" in ommatid_command("forecast", "score", "model", "slower.csv").err
    assert "also an input" in ommatid_command("forecast", "apply", "model", "series.csv", "-o", "series.csv").err
