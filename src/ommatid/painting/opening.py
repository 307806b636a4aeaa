"""Beginning a project, or going on with one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ommatid.errors import InputError, attempt
from ommatid.images.channels import Channels
from ommatid.io.folders import PROJECT_NAME
from ommatid.io.listing import Listing, find_images
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.locks import locked
from ommatid.io.paths import files_of, is_zarr
from ommatid.io.sources import Source, whole_stem
from ommatid.painting.project import Project
from ommatid.painting.review import review_images
from ommatid.painting.starting import read_start, start_from
from ommatid.projects.files import LABEL_SUFFIXES
from ommatid.projects.settings import new_settings, read_settings, relative_path, write_settings


@contextmanager
def open_project(
    images: Path,
    folder: Path | None = None,
    *,
    channel: str | None = None,
    axes: str | None = None,
    names: str | None = None,
    pixel_size: tuple[float, ...] = (),
    start: Path | None = None,
) -> Iterator[Project]:
    """Go on with a project, or begin one. ``images`` may also be the project itself. No other run can open it."""
    if (images / PROJECT_NAME).is_file():
        if folder and folder.resolve() != images.resolve():
            raise InputError(f"{images} is a project already; leave out -o, or give its images")
        folder, images = images, (images / read_settings(images).images).resolve()
        if not images.exists():
            raise InputError(f"the images of {folder} are no longer at {images}; run: ommatid paint IMAGES -o {folder}")
    folder = folder or Path(f"{images.resolve().stem}-painted")
    is_begun = (folder / PROJECT_NAME).is_file()
    names = names or (read_settings(folder).names if is_begun else None)
    if not images.exists():
        raise InputError(f"{images} does not exist; give one file or one folder")
    listing = find_images(images, folder, pdf=True, names=names)
    _check_folder(folder, images)
    if channel or axes or pixel_size:
        _check_options(listing, channel, AxisOptions(axes=axes).with_sides(pixel_size))
    earlier = start and read_start(start, listing, channel, AxisOptions(axes=axes))

    folder.mkdir(parents=True, exist_ok=True)
    with locked(
        folder / "painting", busy=f"{folder} is open in another ommatid paint; use that one's page, or stop it"
    ):
        stored = read_settings(folder) if (folder / PROJECT_NAME).exists() else new_settings()
        settings = replace(
            stored, images=relative_path(images, folder), channel=channel or stored.channel, axes=axes or stored.axes
        )
        settings = replace(settings, names=names, pixel_size=pixel_size or stored.pixel_size)
        if names != stored.names:
            _check_keeps_strokes(folder, listing)
        if settings != stored:
            write_settings(folder, settings)
        project = Project(folder, settings, listing)
        review_images(project)
        if earlier:
            start_from(project, earlier)
        project.save()
        yield project


def _check_keeps_strokes(folder: Path, listing: Listing) -> None:
    """Refuse a new pattern of names under which an image that was painted on would be no image any more."""
    stems = {folder / "labels" / stem for image in listing.images for stem in (image.stem, whole_stem(image))}
    for path in files_of(folder / "labels") if (folder / "labels").is_dir() else ():
        if path.suffix in LABEL_SUFFIXES and path.with_suffix("") not in stems:
            raise InputError(f"with this --names, {path} would belong to no image; begin another project with -o")


def _check_options(listing: Listing, channel: str | None, options: AxisOptions) -> None:
    """Refuse options that suit none of the first few images, before the project remembers them."""

    def check(image: Source) -> None:
        Channels.choose(open_stack(image, options).info, channel)

    refusals = []
    for image in listing.images[:3]:
        refusals.append(attempt(check, image))
        if refusals[-1] is None:
            return
    raise refusals[0]


def _check_folder(folder: Path, images: Path) -> None:
    """Refuse a place where painting would overwrite anything, or put strokes on other images than their own."""
    if is_zarr(images) and folder.resolve().is_relative_to(images.resolve()):
        raise InputError(f"{folder} lies within an input Zarr; choose another project with -o")
    if (folder / PROJECT_NAME).is_file():
        own_images = folder / read_settings(folder).images
        if own_images.exists() and not own_images.samefile(images):
            raise InputError(f"{folder} is the project of {own_images.resolve()}; choose another with -o")
    elif folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError(f"{folder} holds files and is no ommatid project; choose an empty or new folder with -o")
