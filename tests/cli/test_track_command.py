"""``ommatid track``, and ``--track``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from movies import dividing, renaming, shuffled
from scenes import photograph

from ommatid.images.calibration import NO_UNIT, Calibration
from ommatid.io import Image, read_stack, write_image

MOVIE, _ = dividing()
TIMED = Calibration((1.0, 1.0), NO_UNIT, imagej={"unit": "um", "finterval": 10})


@pytest.fixture
def run(ommatid_command):
    write_image("labels/a.tif", Image(shuffled(MOVIE), "TYX", calibration=TIMED))
    write_image("labels/b.tif", Image(shuffled(MOVIE[:3]), "TYX", calibration=TIMED))
    return ommatid_command


def test_a_folder_of_movies_gives_labels_tracks_and_a_report(run):
    done = run("track", "labels", "-o", "out", "--pixel-size", "0.5um", "--ctc")
    assert [line.split() for line in done.out.splitlines()[1:3]] == [
        ["a.tif", "18", "3", "0"],
        ["b.tif", "12", "0", "0"],
    ]
    labels = read_stack("out/labels/a.tif").pixels
    names = renaming(labels, MOVIE)

    tracks = pd.read_csv("out/tracks.csv", index_col=["image", "track"])
    assert tracks.loc[("a.tif", names[1]), ["path_length", "mean_speed_um_per_s"]].tolist() == pytest.approx([8, 0.05])
    assert tracks.loc[("a.tif", names[24]), "parent"] == names[3]
    objects = pd.read_csv("out/objects.csv").query("image == 'a.tif'")
    assert objects["area"].tolist() == [np.sum(labels[row.t] == row.track) for row in objects.itertuples()]
    assert "lineages" in Path("out/report.html").read_text(encoding="utf-8")
    assert len(list(Path("out/ctc/b").glob("mask*.tif"))) == 3


def test_a_resumed_run_gives_the_same_tracks_and_none_stay_after_a_run_without(run):
    run("track", "labels", "-o", "out", "--ctc")
    first = Path("out/tracks.csv").read_text()
    assert "Skipped 2" in run("track", "labels", "-o", "out", "--ctc", "--resume").out
    assert Path("out/tracks.csv").read_text() == first
    assert len(list(Path("out/ctc/a").glob("mask*.tif"))) == len(MOVIE)

    run("track", "labels", "-o", "out", "--resume", "--no-divisions")
    assert not pd.read_csv("out/tracks.csv")["parent"].any()
    assert not Path("out/ctc/a/res_track.txt").exists()
    run("measure", "labels", "-o", "out/", "--resume")
    assert not Path("out/tracks.csv").exists()


def test_a_filter_breaks_no_track(run):
    assert (
        run("measure", "labels/a.tif", "-o", "out/", "--track", "--keep", "t!=2", "--keep", "centroid_y<50").status == 0
    )
    whole = pd.read_csv("out/tracks.csv").query("first == 0 and last == 8")
    assert whole["objects"].tolist() == [8] * 3


def test_count_finds_the_objects_and_tracks_them(run):
    write_image("movie.tif", Image(np.array([photograph(frame, time) for time, frame in enumerate(MOVIE)]), "TYX"))
    assert run("count", "movie.tif", "-o", "out", "--track", "--scale", 1.4).out.splitlines()[1].split()[1:3] == [
        "18",
        "3",
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["track", "labels", "-o", "out", "--axes", "ZYX"], "no time axis"),
        (["track", "labels", "-o", "out", "--max-step", "far"], "--max-step"),
        (["measure", "labels", "-o", "out/", "--no-divisions"], "are for --track"),
        (["measure", "labels", "-o", "out/", "--ctc"], "is for --track"),
        (["measure", "labels", "-o", "objects.csv", "--track"], "--track"),
    ],
)
def test_what_cannot_work_is_refused_before_any_result(run, words, cause):
    done = run(*words)
    assert done.status != 0
    assert cause in done.err
    assert not list(Path().rglob("*.csv"))
