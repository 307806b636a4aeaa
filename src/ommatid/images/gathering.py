"""Giving frames back to a Python caller in the form in which it gave its image."""

from collections.abc import Iterable
from typing import Any

from ommatid.images.blocks import to_array
from ommatid.images.frame import Frame
from ommatid.images.stack import ArrayLayout
from ommatid.threads import Progress, Workers


def as_array(frames: Iterable[Frame], layout: ArrayLayout, workers: Workers, progress: Progress | None = None) -> Any:
    """Return the frames as a NumPy array, or as a lazy Dask array if the caller gave one, with the caller's axes."""
    if layout.is_dask:
        from ommatid.images.dask import to_dask

        return layout.arrange(to_dask(frames))
    return layout.arrange(to_array(frames, workers, progress))
