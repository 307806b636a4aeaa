"""A model together with the choices of one use of it. Python, the commands and the page all apply a model this way."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ommatid.images.blocks import read_window
from ommatid.images.cache import TileCache
from ommatid.images.channels import Intake
from ommatid.images.frame import Frame, frame_of_array
from ommatid.images.gathering import as_array
from ommatid.images.stack import Stack
from ommatid.images.tiles import Tile
from ommatid.objects.classes import ObjectClasses
from ommatid.operators.engine import Engine
from ommatid.operators.predict import predict
from ommatid.threads import Progress, Workers

if TYPE_CHECKING:
    from ommatid.objects.objects import Objects
    from ommatid.objects.patches import Patch
    from ommatid.operators.instances import ObjectFinder

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predictor:
    """Gives a model's results for whole stacks. The objects' kernels are imported only where they are needed.

    Attributes
    ----------
    intake : Intake
        Which of an image's channels go to the engine.
    finder : ObjectFinder or None
        It is there if the results are numbered objects.
    tile : int or None
        The side of the tiles, if the user has chosen one.
    classes : ObjectClasses or None
        The model's names and classifier for its objects, if it has those.
    """

    engine: Engine
    intake: Intake
    finder: "ObjectFinder | None" = None
    tile: int | None = None
    classes: ObjectClasses | None = None

    @property
    def class_names(self) -> list[str]:
        """The names of the classes that its objects can have."""
        assert self.finder is not None
        if self.classes is None:
            return self.finder.classes
        return list(self.classes.counted_names(self.finder.target.ground).values())

    @property
    def takes_volumes(self) -> bool:
        """Whether its result for a volume is other than those for the volume's planes."""
        return self.finder is not None or self.engine.views is not None

    def frames(self, stack: Stack) -> Iterator[Frame]:
        """Yield a stack's planes or volumes as the model takes them, with only its channels."""
        for frame in stack.frames(self.takes_volumes):
            info = frame.info
            if self.engine.views and info.stack_axes == "I" and info.first_plane == 0:
                _log.warning(
                    "%s does not call its planes depths, so each is taken alone; for a volume, give the axes ZYX.",
                    info.name,
                )
            yield self.intake.take(frame)

    def result(self, frame: Frame, workers: Workers) -> Frame:
        """Return the result for one of the `frames`. Objects are found at once, and other results when read."""
        if self.finder:
            return self.finder.find(frame, workers, tile=self.tile)
        return predict(self.engine, frame, workers, tile=self.tile)

    def result_on(self, plane: Frame, window: Tile, workers: Workers) -> np.ndarray:
        """Return the result on one window of a plane, for a picture. Objects are found in that window alone."""
        if self.finder:
            labels = self.result(frame_of_array(plane.plane()[window], plane.name, plane.info.calibration), workers)
            return labels.plane()[:, :]
        prediction = predict(self.engine, (plane.volume if self.engine.views else None) or plane, workers)
        return read_window(prediction.at_depth(plane.depth), window, workers)

    def predictions(self, stack: Stack, workers: Workers) -> Iterator[Frame]:
        """Yield the prediction for each frame, which is measured only when its turn comes."""
        return (predict(self.engine, frame, workers, tile=self.tile) for frame in self.frames(stack))

    def objects(
        self,
        stack: Stack,
        workers: Workers,
        progress: Progress | None = None,
        checkpoint_folder: Path | None = None,
        patches: Sequence["Patch"] = (),
    ) -> "Objects":
        """Find the objects of all frames, with a user's ``patches``. They need not have their measures."""
        from ommatid.objects.naming import with_classes
        from ommatid.objects.objects import unmeasured

        finder = self.finder
        assert finder is not None
        if stack.given_layout and stack.given_layout.is_dask:
            from ommatid.images.dask import dask_map

            workers = Workers(workers.local, workers.threads, dask_map)
        cache = TileCache()
        frames = [
            finder.find(frame, workers, cache, tile=self.tile, progress=progress, checkpoint_folder=checkpoint_folder)
            for frame in self.frames(stack)
        ]
        if self.classes:
            objects = with_classes(frames, stack, patches, self.classes, finder.target.ground, workers.local)
        else:
            objects = unmeasured(frames, stack, stack.layout, np.concatenate(list(map(finder.classes_of, frames))))
        return replace(objects, class_names=tuple(self.class_names) if len(self.class_names) > 1 else ())

    def array(self, stack: Stack, workers: Workers, progress: Progress | None = None) -> Any:
        """Return the result as an array that is laid out like the image. A Dask array gives a Dask array."""
        if self.finder:
            from ommatid.objects.objects import labels_array

            return labels_array(self.objects(stack, workers, progress), workers)
        return as_array(self.predictions(stack, workers), stack.layout, workers, progress)
