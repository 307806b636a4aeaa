"""The tasks of a batch. Every result is named and claimed before any work begins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ommatid.io.folders import Listing
from ommatid.io.naming import ResultForm, claim_results
from ommatid.io.outputs.atomic import Result
from ommatid.io.outputs.claims import Outputs


class Task(NamedTuple):
    """The work on one input.

    Attributes
    ----------
    name : str
        What tables call the input.
    path : Path
        The input's file.
    results : mapping of Result
        The files that are written for it, by their roles.
    image : Path or None
        If the input is a label image, the image that it labels.
    """

    name: str
    path: Path
    results: Mapping[str, Result]
    image: Path | None = None

    def absolute(self) -> "Task":
        """Return the task with absolute paths, for a worker that is in another folder."""
        results = {role: replace(result, path=result.path.absolute()) for role, result in self.results.items()}
        return Task(self.name, self.path.absolute(), results, self.image and self.image.absolute())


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
    outputs: Outputs, inputs: Listing, destinations: Mapping[str, Destination], only: Sequence[Path] | None = None
) -> list[Task]:
    """Claim the results of each input, or ``only`` of some. Refuse names that collide, or would lose something."""
    inputs = replace(inputs, images=list(only or inputs.images))
    claimed = {
        role: claim_results(outputs, inputs, output, suffix, form)
        for role, (output, suffix, form) in destinations.items()
        if output
    }
    return [
        Task(inputs.name(path), path, {role: results[path] for role, results in claimed.items()})
        for path in inputs.images
    ]
