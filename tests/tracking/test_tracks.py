"""Following objects through movies whose tracks are known."""

import numpy as np
import pytest
import tifffile
from movies import dividing, renaming, shuffled, wandering
from scenes import balls

import ommatid
from ommatid.images.calibration import NO_UNIT, Calibration
from ommatid.io import Image

MOVIE, PARENTS = dividing()


def tracked(movie, axes="TYX", **options):
    return ommatid.track(ommatid.Objects.from_labels(shuffled(movie), axes=axes, relabel=False), **options)


@pytest.mark.parametrize(("seed", "step"), [(0, 1), (1, 2), (2, 3)])
def test_sparse_objects_that_change_and_fade_in_keep_their_tracks_and_never_divide(seed, step):
    movie = wandering(seed, step=step)
    tracks = tracked(movie)
    renaming(tracks.objects.labels, movie)
    assert (tracks.parents, tracks.drift) == ({}, 0)


@pytest.mark.parametrize(("count", "apart"), [(20, 28), (110, 25)], ids=["sparse", "dense"])
def test_the_field_may_jump_by_several_objects(count, apart):
    movie = wandering(3, side=420, count=count, times=8, step=1, jumps=50, apart=apart)
    tracks = tracked(movie)
    renaming(tracks.objects.labels, movie)
    assert tracks.drift > 50


def test_divisions_are_found_unless_the_user_says_that_nothing_divides():
    tracks = tracked(MOVIE)
    names = renaming(tracks.objects.labels, MOVIE)
    assert tracks.parents == {names[daughter]: names[mother] for daughter, mother in PARENTS.items()}
    table = tracks.to_pandas().set_index("track")
    assert table.loc[names[3], ["first", "last", "parent"]].tolist() == [0, 2, 0]
    assert table.loc[names[24], ["first", "last", "parent"]].tolist() == [3, 8, names[3]]
    assert tracked(MOVIE, divisions=False).parents == {}


def test_divisions_are_found_among_many_more_objects_that_appear():
    others = wandering(5, side=400, count=60, times=len(MOVIE))
    movie = np.concatenate([np.pad(MOVIE, [(0, 0), (0, 0), (100, 100)]), (others + 100) * (others > 0)], axis=1)
    tracks = tracked(movie)
    names = renaming(tracks.objects.labels, movie)
    assert tracks.parents == {names[daughter]: names[mother] for daughter, mother in PARENTS.items()}


def test_the_result_depends_neither_on_threads_nor_on_the_given_numbers():
    other = ommatid.track(ommatid.Objects.from_labels(shuffled(MOVIE, 1), axes="TYX"), threads=1)
    renaming(other.objects.labels, tracked(MOVIE, threads=2).objects.labels)


@pytest.mark.parametrize("missing", [[3], [3, 4]])
def test_gaps_are_closed_even_over_empty_frames(missing):
    movie = wandering(0, step=1)[-6:]
    for gone in (movie == 1, movie > 0):
        spoilt = np.where(gone & np.isin(np.arange(len(movie)), missing)[:, None, None], 0, movie)
        renaming(tracked(spoilt).objects.labels, spoilt)


def test_no_step_is_longer_than_the_user_allows():
    movie = np.zeros((6, 40, 80), int)
    for time, left in enumerate([5, 6, 7, 14, 15, 16]):
        movie[time, 10:25, left : left + 15] = 1
    assert len(tracked(movie)) == len(tracked(movie, max_step=7.5)) == 1
    assert tracked(movie, max_step=2).table["first"].tolist() == [0, 3]


def test_a_false_cut_and_a_false_merger_are_mended_and_measured_anew():
    truth = np.zeros((9, 100, 130), np.uint16)
    for time, row, column in np.ndindex(9, 3, 4):
        top, left = 8 + 30 * row, 8 + 26 * column + time
        truth[time, top : top + 14 + column, left : left + 26] = 1 + 4 * row + column
    spoilt = truth.copy()
    spoilt[3][(truth[3] == 1) & (np.arange(130) > 22)] = 13
    spoilt[5][truth[5] == 7] = 6

    objects = tracked(spoilt).objects
    names = renaming(np.delete(objects.labels, 5, axis=0), np.delete(truth, 5, axis=0))
    assert np.mean(objects.labels[5] == np.vectorize(names.get)(truth[5])) > 0.995
    table = objects.to_pandas().set_index(["t", "track"])
    mended = table[table["mended"] != ""]
    assert mended["mended"].to_dict() == {(3, names[1]): "joined", (5, names[6]): "cut", (5, names[7]): "cut"}
    assert mended["area"].tolist() == [np.sum(objects.labels[time] == track) for time, track in mended.index]


def test_volumes_are_tracked_in_true_units():
    centres = np.array([(7, 12, 12), (8, 34, 14), (7, 22, 40)])
    movie = np.array([balls(centres + np.multiply(time, (2, 0, 1)), (20, 48, 60), aspect=2) for time in range(4)])
    image = Image(shuffled(movie), "TZYX")
    tracks = ommatid.track(ommatid.Objects.from_labels(image, spacing=(1, 0.5, 0.5), relabel=False))
    renaming(tracks.objects.labels, movie)
    np.testing.assert_allclose(tracks.table["mean_speed"], np.hypot(2, 1))
    np.testing.assert_allclose(tracks.table["path_length_um"], 3 * np.hypot(1, 0.5))
    assert tracks.to_napari()["data"].shape == (12, 5)


def test_a_path_is_measured_across_its_gap():
    movie = np.zeros((5, 60, 60), np.uint8)
    for time, (top, left) in {0: (10, 10), 1: (13, 14), 3: (13, 20), 4: (10, 16)}.items():
        movie[time, top : top + 20, left : left + 20] = 1
    calibration = Calibration((2.0, 2.0), NO_UNIT, imagej={"unit": "um", "finterval": 30})
    (row,) = (
        ommatid.track(ommatid.Objects.from_labels(Image(movie, "TYX", calibration=calibration)))
        .to_pandas()
        .to_dict("records")
    )
    assert row == pytest.approx(
        {"track": 1, "first": 0, "last": 4, "parent": 0, "objects": 4, "mended": 0}
        | {"path_length": 16, "net_displacement": 6, "mean_speed": 4, "path_length_um": 8, "net_displacement_um": 3}
        | {"mean_speed_um_per_frame": 2, "duration_s": 120, "mean_speed_um_per_s": 2 / 30}
    )


def test_one_frame_and_no_objects_give_the_plain_result():
    one = tracked(MOVIE[:1]).to_pandas()
    assert (len(one), one["last"].max(), one["mean_speed"].isna().all()) == (12, 0, True)
    nothing = tracked(np.zeros((3, 20, 20), int))
    assert (len(nothing), nothing.objects.labels.shape, nothing.to_napari()["data"].shape) == (0, (3, 20, 20), (0, 4))


def test_a_stack_without_a_time_axis_is_refused():
    with pytest.raises(ommatid.InputError, match="no time axis"):
        tracked(MOVIE, axes="ZYX")


def test_the_challenges_layout_continues_a_track_after_its_gap_as_its_own_child(tmp_path):
    movie = MOVIE.copy()
    movie[2][movie[2] == 1] = 0
    tracked(movie).save_ctc(tmp_path)
    masks = np.array([tifffile.imread(tmp_path / f"mask{time:03}.tif") for time in range(len(movie))])
    movie[3:][movie[3:] == 1] = 99
    names = renaming(masks, movie)

    def row_of(label):
        times = np.flatnonzero((movie == label).any(axis=(1, 2)))
        return [names[label], times[0], times[-1], names[(PARENTS | {99: 1}).get(label, 0)]]

    assert np.loadtxt(tmp_path / "res_track.txt", int).tolist() == sorted(map(row_of, np.unique(movie)[1:]))
