"""The tasks of a batch. Every result is named and claimed before any work begins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ommatid.io.listing import Listing
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs.atomic import ClaimedFile
from ommatid.io.outputs.claims import Outputs
from ommatid.io.sources import Source

# PNG holds up to 65,535 objects, which a larger image than this may well exceed.
LABELS_FORM = ResultForm("uint16", "YX", (".zarr",), 2048**2)


class Task(NamedTuple):
    """The work on one input.

    Attributes
    ----------
    source : Source
        The input.
    results : mapping of ClaimedFile
        The files that are written for it, by their roles.
    image : Source or None
        If the input is a label image, the image that it labels.
    region, parents : Source or None
        The region in which its objects count, and the labels of the objects that they lie within.
    corrections : Source or None
        The file of a user's corrections of its objects.
    """

    source: Source
    results: Mapping[str, ClaimedFile]
    image: Source | None = None
    region: Source | None = None
    parents: Source | None = None
    corrections: Source | None = None

    @property
    def _partners(self) -> tuple[Source | None, ...]:
        return self.image, self.region, self.parents, self.corrections

    @property
    def sources(self) -> list[Source]:
        """All that it reads."""
        return [source for source in (self.source, *self._partners) if source]

    @property
    def subject(self) -> Source:
        """The image that the tables name."""
        return self.image or self.source

    def absolute(self) -> "Task":
        """Return the task with absolute paths, for a worker that is in another folder."""
        results = {role: replace(result, path=result.path.absolute()) for role, result in self.results.items()}
        others = (source and _absolute(source) for source in self._partners)
        return Task(_absolute(self.source), results, *others)


def _absolute(source: Source) -> Source:
    return replace(source, path=source.path.absolute(), files=tuple(map(Path.absolute, source.files)))


class Destination(NamedTuple):
    """Where the results of one role go: a folder or one file, or None if they are not wanted.

    Without a ``suffix``, each gets a format that loses nothing of a result of this ``form``.
    """

    output: Path | None
    suffix: str | None = None
    form: ResultForm = ResultForm()


def outline_destinations(folder: Path | None) -> dict[str, Destination]:
    """Return the destinations of objects' outlines: a file of GeoJSON, and a set of ImageJ's regions."""
    form = ResultForm(other_suffixes=(".geojson", ".zip"))
    return {"geojson": Destination(folder, ".geojson", form), "regions": Destination(folder, ".zip", form)}


def plan_tasks(
    outputs: Outputs, inputs: Listing, destinations: Mapping[str, Destination], only: Sequence[Source] | None = None
) -> list[Task]:
    """Claim the results of each input, or ``only`` of some. Refuse names that collide, or would lose something."""
    inputs = replace(inputs, images=list(only or inputs.images))
    claimed = {
        role: claim_results(outputs, inputs, output, suffix, form)
        for role, (output, suffix, form) in destinations.items()
        if output
    }
    return [Task(source, {role: results[source] for role, results in claimed.items()}) for source in inputs.images]
