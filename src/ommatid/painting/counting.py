"""The objects that ``apply --split`` would give, for the page to outline and to count."""

from typing import Any

from ommatid.images.image import Image
from ommatid.images.tiles import Tile, with_halo
from ommatid.objects.labelling import label_plane
from ommatid.objects.tracing import outlines
from ommatid.operators.model import Operator, make_finder
from ommatid.painting.display import tile_at
from ommatid.painting.finder import BLOCK
from ommatid.painting.overlay import Overlays

# Of a block of a larger image, objects that reach further out than this are cut.
_MARGIN = 256
_TILE = (1024, 1024)


def objects_in_block(model: Operator, overlays: Overlays, plane: Image, row: int, column: int) -> list[dict[str, Any]]:
    """Those that begin in one block: each one's class from 1, and its outline as an SVG path in the plane's pixels."""
    finder = make_finder(model)
    pixels, statistics = overlays.measured(model, plane)
    (rows, columns), inner = with_halo(tile_at(plane.size, BLOCK, row, column), _MARGIN, plane.size)

    def read(window: Tile) -> Any:
        moved = [
            slice(own.start + around.start, own.stop + around.start)
            for own, around in zip(window, (rows, columns), strict=True)
        ]
        return finder.values(pixels, statistics, (moved[0], moved[1]))

    labelling = label_plane(read, finder.rule, (rows.stop - rows.start, columns.stop - columns.start), _TILE)
    values = [value for (value,) in model.target.to_settings()["values"]]
    objects = []
    for index, polygons in outlines(labelling, plane.name):
        facts = labelling.facts[index]
        if inner[0].start <= facts["top"] < inner[0].stop and inner[1].start <= facts["left"] < inner[1].stop:
            rings = (ring + (columns.start, rows.start) for polygon in polygons for ring in polygon)  # noqa: RUF005
            path = "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in rings)
            objects.append({"label": values[facts["kind"] - 1], "path": path})
    return objects
