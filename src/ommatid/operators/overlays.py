"""A picture of one file's result over its image, to judge it by eye."""

import math
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ommatid.io import write_image
from ommatid.io.atomic import Result
from ommatid.operators.file_job import FileJob
from ommatid.operators.model import make_engine
from ommatid.operators.targets import ObjectTarget
from ommatid.tiles import Source

if TYPE_CHECKING:
    from ommatid.operators.finding import ObjectFinder

# Of more planes, some are shown; of a larger plane, its middle.
_MOST_PLANES = 16
_LARGEST_SIDE = 4096
_GAP = 8


def draw_overlay(job: FileJob, path: Path, picture: Result, finder: "ObjectFinder | None" = None) -> None:
    """Write one picture. The planes of a stack are laid out in rows. With a ``finder``, it shows objects."""
    planes = _some_planes(job, path)
    across = math.ceil(math.sqrt(len(planes)))
    views = [_view(job, finder, plane, str(path), _LARGEST_SIDE // across) for plane in planes]

    rows, columns = np.max([view.shape[:2] for view in views], axis=0) + _GAP
    sheet = np.full((math.ceil(len(views) / across) * rows - _GAP, across * columns - _GAP, 3), 255, np.uint8)
    for number, view in enumerate(views):
        row, column = divmod(number, across)
        sheet[row * rows :, column * columns :][: view.shape[0], : view.shape[1]] = view
    write_image(picture, sheet)


def _some_planes(job: FileJob, path: Path) -> list[Source]:
    """Evenly spread over a stack, or the first pages of a document."""
    stream = job.stream(path)
    planes: list[Source]
    if stream:
        planes = list(stream.planes())
    else:
        planes = [plane for page in islice(job.pages(path).items, _MOST_PLANES) for plane in page.planes()]
    return planes[:: math.ceil(len(planes) / _MOST_PLANES)]


def _view(job: FileJob, finder: "ObjectFinder | None", plane: Source, name: str, side: int) -> np.ndarray:
    """Reduced to at most ``side`` pixels each way."""
    centre = np.divide(plane.shape[:2], 2).tolist()
    applier = finder or make_engine(job.model, device=job.device)
    result, part = applier.apply_around(plane, centre, _LARGEST_SIDE, name, job.threads)
    step = math.ceil(min(_LARGEST_SIDE, max(result.shape[:2])) / side)
    view = (ObjectTarget() if finder else job.model.target).overlay(result[::step, ::step], plane[part][::step, ::step])
    return np.rint(255 * view).astype(np.uint8)
