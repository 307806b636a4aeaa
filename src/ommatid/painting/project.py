"""An open project: all that was painted on some images, in memory and on the disk."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ommatid.io.listing import Listing, find_images
from ommatid.io.marks.outlines import read_outlines, write_geojson
from ommatid.io.sources import printable_name
from ommatid.objects.patch_files import PatchFile, read_patches, write_patches
from ommatid.objects.patches import Patch
from ommatid.painting.box_table import read_box_table, write_box_table
from ommatid.painting.labels import LabelFile
from ommatid.painting.pictures import Pictures
from ommatid.projects.files import ProjectFiles
from ommatid.projects.settings import MarkedImage, Settings, default_class, write_settings


class Project:
    """Hold its ``lock`` to change the labels, the boxes, the patches or the settings, or to read the labels.

    Attributes
    ----------
    listing : Listing
        Its images, as they were last listed.
    image_stamps : list of str
        The state of each one's files at that time.
    painted : set of int
        The numbers of the images that have, or have had, a label image.
    changed_planes : set of (int, int)
        The images and planes whose strokes have changed. Whoever learns from them empties it.
    revisions : dict
        By an image's number, how often its strokes have changed.
    patches : dict
        By an image's name, the corrections of its objects.
    region : tuple of Outline
        Objects count only within it, unless it is empty.
    generation : int
        How often marks have been set aside or brought back. All that was learned from them is then void.
    notes : list of str
        What the user should know of that.
    on_outside_change : callable
        Called when another program proves to have changed a label image.
    """

    def __init__(self, folder: Path, settings: Settings, listing: Listing) -> None:
        self.folder = folder
        self.files = ProjectFiles(folder)
        self.settings = self._saved_settings = settings
        self.pictures = Pictures(settings.axis_options)
        self.lock = threading.RLock()
        self.changed_planes: set[tuple[int, int]] = set()
        self.revisions: dict[int, int] = {}
        self.generation = 0
        self.notes: list[str] = []
        self.on_outside_change: Callable[[], None] = lambda: None
        self.region = self._saved_region = tuple(read_outlines(self.files.region) if self.files.region.exists() else ())
        self._saving = threading.Lock()
        self._take_up(listing)
        self.read_marks()

    @property
    def images(self) -> Path:
        """The file or the folder that holds its images."""
        return (self.folder / self.settings.images).resolve()

    @property
    def teaching(self) -> tuple:
        """A value that changes whenever the network should."""
        settings = self.settings
        return (
            self.generation,
            settings.start,
            settings.lessons,
            settings.background,
            sum(self.revisions.copy().values()),
        )

    def list_again(self) -> None:
        """Take up any images that have been added."""
        self._take_up(find_images(self.listing.root, self.folder, pdf=True, names=self.settings.names))

    def _take_up(self, listing: Listing) -> None:
        self.listing = listing
        self.pictures.take_up(listing, {name: marked.stem for name, marked in self.settings.marked.items()})
        numbers = (self.pictures.numbers[printable_name(image)] for image in listing.images)
        self.image_stamps = [self.pictures.stamp(number) for number in numbers]

    def read_marks(self) -> None:
        """Read the boxes and the patches from the disk, and forget the strokes until they are wanted."""
        files, pictures = self.files, self.pictures
        with self.lock:
            self.boxes = self._saved_boxes = read_box_table(files.boxes, pictures.names)
            corrections = {name: files.corrections(marked.stem) for name, marked in self.settings.marked.items()}
            self.patches: dict[str, tuple[Patch, ...]] = {
                name: read_patches(path).patches for name, path in corrections.items() if path.is_file()
            }
            self._saved_patches = self.patches
            self._labels: dict[int, LabelFile] = {}
            self.painted = {
                number for number, stem in enumerate(pictures.stems) if any(map(Path.exists, files.labels(stem)))
            }
            self.revisions = {number: revision + 1 for number, revision in self.revisions.items()}
            self.changed_planes = set()
            self.generation += 1

    def change_settings(self, **changes: Any) -> None:
        """Replace some of the settings, in memory."""
        with self.lock:
            self.settings = replace(self.settings, **changes)

    def note_marked(self, number: int) -> None:
        """Remember which picture an image's marks are made on."""
        name = self.pictures.names[number]
        if name not in self.settings.marked:
            picture = self.pictures[number]
            marked = MarkedImage(self.pictures.stems[number], picture.digest, picture.stamp)
            with self.lock:
                self.change_settings(marked=self.settings.marked | {name: marked})

    def labels(self, number: int) -> LabelFile:
        """Return an image's strokes, as its file has them now."""
        picture = self.pictures[number]
        with self.lock:
            if number not in self._labels:
                self._labels[number] = LabelFile(self.files.labels(self.pictures.stems[number]), picture)
                is_read, is_read_again = bool(self._labels[number].painted), False
            else:
                # While it is being saved, the file changes and the labels are ahead of it.
                is_read = is_read_again = self._labels[number].is_saved and self._labels[number].follow_file()
            labels = self._labels[number]
            for plane, values in enumerate(labels.planes if is_read else ()):
                self.note_change(number, plane, values[values > 0] if plane in labels.painted else values[:0])
        if is_read_again:
            self.on_outside_change()
        return labels

    def note_change(self, number: int, plane: int, values: np.ndarray) -> None:
        """Note that a plane of an image has other strokes now. Any of their new ``values`` without a class gets one."""
        self.painted.add(number)
        self.changed_planes.add((number, plane))
        self.revisions[number] = self.revisions.get(number, 0) + 1
        unnamed = set(np.unique(values).tolist()) - {0, *(each.value for each in self.settings.classes)}
        self.change_settings(classes=(*self.settings.classes, *map(default_class, sorted(unnamed))))

    def painted_planes(self) -> dict[int, list[int]]:
        """Return the planes with strokes, by their images. Of one that has not been read, the first is named."""
        labels = self._labels
        planes = {number: sorted(labels[number].painted) if number in labels else [0] for number in self.painted.copy()}
        return {number: planes[number] for number in sorted(planes) if planes[number]}

    def save(self) -> None:
        """Write whatever has changed. No edit may come between the start and the end of this."""
        with self._saving:
            settings, boxes, patches, region = self.settings, self.boxes, self.patches, self.region
            if settings != self._saved_settings:
                write_settings(self.folder, settings)
                self._saved_settings = settings
            if boxes != self._saved_boxes:
                write_box_table(self.files.boxes, boxes)
                self._saved_boxes = boxes
            for name in (name for name in patches if patches[name] is not self._saved_patches.get(name)):
                marked = settings.marked[name]
                write_patches(self.files.corrections(marked.stem), PatchFile(marked.pixels, patches[name]))
            self._saved_patches = patches
            if region is not self._saved_region:
                write_geojson(self.files.region, region) if region else self.files.region.unlink(missing_ok=True)
                self._saved_region = region
            for labels in list(self._labels.values()):
                if not labels.is_saved:
                    labels.save()
