"""laptrack, by distance and by overlap, with its settings tuned on the truth."""

from unittest import mock

import numpy as np
import pandas
from laptrack import LapTrack
from scipy import sparse
from skimage.measure import regionprops_table

# Distances are in the root of the median area. An overlap is the shared area over the later object's, the earlier
# one's, or their union. Each search starts from the first value of each setting.
BY_DISTANCE = {
    "cutoff": (1.5, 0.5, 0.75, 1, 2, 3, 5),
    "splitting_cutoff": (1, 0, 0.5, 0.75, 1.5, 2, 3),
    "gap_closing_cutoff": (1, 0, 0.5, 2),
}
BY_OVERLAP = {
    "metric": ("later", "union", "earlier"),
    "cutoff": (0.9, 0.6, 0.8, 0.99),
    "splitting_cutoff": (0.7, 0, 0.3, 0.5, 0.9, 0.99),
    "gap_closing_cutoff": (0.7, 0, 0.5, 0.9),
}


def objects_of(labels):
    tables = [regionprops_table(frame, properties=("label", "centroid", "area")) for frame in labels]
    table = pandas.concat([pandas.DataFrame(each).assign(frame=time) for time, each in enumerate(tables)])
    return table.assign(number=np.arange(len(table))).reset_index(drop=True)


def by_distance(table, settings):
    squares = {name: value**2 * table["area"].median() or False for name, value in settings.items()}
    return LapTrack(**squares).predict_dataframe(table, ["centroid-0", "centroid-1"], only_coordinate_cols=False)


def painted(labels, table, column):
    """Return the labels with each object's value in one column."""
    result = np.zeros(labels.shape, np.int32)
    for time, rows in table.groupby("frame"):
        values = np.zeros(labels[time].max() + 1, np.int32)
        values[rows["label"]] = rows[column] + 1
        result[time] = values[labels[time]]
    return result


def overlap_tracker(labels, table):
    """Return laptrack's OverLapTrack with the overlaps looked up in a matrix, which makes a search affordable."""
    numbers, areas = painted(labels, table, "number"), table["area"].to_numpy()
    shared = sparse.csr_array((len(table),) * 2)
    for gap in (1, 2, 3):
        earlier, later = numbers[:-gap].ravel(), numbers[gap:].ravel()
        both = (earlier > 0) & (later > 0)
        shared += sparse.csr_array((np.ones(both.sum()), (earlier[both] - 1, later[both] - 1)), shared.shape)
    shared += shared.T

    def costs(ones, others, metric):
        ones, others = (np.asarray(each, int)[:, 0] for each in (ones, others))
        overlaps = shared[ones].toarray()[:, others]
        earlier, later = areas[np.minimum.outer(ones, others)], areas[np.maximum.outer(ones, others)]
        return 1 - overlaps / {"earlier": earlier, "later": later, "union": earlier + later - overlaps}[metric]

    def by_overlap(table, settings):
        given = {name: value or False for name, value in settings.items()}
        tracker = LapTrack(**given, gap_closing_metric=settings["metric"], splitting_metric="later")
        with mock.patch("laptrack._tracking.cdist", costs):
            return tracker.predict_dataframe(table, ["number"], only_coordinate_cols=False)

    return by_overlap


def tuned_scores(labels, score):
    """Return the scores by distance and by overlap. Each is tuned one setting at a time, for the mean of its scores."""
    table = objects_of(labels)

    def scores_of(tracker, settings):
        tracks, splits, _ = tracker(table, settings)
        parents = {row.child_track_id + 1: row.parent_track_id + 1 for row in splits.itertuples()}
        return score(painted(labels, tracks, "track_id"), parents)

    def tuned(tracker, choices):
        best = {name: values[0] for name, values in choices.items()}
        best_scores = scores_of(tracker, best)
        for name, values in choices.items():
            for settings in [best | {name: value} for value in values[1:]]:
                scores = scores_of(tracker, settings)
                if np.mean(scores) > np.mean(best_scores):
                    best, best_scores = settings, scores
        return best_scores

    return tuned(by_distance, BY_DISTANCE), tuned(overlap_tracker(labels, table), BY_OVERLAP)
