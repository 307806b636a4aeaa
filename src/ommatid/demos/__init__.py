"""The sample files of the tutorials. All are generated, and are the same on every run."""

from pathlib import Path

from ommatid.demos.book import book_files
from ommatid.demos.microscopy import nuclei_files
from ommatid.demos.parts import parts_files
from ommatid.demos.plate import plate_files
from ommatid.demos.shadows import shadow_files
from ommatid.demos.time_lapse import time_lapse_files
from ommatid.errors import check_choice
from ommatid.io import Image, write_image
from ommatid.io.outputs.claims import Outputs
from ommatid.io.tables.writing import write_table

# Each gives images, and the rows of tables, by their paths.
SAMPLES = {
    "nuclei": nuclei_files,
    "plate": plate_files,
    "book": book_files,
    "time-lapse": time_lapse_files,
    "parts": parts_files,
    "network": shadow_files,
}


def write_samples(name: str, folder: Path, *, overwrite: bool = False) -> list[str]:
    """Write one tutorial's files, and give their names. It replaces none but its own, unless told to ``overwrite``."""
    check_choice("the demo", name, tuple(SAMPLES))
    files = SAMPLES[name]()
    outputs = Outputs([], overwrite=overwrite)
    results = [outputs.claim_result(folder / path) for path in files]
    for result, content in zip(results, files.values(), strict=True):
        if isinstance(content, Image):
            write_image(result, content)
        else:
            write_table(result, content)
    return list(files)
