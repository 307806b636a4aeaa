"""What a user would write with scikit-image in place of ``ommatid count``:  python assay_peer.py PLATE OUT

It writes the labels and a table with fewer measures, and neither overlays nor a report.
"""

import sys
from pathlib import Path

import numpy as np
import pandas
import tifffile
from scipy import ndimage
from skimage import feature, filters, measure, segmentation

CHANNELS = ("DAPI", "GFP", "FOCI")
SHAPES = ("label", "area", "centroid", "perimeter", "eccentricity", "equivalent_diameter_area")
INTENSITIES = ("intensity_mean", "intensity_min", "intensity_max")


def find_nuclei(dapi):
    smooth = ndimage.gaussian_filter(dapi.astype(np.float32), 1.5)
    mask = smooth > filters.threshold_otsu(smooth)
    distances = ndimage.distance_transform_edt(mask)
    peaks = feature.peak_local_max(distances, min_distance=7, exclude_border=False)
    markers = np.zeros(mask.shape, np.int32)
    markers[*peaks.T] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distances, markers, mask=mask)


def measure_field(pixels, nuclei):
    table = pandas.DataFrame(measure.regionprops_table(nuclei, pixels, (*SHAPES, *INTENSITIES)))
    rings = segmentation.expand_labels(nuclei, 4) * (nuclei == 0)
    around = pandas.DataFrame(measure.regionprops_table(rings, pixels, ("label", "area", "intensity_mean")))
    response = -ndimage.gaussian_laplace(pixels[..., 2].astype(np.float32), 1.2)
    spots = feature.peak_local_max(response, threshold_abs=25)
    table["spots"] = np.bincount(nuclei[*spots.T], minlength=nuclei.max() + 1)[table["label"]]
    return table.merge(around, "left", "label", suffixes=("", "_ring"))


if __name__ == "__main__":
    plate, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    tables = []
    for path in sorted(plate.glob("*_DAPI.tif")):
        pixels = np.dstack([tifffile.imread(str(path).replace("DAPI", channel)) for channel in CHANNELS])
        nuclei = find_nuclei(pixels[..., 0])
        tifffile.imwrite(output / path.name, nuclei.astype(np.uint16))
        tables.append(measure_field(pixels, nuclei).assign(image=path.name))
    pandas.concat(tables).to_csv(output / "objects.csv", index=False)
