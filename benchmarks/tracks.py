"""Tracking on three real movies, beside laptrack."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import tracking_peer
from measuring import generator, timed

import ommatid
from ommatid.io import read_stack

MOVIES = ("bacteria", "epidermis", "migration")
TRIALS = ("as it is", "every third frame", "spoilt")
SEGMENTED = "segmented by ommatid"
TRAINING_FRAMES = (25, 35, 45)


def trial_of(data, movie, trial):
    """Return the labels to track, and the function that scores tracks."""
    metric = generator(data, "tracks", "metric")
    truth, parents = metric.read(data / "tracks" / movie)
    if trial == "every third frame":
        truth, parents = metric.every(truth, parents, 3)
    if trial == SEGMENTED:
        images = read_stack(data / "tracks" / movie / "images.tif").pixels
        pairs = ([each[time] for time in TRAINING_FRAMES] for each in (images, truth))
        labels = ommatid.train(*pairs, kind="objects", threads=1).find_objects(images, axes="TYX", threads=1).labels
    else:
        labels = (metric.spoil if trial == "spoilt" else metric.renumber)(truth, 0)
    return labels, lambda found, found_parents: list(metric.scores(found, found_parents, truth, parents).values())


def _accuracy_row(data, case):
    labels, score = trial_of(data, *case)
    tracks = ommatid.track(ommatid.Objects.from_labels(labels, axes="TYX", relabel=False), threads=1)
    scores = [score(tracks.objects.labels, tracks.parents), *tracking_peer.tuned_scores(labels, score)]
    return [", ".join(case), *(" / ".join(f"{value:.1f}" for value in each) for each in scores)]


def accuracy(data):
    cases = [(movie, trial) for movie in MOVIES for trial in TRIALS]
    cases.insert(len(TRIALS), ("bacteria", SEGMENTED))
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(_accuracy_row, data), cases))
    return [["Movie", "ommatid, with no settings", "laptrack by distance, tuned", "laptrack by overlap, tuned"], *rows]


def speed(data):
    """Both start from the labels, and measure the objects."""
    settings = {name: values[0] for name, values in tracking_peer.BY_DISTANCE.items()}

    def ours(labels):
        objects = ommatid.Objects.from_labels(labels, axes="TYX", relabel=False, threads=1)
        return timed(ommatid.track, objects, threads=1)[1] / len(objects)

    def theirs(labels):
        return tracking_peer.by_distance(tracking_peer.objects_of(labels), settings)

    rows = [["Movie", "Linking, ms an object", "With measuring, s", "One run of laptrack by distance, s"]]
    for movie in MOVIES:
        labels, _ = trial_of(data, movie, TRIALS[0])
        each, whole = np.min([timed(ours, labels) for _ in range(3)], axis=0)
        rows.append(
            [movie, f"{1000 * each:.2f}", f"{whole:.1f}", f"{min(timed(theirs, labels)[1] for _ in range(3)):.1f}"]
        )
    return rows
