"""`ommatid apply` on a 40,000 x 40,000 image, beside the same model on an array in memory."""

import itertools
import math
import tempfile
from pathlib import Path

import numpy as np
import tifffile
import zarr
from measuring import fastest, read_pairs, run_python

import ommatid
from ommatid.images.tiles import tiles

SIDE = 40_000


def applied(*arguments):
    return run_python("-m", "ommatid", "apply", *arguments)


def compare(data):
    images, masks = read_pairs(data, "membranes", "train")
    model = ommatid.train(images, masks, effort="quick")  # The same network as `standard`.
    in_memory = 8192**2 / fastest(model.apply, np.tile(images[0], (16, 16)), repeats=2)
    rows = [["All cores", "MP/s", "Share of the speed in memory", "Peak memory"]]
    rows.append(["An array in memory, 8,192 x 8,192", f"{in_memory / 1e6:.1f}", "", ""])
    with tempfile.TemporaryDirectory() as name:
        folder, shape = Path(name), (SIDE, SIDE)
        model.save(folder / "model")
        pieces = itertools.islice(itertools.cycle(images), math.ceil(SIDE / 512) ** 2)
        tifffile.imwrite(folder / "in.tif", pieces, shape=shape, dtype="uint8", tile=(512, 512), bigtiff=True)
        store = zarr.create_array(folder / "in.zarr", shape=shape, dtype="uint8", chunks=(512, 512), compressors=None)
        for tile, image in zip(tiles(shape, (512, 512)), itertools.cycle(images)):
            store[tile] = image[: tile[0].stop - tile[0].start, : tile[1].stop - tile[1].start]
        for kind, suffix in (("Tiled BigTIFF", "tif"), ("Zarr", "zarr")):
            seconds, peak = applied(folder / "model", folder / f"in.{suffix}", "-o", folder / f"out.{suffix}")
            rate = SIDE**2 / seconds
            label = f"{kind}, {SIDE:,} x {SIDE:,}, with the result compressed"
            rows.append([label, f"{rate / 1e6:.1f}", f"{rate / in_memory:.0%}", f"{peak:.0f} MB"])
    return rows
