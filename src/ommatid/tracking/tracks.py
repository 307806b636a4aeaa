"""`Tracks`, which are objects that keep their labels through a movie, with their lineage and their motion."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ommatid.images.calibration import in_unit
from ommatid.io.paths import PathLike
from ommatid.objects.intensities import Columns
from ommatid.objects.lengths import relative_sides, true_sides
from ommatid.objects.objects import Objects
from ommatid.tracking.challenge import TRACKS_NAME, write_challenge


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """What `ommatid.track` gives.

    Parameters
    ----------
    objects : Objects
        Each one's label is its track's number. The table has the columns ``track``, ``original_label``, and
        ``mended``, which is "joined", "cut" or empty.
    parents : dict
        The mother's track under each daughter's.
    drift : float
        The furthest that the whole field was found to have shifted, in pixels.
    """

    objects: Objects
    parents: Mapping[int, int]
    drift: float = 0.0

    def __len__(self) -> int:
        return len(self.table["track"])

    def __repr__(self) -> str:
        return f"<Tracks: {len(self):,}, with {len(set(self.parents.values())):,} divisions>"

    @cached_property
    def table(self) -> Columns:
        """A row for each track: ``track``, ``first``, ``last``, ``parent``, and the measures of its path."""
        frame, objects = self.objects.frames[0], self.objects.table
        order = np.lexsort((objects["t"], objects["label"]))
        numbers, starts, counts = np.unique(objects["label"][order], return_index=True, return_counts=True)
        ends, times = starts + counts - 1, objects["t"][order]
        parents = np.array([self.parents.get(number, 0) for number in numbers.tolist()], int)
        owners = np.repeat(np.arange(len(numbers)), counts)
        table = {
            "track": numbers,
            "first": times[starts],
            "last": times[ends],
            "parent": parents * np.isin(parents, numbers),
        }
        table |= {
            "objects": counts,
            "mended": np.bincount(owners[objects["mended"][order] != ""], minlength=len(numbers)),
        }

        places = self._places[order] * relative_sides(frame)[-self._places.shape[1] :]
        steps = np.linalg.norm(np.diff(places, axis=0), axis=1) * (np.diff(owners) == 0)
        path = np.bincount(owners[1:], steps, len(numbers))
        speed = path / np.where(counts > 1, times[ends] - times[starts], np.nan)
        net = np.linalg.norm(places[ends] - places[starts], axis=1)
        table |= {"path_length": path, "net_displacement": net, "mean_speed": speed}

        sides, interval = true_sides(frame), frame.info.calibration.true_axes().get("T")
        if sides:
            table |= {"path_length_um": path * sides[-1], "net_displacement_um": net * sides[-1]}
            table["mean_speed_um_per_frame"] = speed * sides[-1]
        if interval:
            seconds = in_unit(interval, "second")
            table["duration_s"] = (times[ends] - times[starts]) * seconds
            table |= {"mean_speed_um_per_s": speed * sides[-1] / seconds} if sides else {}
        return table

    @property
    def _places(self) -> np.ndarray:
        axes = "zyx" if self.objects.frames[0].is_volume else "yx"
        return np.column_stack([self.objects.table[f"centroid_{axis}"] for axis in axes])

    def to_pandas(self) -> Any:
        """Give the table of tracks as a DataFrame.

        Returns
        -------
        pandas.DataFrame
            With a row for each track.
        """
        import pandas

        return pandas.DataFrame(self.table)

    def to_napari(self) -> dict[str, Any]:
        """Give the arguments of a Tracks layer, as in ``viewer.add_tracks(**tracks.to_napari())``.

        Returns
        -------
        dict
            The ``data``, which is a row of track, time and place for each object, and the ``graph`` of parents.
        """
        objects = self.objects.table
        data = np.column_stack([objects["label"], objects["t"], self._places])
        pairs = zip(self.table["track"].tolist(), self.table["parent"].tolist(), strict=True)
        graph = {number: [parent] for number, parent in pairs if parent}
        return {"data": data[np.lexsort((objects["t"], objects["label"]))], "graph": graph}

    def save_ctc(self, folder: PathLike) -> None:
        """Write the layout of the Cell Tracking Challenge: ``mask000.tif`` and on, and ``res_track.txt``.

        Parameters
        ----------
        folder : str or path-like
            It is made if need be. That layout has no gaps, so a track goes on after one as its own only child.

        Raises
        ------
        InputError
            If there are over 65,535 tracks, or the folder has such files that ommatid did not write.
        """
        write_challenge(self.objects, self.parents, Path(folder) / TRACKS_NAME)
