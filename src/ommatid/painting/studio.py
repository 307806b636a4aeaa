"""An open project with the threads that learn from it, and all of it as the page wants to know it."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, get_args

from ommatid.errors import InputError, attempt
from ommatid.painting.applier import Applier, Tool
from ommatid.painting.display import TILE
from ommatid.painting.doubt import DoubtFinder, Place
from ommatid.painting.edits import Edit, Editor
from ommatid.painting.finder import BLOCK, Finder
from ommatid.painting.learner import Learner
from ommatid.painting.overlay import Overlays
from ommatid.painting.project import Project

_CLOSING_SECONDS = 5
_MOST_FAILURES_SHOWN = 20


class Studio:
    """Use it as a context, which runs its threads.

    Attributes
    ----------
    serial : int
        Goes up whenever `state` may have changed.
    on_change : callable
        Is then called, on any thread.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.serial = 0
        self.on_change: Callable[[], object] = lambda: None
        self._serial_lock = threading.Lock()
        self._editing = threading.Lock()
        self._searching = threading.Lock()
        self._editor = Editor(project)
        self.overlays = Overlays()
        self._doubts = DoubtFinder(project, self.overlays)
        self.learner = Learner(project, self._editing, self.announce)
        self.finder = Finder(project, self.announce)
        self.applier = Applier(project, self.learner, self.finder, self.announce)
        project.on_outside_change = self.learner.wake

    def __enter__(self) -> "Studio":
        for worker in (self.learner, self.finder, self.applier):
            worker.start()
        self.learner.wake()
        self.finder.wake()
        return self

    def __exit__(self, *error: object) -> None:
        self.on_change = lambda: None
        for worker in (self.applier, self.learner, self.finder):
            worker.close(_CLOSING_SECONDS)

    def announce(self) -> None:
        """Tell the pages that there is something new."""
        with self._serial_lock:
            self.serial += 1
        self.on_change()

    def edit(self, edits: Sequence[Edit]) -> dict[str, str]:
        """Make edits and put them on the disk. Gives, by their ids, why any were refused.

        If they cannot be saved this raises `InputError`, and the next call tries again.
        """
        project = self.project
        with self._editing:
            revisions, background = dict(project.revisions), project.settings.background
            outcomes = {edit.id: attempt(self._editor.apply, edit) for edit in edits}
            # Learning need not wait for the disk. A class's name may make it the background.
            if project.revisions != revisions or project.settings.background != background:
                self.learner.wake()
            if self.finder.is_learning:
                self.finder.wake()
            self.announce()
            project.save()
        return {name: str(outcome) for name, outcome in outcomes.items() if outcome}

    def next_doubt(self) -> Place | None:
        """See `DoubtFinder.find`."""
        model = self.learner.shown.model
        with self._searching:
            return self._doubts.find(model) if model else None

    def overview(self) -> dict[str, Any]:
        """What stays the same while the project is open."""
        return {
            "id": self.project.settings.id,
            "folder": str(self.project.folder.resolve()),
            "images": self.project.pictures.names,
            "tile": TILE,
            "block": BLOCK,
            "commands": {tool: self.applier.command(tool) for tool in get_args(Tool)},
            "outputs": {tool: str(path) for tool, path in self.applier.outputs.items()},
        }

    def describe(self, number: int) -> dict[str, Any]:
        """The sizes of an image's planes, and its channels. Refuses one that cannot be painted on."""
        project = self.project
        try:
            picture = project.pictures[number]
            if number in project.painted:
                project.labels(number)
        except InputError:
            self.announce()
            raise
        first = picture.planes[0]
        unnamed = [f"Channel {channel}" for channel in range(first.shape[3])]
        return {"sizes": [plane.size for plane in picture.planes], "channels": first.info.names_of_channels or unnamed}

    def state(self) -> dict[str, Any]:
        """What changes."""
        project, learner, finder, applier = self.project, self.learner, self.finder, self.applier
        serial, shown = self.serial, learner.shown
        return {
            "serial": serial,
            "classes": [{"name": own.name, "colour": own.colour} for own in project.settings.classes],
            "painted": sorted(project.painted.copy()),
            "revisions": project.revisions.copy(),
            "problems": project.pictures.problems.copy(),
            "boxes": [{"image": box.image, "label": box.label, "box": box[2:]} for box in project.boxes],
            "model": {
                "phase": learner.phase,
                "progress": learner.progress,
                "version": shown.version if shown.model else 0,
                "round": shown.round,
                "problem": learner.problem,
            },
            "detector": {
                "learning": finder.is_learning,
                "version": finder.version if finder.detector else 0,
                "problem": finder.problem,
            },
            "applying": {
                "tool": applier.tool,
                "phase": applier.phase,
                "progress": applier.progress,
                "written": applier.written,
                "failed": len(applier.failures),
                "failures": applier.failures[:_MOST_FAILURES_SHOWN],
                "problem": applier.problem,
            },
        }
