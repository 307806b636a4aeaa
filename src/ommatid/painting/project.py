"""A project: a folder of ordinary files that hold all that was painted on some images."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ommatid.errors import InputError, attempt
from ommatid.images.channels import Channels
from ommatid.io.folders import PROJECT_NAME
from ommatid.io.listing import Listing, find_images
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.locks import locked
from ommatid.io.paths import content_digest, files_of, is_zarr
from ommatid.io.sources import Source
from ommatid.painting.box_table import read_box_table, write_box_table
from ommatid.painting.labels import SUFFIXES, LabelFile
from ommatid.painting.pictures import Pictures
from ommatid.painting.settings import (
    Settings,
    default_class,
    new_settings,
    read_settings,
    relative_path,
    write_settings,
)

_MODEL_NAME = "strokes.model"


class Project:
    """An open one. Hold its ``lock`` to change or to read the labels, the boxes or the settings.

    Attributes
    ----------
    painted : set of int
        The numbers of the images that have a label image.
    changed_planes : set of (int, int)
        The images and planes whose strokes have changed. Whoever learns from them empties it.
    revisions : dict
        By an image's number, how often its strokes have changed.
    on_outside_change : callable
        Called when another program proves to have changed a label image.
    """

    def __init__(self, folder: Path, settings: Settings, pictures: Pictures) -> None:
        self.folder = folder
        self.settings = settings
        self.pictures = pictures
        self.lock = threading.RLock()
        self.model_path = folder / _MODEL_NAME
        self.detector_path = folder / "boxes.model"
        self.boxes = read_box_table(folder / "boxes.csv")
        self.painted = {
            number
            for number in range(len(pictures))
            if any(Path(f"{self._label_stem(number)}{suffix}").exists() for suffix in SUFFIXES)
        }
        self.changed_planes: set[tuple[int, int]] = set()
        self.revisions: dict[int, int] = {}
        self.on_outside_change: Callable[[], None] = lambda: None
        self._labels: dict[int, LabelFile] = {}
        self._saving = threading.Lock()
        self._saved_boxes = list(self.boxes)
        self._saved_settings = settings

    def labels(self, number: int) -> LabelFile:
        """An image's, as its file has them now."""
        picture = self.pictures[number]
        with self.lock:
            if number not in self._labels:
                self._labels[number] = LabelFile(self._label_stem(number), picture)
                is_read, is_read_again = number in self.painted, False
            else:
                # While it is being saved, the file changes and the labels are ahead of it.
                is_read = is_read_again = self._labels[number].is_saved and self._labels[number].follow_file()
            labels = self._labels[number]
            if is_read:
                self.name_classes_up_to(max(int(plane.max()) for plane in labels.planes))
                for plane in range(len(labels.planes)):
                    self.note_change(number, plane)
        if is_read_again:
            self.on_outside_change()
        return labels

    def note_change(self, number: int, plane: int) -> None:
        """That the strokes on this plane of an image are others now."""
        self.painted.add(number)
        self.changed_planes.add((number, plane))
        self.revisions[number] = self.revisions.get(number, 0) + 1

    def save(self) -> None:
        """Write whatever has changed. No edit may come between the start and the end of this."""
        with self._saving:
            settings, boxes = self.settings, list(self.boxes)
            if settings != self._saved_settings:
                write_settings(self.folder, settings)
                self._saved_settings = settings
            if boxes != self._saved_boxes:
                write_box_table(self.folder / "boxes.csv", boxes)
                self._saved_boxes = boxes
            for labels in list(self._labels.values()):
                if not labels.is_saved:
                    labels.save()

    def labels_digest(self) -> str:
        """A hash of the label images on the disk, and of how their images are read."""
        return labels_digest(self.folder, self.settings)

    def _label_stem(self, number: int) -> Path:
        return self.folder / "labels" / self.pictures.listing.images[number].stem

    def name_classes_up_to(self, last: int) -> None:
        """Another program may have painted more classes."""
        classes = self.settings.classes
        more = map(default_class, range(len(classes) + 1, last + 1))
        self.settings = replace(self.settings, classes=(*classes, *more))


def labels_digest(folder: Path, settings: Settings) -> str:
    """Return a hash of a project's label images on the disk, and of how their images are read."""
    labels = folder / "labels"
    facts = (labels.exists() and content_digest(labels), settings.channel, settings.names, settings.axis_options)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def settled_model(folder: Path) -> tuple[Path, dict[str, str]]:
    """Return a project's model file, and its classes' names by their values. Refuse a model that lags its strokes."""
    settings = read_settings(folder)
    path = folder / _MODEL_NAME
    if not path.is_file() or settings.learned != labels_digest(folder, settings):
        raise InputError(
            f"the model of {folder} has not learned all its strokes; "
            f'run "ommatid paint {folder}" until the page says "Up to date"'
        )
    return path, {str(value): paint_class.name for value, paint_class in enumerate(settings.classes, 1)}


@contextmanager
def open_project(
    images: Path,
    folder: Path | None = None,
    *,
    channel: str | None = None,
    axes: str | None = None,
    names: str | None = None,
    pixel_size: tuple[float, ...] = (),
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
        yield Project(folder, settings, Pictures(listing, settings.axis_options))


def _check_keeps_strokes(folder: Path, listing: Listing) -> None:
    """Refuse a new pattern of names under which an image that was painted on would be no image any more."""
    stems = {folder / "labels" / image.stem for image in listing.images}
    for path in files_of(folder / "labels") if (folder / "labels").is_dir() else ():
        if path.suffix in SUFFIXES and path.with_suffix("") not in stems:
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
