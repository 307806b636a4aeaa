"""Where the result for each input image goes."""

from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.io.folders import Listing, name_key
from ommatid.io.outputs import is_zarr
from ommatid.io.readers import needs_tiff
from ommatid.io.writers import FORMATS, check_format, holds


def name_results(
    inputs: Listing,
    output: Path,
    suffix: str | None,
    form: tuple[np.dtype, str] = (np.dtype("uint8"), "YX"),
    *,
    zarr: bool = False,
) -> dict[Path, Path]:
    """In a folder, results keep their stems and subfolders, in a format that holds their ``form`` (type, axes).

    Only with ``zarr`` may a result be a Zarr.
    """
    names_file = output.suffix.lower() == ".zarr" or (output.suffix.lower() in FORMATS and not output.is_dir())
    if output.exists() and output.samefile(inputs.root):
        raise InputError(f"{output} is also the input and would be overwritten; choose another output")
    if names_file and inputs.is_folder:
        raise InputError(f"{output} names one file but {inputs.root} is a folder; give a folder")

    def lossless(path: Path) -> str:
        if FORMATS.get(path.suffix.lower()) == "TIFF":
            return path.suffix
        if zarr and is_zarr(path):
            return ".zarr"
        return ".png" if holds(".png", *form) and not needs_tiff(path) else ".tif"

    results = {
        path: output if names_file else Path(f"{output / inputs.stem(path)}{suffix or lossless(path)}")
        for path in inputs.images
    }
    owners: dict[str, Path] = {}
    for path, result in results.items():
        if not (zarr and result.suffix.lower() == ".zarr"):
            check_format(result, *form)
        if (other := owners.setdefault(name_key(result), path)) != path:
            raise InputError(f"{other} and {path} would both be written to {result}; rename one")
    return results
