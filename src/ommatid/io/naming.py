"""Where the result for each input image goes."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ommatid.errors import InputError
from ommatid.io.folders import name_key
from ommatid.io.formats.reading import needs_tiff
from ommatid.io.listing import Listing
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.io.outputs.claims import Outputs
from ommatid.io.outputs.record import Record
from ommatid.io.paths import VOLUME_FORMATS, is_zarr, suffix_of, volume_format
from ommatid.io.sources import Source
from ommatid.io.write import FORMATS, check_format, holds


class ResultForm(NamedTuple):
    """The type and the axes of a result, and any suffixes beyond `FORMATS` that the command can write it under.

    Inputs with over ``most_png_pixels`` get TIFF by default.
    """

    dtype: str = "uint8"
    axes: str = "YX"
    other_suffixes: tuple[str, ...] = ()
    most_png_pixels: int | None = None


def claim_results(
    outputs: Outputs, inputs: Listing, output: Path, suffix: str | None, form: ResultForm
) -> dict[Source, ClaimedFile]:
    """Name and claim a result for each input.

    In a folder, results keep their stems and subfolders. Without a ``suffix``, they get a format that loses nothing.
    """
    if output.exists() and inputs.root.exists() and output.samefile(inputs.root):
        raise InputError(f"{output} is also the input and would be overwritten; choose another output")
    names_file = _names_file(output)
    if names_file and inputs.is_folder:
        raise InputError(
            f"{output} names one file but {inputs.root} is a folder, or holds several images; give a folder"
        )

    paths = {}
    sources: dict[str, Source] = {}
    for source in inputs.images:
        path = output if names_file else Path(f"{output / source.stem}{suffix or _lossless(source, form)}")
        if suffix_of(path) not in form.other_suffixes:
            check_format(path, form.dtype, form.axes)
        other = sources.setdefault(name_key(path), source)
        if other != source:
            raise InputError(f"{other} and {source} would both be written to {path}; rename one")
        paths[source] = path
    return {source: outputs.claim_result(path, named=names_file) for source, path in paths.items()}


def earlier_results(sources: Iterable[Source], output: Path) -> Iterator[ClaimedFile]:
    """Yield what an earlier run wrote for some inputs, in whichever format. Nothing is claimed."""
    for source in sources:
        files = list(filter(Path.exists, source.files))
        suffixes = dict.fromkeys((source.path.suffix, suffix_of(source.path), ".png", ".tif", ".zarr"))
        in_folder = [Path(f"{output / source.stem}{suffix}") for suffix in suffixes]
        for path in filter(Path.exists, [output] if _names_file(output) else in_folder):
            # An input may itself be an earlier result, as when the output is named wrongly.
            if files and not any(map(path.samefile, files)) and (entry := Record(path.parent).find(path)):
                yield ClaimedFile(path, entry)


def _names_file(output: Path) -> bool:
    suffix = suffix_of(output)
    return suffix == ".zarr" or (suffix in (*FORMATS, ".pdf") and not output.is_dir())


def _lossless(source: Source, form: ResultForm) -> str:
    file = source.files[0]
    if FORMATS.get(file.suffix.lower()) == "TIFF":
        return file.suffix
    if source.grid and source.grid.times * source.grid.depths > 1:
        return ".tif"
    if volume_format(file):
        suffix = suffix_of(file) if suffix_of(file) in VOLUME_FORMATS else suffix_of(file).removesuffix(".gz")
        return suffix if holds(suffix, form.dtype, form.axes) else ".tif"
    if is_zarr(file) and ".zarr" in form.other_suffixes:
        return ".zarr"
    if holds(".png", form.dtype, form.axes) and not needs_tiff(file, form.most_png_pixels):
        return ".png"
    return ".tif"
