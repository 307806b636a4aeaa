"""From a folder of images to the answer, in one call."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ommatid.assays.assay import Assay
from ommatid.batch.assay_run import Answer, AssayInputs, RunOptions, run_into_folder
from ommatid.batch.object_sources import ModelSource
from ommatid.errors import InputError, check_choice
from ommatid.images.channels import Wanted
from ommatid.io.folders import PROJECT_NAME
from ommatid.io.listing import Listing, find_images, note_skipped, with_distinct_stems
from ommatid.io.model_file import model_path
from ommatid.io.open import AxisOptions
from ommatid.io.paths import PathLike
from ommatid.models import load
from ommatid.operators.model import Operator, overruled
from ommatid.operators.targets.base import Value
from ommatid.projects.files import ProjectFiles
from ommatid.projects.settings import read_settings
from ommatid.threads import Progress


def count(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    model: Operator | PathLike = "nuclei",
    assay: Assay | None = None,
    names: str | None = None,
    channel: Wanted | None = None,
    region: PathLike | None = None,
    within: PathLike | None = None,
    by: str | Sequence[str] = (),
    layout: PathLike | None = None,
    separate: Literal["auto", "none"] = "auto",
    scale: float | None = None,
    brightness: str = "auto",
    background: Value | None = None,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    pixel_size: float | tuple[float, float] | None = None,
    dpi: float | None = None,
    outlines: PathLike | None = None,
    file_format: str | None = None,
    ctc: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Answer:
    """Find and measure the objects in files, and write their table, a summary, the labels and a report into a folder.

    Parameters
    ----------
    inputs : str or path-like, or list of them
        Images, folders of them, or globs.
    output : str or path-like
        The folder to write.
    model : Operator, or str or path-like, optional
        A model, its file, or the folder of a painted project. By default it is the ready-made one for nuclei.
        A project brings its corrections, its limits of size and its region.
    assay : ommatid.assays.Assay, optional
        What to measure beside the objects, which to keep, and how to name them.
    names : str, optional
        A pattern for the files' names, as for `ommatid.io.list_images`. Its fields become columns.
    channel : int, str, or list of them, optional
        The channel in which the model looks for objects. All channels are measured.
    region, within : str or path-like, optional
        The region in which objects count, as for `ommatid.assays.in_region`; and labels of their parents, as for
        `ommatid.assays.within`. Each is one file for all images, or a folder with a file under each image's name.
    by : str or list of str, optional
        The fields to summarise by: those of the names or the layout, or ``"class"``. By default each image has a row.
    layout : str or path-like, optional
        A table of what each well holds, as a list or as grids.
    separate : {"auto", "none"}, optional
        With "none", objects that touch are not separated, and each connected piece counts.
    scale, brightness, background, axes, spacing : optional
        As for `ommatid.Operator.apply`.
    pixel_size, dpi : float, optional
        A pixel's side in micrometres, or a scan's pixels an inch. Either goes before what the files state.
    outlines : str or path-like, optional
        A folder for each image's objects as regions for ImageJ and QuPath.
    file_format : str, optional
        The suffix of the label images, such as ``"tif"``. By default it follows each image's.
    ctc : bool, optional
        If the assay tracks objects, also write them in the layout of the Cell Tracking Challenge.
    threads : int, optional
        All cores by default.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    resume : bool, optional
        Keep the results of images that an earlier run has finished with the same settings.
    overwrite : bool, optional
        Allow results to replace files in the folder that ommatid did not write.
    progress : callable, optional
        Called with the work done and the work in all.

    Returns
    -------
    Answer
        With the summary as a DataFrame. An image that fails has a row there, and does not stop the others.

    Raises
    ------
    InputError
        Before any work, if a channel, a column, a field or a region does not fit the images, or a file would be lost.
    """
    check_choice("separate", separate, ("auto", "none"))
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    assay = assay or Assay()
    axis_options = AxisOptions(axes=axes, spacing=spacing, pixel_size=pixel_size, dpi=dpi)
    model_name = "given in Python" if isinstance(model, Operator) else model
    project = _find_project(model)
    if project:
        settings = read_settings(project.folder)
        model = project.settled_model(settings)
        assay = replace(assay, keep=(*settings.sizes.conditions, *assay.keep))
        region = region or (project.region if project.region.is_file() else None)
        if all(path.resolve().is_relative_to((project.folder / settings.images).resolve()) for path in paths):
            names = names or settings.names
            if (spacing, pixel_size, dpi) == (None, None, None):
                axis_options = settings.axis_options
            axis_options = replace(axis_options, axes=axes or settings.axes)

    options = RunOptions(
        region=_path(region),
        within=_path(within),
        by=[by] if isinstance(by, str) else list(by),
        layout=_path(layout),
        outlines=_path(outlines),
        file_format=file_format,
        ctc=ctc,
        threads=threads,
        scheduler=scheduler,
        resume=resume,
        overwrite=overwrite,
    )
    operator = model if isinstance(model, Operator) else load(model, kind="operator")
    operator = overruled(operator, scale, brightness, background, split=True)
    source = ModelSource(operator, channel, axis_options, separate == "auto")
    listing = _list_inputs(paths, Path(output), options, names)
    assay_inputs = AssayInputs(
        listing,
        others=[] if isinstance(model, Operator) else [model_path(model)],
        corrections=project.corrections_of(settings, listing.images) if project else {},
    )
    given = {
        "inputs": paths,
        "model": model_name,
        "corrected_images": len(assay_inputs.corrections) or None,
        "names": names,
        "channel": channel,
        "separate": separate,
        "scale": scale,
        "brightness": brightness,
        "background": background,
        **{name: getattr(axis_options, name) for name in ("axes", "spacing", "pixel_size", "dpi")},
    }
    return run_into_folder(source, assay_inputs, Path(output), assay, options, given, progress)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _find_project(model: Operator | PathLike) -> ProjectFiles | None:
    """Return the painted project that stands for the model, if one does. Refuse any other folder."""
    if isinstance(model, Operator):
        return None
    if (Path(model) / PROJECT_NAME).is_file():
        return ProjectFiles(Path(model))
    if model_path(model).is_dir():
        raise InputError(f"{model} is a folder, but no painted project; give a project, or a model file")
    return None


def _list_inputs(paths: Sequence[Path], output: Path, options: RunOptions, names: str | None) -> Listing:
    """List the images. A mask of the region that lies among them is none of them."""
    partners = [path for path in (options.region, options.within) if path]
    listing = find_images(paths, output, options.outlines, *partners, pdf=True, names=names)
    partner_files = {path.resolve() for path in partners}
    images = [image for image in listing.images if image.path.resolve() not in partner_files] or listing.images
    note_skipped(listing)
    return with_distinct_stems(replace(listing, images=images))
