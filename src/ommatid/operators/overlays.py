"""A picture of one file's result over its image, to judge it by eye."""

import math
from collections.abc import Iterable
from itertools import islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ommatid.images.tiles import Source
from ommatid.io import Image, write_image
from ommatid.io.depth import depth_of
from ommatid.io.formats.regions import Chunked
from ommatid.io.outputs.atomic import Result
from ommatid.operators.file_job import FileJob
from ommatid.operators.model import make_engine
from ommatid.operators.targets import ObjectTarget

if TYPE_CHECKING:
    from ommatid.operators.instances import ObjectFinder

# Of more planes, some are shown; of a larger plane, its middle.
_MOST_PLANES = 16
_LARGEST_SIDE = 4096
_GAP = 8


def draw_overlay(job: FileJob, path: Path, result: Path, picture: Result, finder: "ObjectFinder | None" = None) -> None:
    """Write one picture. The planes of a stack are laid out in rows. With a ``finder``, it shows objects."""
    planes, has_depth = _planes(job, path)
    step = math.ceil(len(planes) / _MOST_PLANES)
    across = math.ceil(math.sqrt(len(planes[::step])))
    results: Iterable[Source | None] = repeat(None)
    # A plane's result depends on its whole volume, so it is not computed again.
    if has_depth and (finder or job.model.views) and not job.bilevel:
        from ommatid.objects.label_images import label_planes
        from ommatid.objects.stacks import open_planes

        is_indexed = finder or (job.model.palette is not None and not job.probabilities)
        results = (plane.pixels for plane in (label_planes(result) if is_indexed else open_planes(result, None)))
    shown = islice(zip(planes, results, strict=False), 0, None, step)
    views = [_view(job, finder, plane, known, str(path), _LARGEST_SIDE // across) for plane, known in shown]

    rows, columns = np.max([view.shape[:2] for view in views], axis=0) + _GAP
    sheet = np.full((math.ceil(len(views) / across) * rows - _GAP, across * columns - _GAP, 3), 255, np.uint8)
    for number, view in enumerate(views):
        row, column = divmod(number, across)
        sheet[row * rows :, column * columns :][: view.shape[0], : view.shape[1]] = view
    write_image(picture, sheet)


def _planes(job: FileJob, path: Path) -> tuple[list[Source], bool]:
    """Those of a stack, or of the first pages of a document; and whether they make volumes."""
    stream = job.stream(path)
    parts: list[Image | Chunked] = [stream] if stream else list(islice(job.pages(path).items, _MOST_PLANES))
    return [plane for part in parts for plane in part.planes()], depth_of(parts[0]) > 0


def _view(
    job: FileJob, finder: "ObjectFinder | None", plane: Source, known: Source | None, name: str, side: int
) -> np.ndarray:
    """Reduced to at most ``side`` pixels each way. The result is computed, unless it is ``known``."""
    if known is None:
        applier = finder or make_engine(job.model, device=job.device)
        result, part = applier.apply_around(
            plane, np.divide(plane.shape[:2], 2).tolist(), _LARGEST_SIDE, name, job.threads
        )
    else:
        rows, columns = (slice(max(0, n - _LARGEST_SIDE) // 2, (n + _LARGEST_SIDE) // 2) for n in plane.shape[:2])
        part = rows, columns
        result = known[part]
        if job.probabilities:
            result = job.model.target.decode(np.moveaxis(result, 2, 0), result)
    step = math.ceil(min(_LARGEST_SIDE, max(result.shape[:2])) / side)
    view = (ObjectTarget() if finder else job.model.target).overlay(result[::step, ::step], plane[part][::step, ::step])
    return np.rint(255 * view).astype(np.uint8)
