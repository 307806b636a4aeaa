"""Writing tracks in the layout of the Cell Tracking Challenge."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.frame import WHOLE
from ommatid.images.image import Image
from ommatid.io.outputs.atomic import ClaimedFile, replacing
from ommatid.io.outputs.claims import Outputs
from ommatid.io.outputs.summaries import set_aside_others
from ommatid.io.write import write_image
from ommatid.objects.objects import Objects

TRACKS_NAME = "res_track.txt"


def write_challenge(objects: Objects, parents: Mapping[int, int], listing: Path | ClaimedFile) -> None:
    """Write a label image for each frame, and last the ``listing`` of tracks beside them."""
    labels, rows = _without_gaps(objects, parents)
    if labels.max(initial=0) > np.iinfo(np.uint16).max:
        raise InputError(f"{listing} can hold 65,535 tracks, but there are {len(rows):,}; leave this layout out")
    folder, digits = Path(listing).parent, max(3, len(str(len(objects.frames) - 1)))
    outputs = Outputs([], overwrite=isinstance(listing, ClaimedFile) and listing.may_overwrite)
    claimed = listing if isinstance(listing, ClaimedFile) else outputs.claim_result(listing)
    masks = [outputs.claim_result(folder / f"mask{time:0{digits}}.tif") for time in range(len(objects.frames))]
    set_aside_others(folder.glob("mask*.tif"), [mask.path for mask in masks])
    for mask, frame in zip(masks, objects.relabel(labels).frames, strict=True):
        pixels = frame[WHOLE][..., 0].astype(np.uint16)
        write_image(mask, Image(pixels, "ZYX") if frame.is_volume else Image(pixels[0], "YX"))
    with replacing(claimed) as partial:
        partial.write_text("".join(" ".join(map(str, row)) + "\n" for row in sorted(rows)), encoding="ascii")


def _without_gaps(objects: Objects, parents: Mapping[int, int]) -> tuple[np.ndarray, list[list[int]]]:
    """Return each object's label, which is a new one after a gap; and each label's first time, last time and parent."""
    tracks = objects.table["label"].tolist()
    next_label = max(tracks, default=0) + 1
    latest: dict[int, list[int]] = {}
    labels, rows = [], []
    for track, time in zip(tracks, objects.table["t"].tolist(), strict=True):
        row = latest.get(track)
        if row and row[2] == time - 1:
            row[2] = time
        else:
            before = row or latest.get(parents.get(track, 0))
            latest[track] = [next_label if row else track, time, time, before[0] if before else 0]
            next_label += bool(row)
            rows.append(latest[track])
        labels.append(latest[track][0])
    return np.array(labels, int), rows
