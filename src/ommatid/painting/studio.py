"""An open project with the threads that learn from it."""

import logging
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from ommatid.errors import InputError, attempt
from ommatid.painting.applier import Applier
from ommatid.painting.doubt import DoubtFinder, DoubtfulPlace
from ommatid.painting.editor import Editor
from ommatid.painting.edits import ChangeObject, Edit
from ommatid.painting.finder import Finder
from ommatid.painting.finisher import Finisher
from ommatid.painting.found import FoundFrames
from ommatid.painting.learner import Learner
from ommatid.painting.overlay import Overlays
from ommatid.painting.pictures import Picture
from ommatid.painting.project import Project
from ommatid.painting.review import review_images
from ommatid.painting.scenes import Scenes
from ommatid.painting.tutor import Tutor
from ommatid.projects.settings import View

_CLOSING_SECONDS = 5
_log = logging.getLogger(__name__)


class Studio:
    """Use it as a context, which runs its threads.

    Attributes
    ----------
    run, earlier_run : str
        By these a browser knows this run of the server, and the last one before it that changed the project.
    serial : int
        Goes up whenever there may be something new to show.
    on_change : callable
        Is then called, on any thread.
    revision : int
        Goes up with each change of the boxes, the patches, the region or the limits of size.
    """

    def __init__(self, project: Project) -> None:
        self.project = project
        self.run, self.earlier_run = secrets.token_hex(8), project.settings.last_editor
        self.serial = 0
        self.revision = 0
        self.on_change: Callable[[], object] = lambda: None
        self._serial_lock = threading.Lock()
        self._editing = editing = threading.Lock()
        self._searching = threading.Lock()
        found = FoundFrames()
        self.overlays = Overlays()
        self.learner = Learner(project, editing, self.announce)
        self.finisher = Finisher(project, self.learner, found, editing, self.announce)
        self.tutor = Tutor(project, self.learner, found, editing, self.announce)
        self.finder = Finder(project, self.announce)
        self.applier = Applier(project, (self.tutor, self.learner, self.finisher), self.finder, editing, self.announce)
        self.scenes = Scenes(project, self.finisher, found)
        self._editor = Editor(project, self.scenes)
        self._doubts = DoubtFinder(project, self.overlays)
        self._workers = self.applier, self.tutor, self.learner, self.finisher, self.finder
        project.on_outside_change = self.learner.wake
        self.learner.on_shown = self.finisher.wake

    def __enter__(self) -> "Studio":
        for worker in self._workers:
            worker.start()
        self.learner.wake()
        self.finder.wake()
        return self

    def __exit__(self, *error: object) -> None:
        """Let the training end, so that the saved model is the one that the strokes give."""
        self.on_change = lambda: None
        self.applier.close(_CLOSING_SECONDS)
        self.tutor.close(_CLOSING_SECONDS)
        if not self.is_settled and (self.project.painted or self.project.settings.start):
            _log.info("Finishing the training. Press Ctrl-C again to stop without it.")
            with suppress(KeyboardInterrupt):
                self.wait_until_settled()
        for worker in self._workers:
            worker.close(_CLOSING_SECONDS)

    @property
    def is_settled(self) -> bool:
        """Whether the model has learned all that was painted, and is saved."""
        return self.learner.at_rest.is_set() and self.finisher.at_rest.is_set()

    def wait_until_settled(self) -> None:
        """Wait for that."""
        self.learner.at_rest.wait()
        self.finisher.at_rest.wait()

    def announce(self) -> None:
        """Tell the pages that there is something new."""
        with self._serial_lock:
            self.serial += 1
        self.on_change()

    def edit(self, edits: Sequence[Edit]) -> dict[str, str]:
        """Make edits and put them on the disk. Return, by their ids, why any were refused.

        If they cannot be saved this raises `InputError`, and the next call tries again.
        """
        if self.finisher.finished.network is None and any(isinstance(edit, ChangeObject) for edit in edits):
            self.wait_until_settled()
        with self._editing:
            before = self._marks()
            outcomes = {edit.id: attempt(self._editor.apply, edit) for edit in edits}
            self.project.change_settings(last_editor=self.run)
            # Learning need not wait for the disk.
            self._follow(before)
            self.project.save()
        return {name: str(outcome) for name, outcome in outcomes.items() if outcome}

    def _marks(self) -> dict[str, object]:
        project = self.project
        return {
            "teaching": project.teaching,
            "classes": project.settings.classes,
            "patches": project.patches,
            "others": (project.boxes, project.settings.sizes, id(project.region)),
        }

    def _follow(self, before: dict[str, object]) -> None:
        """Wake whoever depends on the marks that have changed."""
        changed = {name for name, marks in self._marks().items() if marks != before[name]}
        self.revision += bool(changed & {"patches", "others"})
        if "teaching" in changed:
            self.learner.wake()
        if changed & {"classes", "patches"}:
            self.finisher.wake()
        if self.finder.is_learning:
            self.finder.wake()
        self.announce()

    def review(self, *, lists_again: bool = False) -> None:
        """Follow the images' files: set aside the marks of those that have changed, and perhaps take up new ones."""
        with self._editing:
            before = self._marks()
            if lists_again:
                self.project.list_again()
            review_images(self.project)
            if self.project.teaching != before["teaching"] or lists_again:
                self._follow(before)

    def open_image(self, number: int) -> Picture:
        """Return an image as its file is now. Refuse one that cannot be painted on."""
        try:
            picture = self.project.pictures.current(number)
            self.review()
            if number in self.project.painted:
                self.project.labels(number)
        except InputError:
            self.announce()
            raise
        return picture

    def remember_view(self, view: View) -> None:
        """Save how the user has set the page."""
        with self._editing:
            self.project.change_settings(view=view)
            self.project.save()

    def next_doubt(self) -> DoubtfulPlace | None:
        """See `DoubtFinder.find`."""
        model = self.learner.shown.model
        with self._searching:
            return self._doubts.find(model) if model else None
