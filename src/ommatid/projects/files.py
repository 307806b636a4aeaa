"""Where a project keeps what, and what ``count`` takes from it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ommatid.errors import InputError
from ommatid.io.paths import content_digest
from ommatid.io.sources import Source, as_source, printable_name
from ommatid.objects.patch_files import read_patches
from ommatid.projects.settings import Settings

LABEL_SUFFIXES = (".png", ".tif")


@dataclass(frozen=True)
class ProjectFiles:
    """The paths within a project's ``folder``."""

    folder: Path

    @property
    def boxes(self) -> Path:
        """The table of boxes."""
        return self.folder / "boxes.csv"

    @property
    def detector(self) -> Path:
        """The model that has learned the boxes."""
        return self.folder / "boxes.model"

    @property
    def region(self) -> Path:
        """The outline within which objects count."""
        return self.folder / "region.geojson"

    @property
    def start(self) -> Path:
        """The project's copy of the model that it has started from."""
        return self.folder / "stages" / "start.model"

    def lesson(self, number: int) -> Path:
        """Return the file of the model that has learned from the corrections for this time, from 1."""
        return self.folder / "stages" / f"corrected-{number}.model"

    def labels(self, stem: str) -> list[Path]:
        """Return the path of an image's strokes if it is one plane, and the path if it is a stack."""
        return [self.folder / "labels" / f"{stem}{suffix}" for suffix in LABEL_SUFFIXES]

    def corrections(self, stem: str) -> Path:
        """Return the file of an image's corrected objects."""
        return self.folder / "corrections" / f"{stem}.json"

    def teaching_digest(self, settings: Settings) -> str:
        """Return a hash of all on the disk that the project's model is made from."""
        labels = self.folder / "labels"
        examples = [
            patch
            for marked in settings.marked.values()
            if self.corrections(marked.stem).is_file()
            for patch in read_patches(self.corrections(marked.stem)).patches
            if patch.is_example
        ]
        classes = [(each.value, each.name, each.is_counted) for each in settings.classes]
        reading = settings.channel, settings.names, settings.axis_options
        facts = labels.exists() and content_digest(labels), examples, classes, reading, settings.start, settings.lessons
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def settled_model(self, settings: Settings) -> Path:
        """Return the model's file. Refuse one that lags behind what the user has taught."""
        path = self.folder / settings.model
        if not path.is_file() or settings.learned != self.teaching_digest(settings):
            raise InputError(
                f"the model of {self.folder} has not learned all that was painted; "
                f'run "ommatid paint {self.folder}" until the page says "Up to date"'
            )
        return path

    def corrections_of(self, settings: Settings, images: Iterable[Source]) -> dict[Source, Source]:
        """Return the file of corrections for each image that is one of the project's, or has the name of one."""
        root = (self.folder / settings.images).resolve()
        files = {}
        for image in images:
            path = image.path.parent.resolve() / image.path.name
            name = path.relative_to(root).as_posix() if path.is_relative_to(root) else ""
            marked = settings.marked.get(name) or settings.marked.get(printable_name(image))
            if marked and self.corrections(marked.stem).is_file():
                files[image] = as_source(self.corrections(marked.stem))
        return files
