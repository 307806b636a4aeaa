"""``ommatid count`` on generated plates: its answers against the true ones, and its speed against scikit-image."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas
import tifffile
from measuring import run_python
from skimage.segmentation import expand_labels

import ommatid
from ommatid.demos.plate import CHANNELS, draw_field

NAMES = "{well}_s{site}_{channel}.tif"
RING = 4
# The arguments of `draw_field`. No setting of `count` was chosen on these plates.
PLATES = {
    "Nuclei of 22 pixels": {"radius": 11},
    "Nuclei of 15 pixels": {"radius": 7.5},
    "Nuclei of 44 pixels": {"radius": 22},
    "A glow as bright as the nuclei": {"radius": 11, "glow": 1.0},
    "A fifth of the light": {"radius": 11, "photons": 80},
}


def write_field(folder, well, site, pixels):
    for channel, plane in zip(CHANNELS, np.moveaxis(pixels, -1, 0), strict=True):
        tifffile.imwrite(folder / NAMES.format(well=well, site=site, channel=channel), plane)


def true_ratios(field):
    """Return each true nucleus's mean GFP over that of its ring."""
    rings = expand_labels(field.nuclei, RING) * (field.nuclei == 0)
    gfp = field.pixels[..., 1].ravel()
    inside, around = (
        np.bincount(each.ravel(), gfp)[1:] / np.bincount(each.ravel())[1:] for each in (field.nuclei, rings)
    )
    return inside / around


def write_plate(folder, rng, settings):
    """Write seven wells with rising effects and one without cells, and return their true answers."""
    side = round(46 * settings["radius"])
    rows = []
    for column, effect in enumerate([*np.linspace(0.05, 0.95, 7), None], 1):
        well = f"A{column:02}"
        for site in (1, 2):
            field = draw_field((side, side), 150 * bool(effect), effect or 0, 1 + 3 * (effect or 0), rng, **settings)
            write_field(folder, well, site, field.pixels)
            if effect:
                truth = {"responds": field.responds, "foci": field.foci, "ratio": true_ratios(field)}
                rows.append(pandas.DataFrame(truth).assign(well=well))
    return pandas.concat(rows).groupby("well")


def accuracy(data):
    rows = [["Plate", "Count, %", "Responding, points", "Foci, %", "Ratio, %", "Objects in the empty well"]]
    assay = ommatid.assays.Assay(ring=RING, spots=["FOCI"], classes={"responding": "ratio_GFP>1.22"})
    for seed, (name, settings) in enumerate(PLATES.items(), 100):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "plate")
            folder.mkdir()
            truth = write_plate(folder, np.random.default_rng(seed), settings)
            answer = ommatid.count(folder, Path(temporary, "out"), names=NAMES, channel="DAPI", assay=assay, by="well")
        found = answer.summary.set_index("well")
        errors = [
            100 * (found["count"] / truth.size() - 1),
            found["percent_responding"] - 100 * truth["responds"].mean(),
            100 * (found["mean_spots_FOCI"] / truth["foci"].mean() - 1),
            100 * (found["mean_ratio_GFP"] / truth["ratio"].mean() - 1),
        ]
        rows.append([name, *(f"{each.abs().max():.1f}" for each in errors), found["count"].iloc[-1]])
    return rows


def write_large_plate(folder, image_count):
    """Write 16 different fields of 500 cells, and repeat them."""
    rng = np.random.default_rng(200)
    fields = [draw_field((1024, 1024), 500, 0.5, 3, rng).pixels for _ in range(min(16, image_count))]
    folder.mkdir()
    for number in range(image_count):
        row, column = divmod(number, 24)
        write_field(folder, f"{chr(ord('A') + row)}{column + 1:02}", 1, fields[number % len(fields)])


def speed(data, image_count=384):
    rows = [["Images", "ommatid count", "The scikit-image script", "Ratio", "Peak memory of ommatid"]]
    options = ["--names", NAMES, "--channel", "DAPI", "--ring", RING, "--spots", "FOCI", "--threads", 1]
    with tempfile.TemporaryDirectory() as temporary:
        folder, output = Path(temporary, "plate"), Path(temporary, "out")
        # The first run only compiles.
        for count in (1, image_count // 16, image_count):
            write_large_plate(folder, count)
            ours, memory = run_python("-m", "ommatid", "count", folder, "-o", output, *options)
            theirs, _ = run_python(Path(__file__).with_name("assay_peer.py"), folder, output / "peer")
            if count > 1:
                rows.append([count, f"{ours:.0f} s", f"{theirs:.0f} s", f"{theirs / ours:.1f}x", f"{memory:.0f} MB"])
            shutil.rmtree(folder)
            shutil.rmtree(output)
    return rows
