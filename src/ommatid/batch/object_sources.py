"""The two ways in which an assay gets an image's objects: from a model, or from a label image of any tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ommatid.batch.plan import Task
from ommatid.images.channels import Wanted
from ommatid.images.frame import MappedFrame, cropped
from ommatid.images.sampling import busiest_block
from ommatid.images.stack import Stack
from ommatid.io.open import AxisOptions, open_stack
from ommatid.objects.given_labels import LabelOptions, read_given_labels, stated_calibration
from ommatid.objects.objects import Objects, unmeasured
from ommatid.objects.opening import open_label_file
from ommatid.objects.patch_files import patches_for
from ommatid.threads import Progress, Workers

if TYPE_CHECKING:
    from ommatid.operators.model import Operator
    from ommatid.operators.predictor import Predictor

# A sample is a block of an image with at most these sides.
_SAMPLE_SIDE = 640
_SAMPLE_DEPTH = 24


class ObjectSource(Protocol):
    """Gives the objects of each task, without their measures. It may be sent to another machine."""

    @property
    def settings(self) -> Mapping[str, object]:
        """All that the objects depend on beside the input, as plain values."""

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes that it gives objects, if there are several."""

    @property
    def object_channel(self) -> Wanted | None:
        """The channel of the objects' image in which they were found, if that is known."""

    def open(self, task: Task) -> tuple[Stack, Stack | None]:
        """Return the stack whose frames the objects will have, and the image. Refuse an input that does not suit it."""

    def prepared(self, tasks: Sequence[Task]) -> "ObjectSource":
        """Return it with whatever it has to find once for a whole run."""

    def objects(self, task: Task, workers: Workers, progress: Progress | None, checkpoints: Path | None) -> Objects:
        """Return all of a task's objects. Finished tiles may be kept in a folder of ``checkpoints``."""

    def sample(self, task: Task, workers: Workers) -> Objects:
        """Return enough of a task's objects to judge the noise in them."""


@dataclass(frozen=True)
class ModelSource:
    """Finds objects with a ``model``. Unless it ``separates`` them, each connected piece is one."""

    model: "Operator"
    channel: Wanted | None
    axes: AxisOptions
    separates: bool = True

    @cached_property
    def _predictor(self) -> "Predictor":
        from ommatid.operators.model import make_predictor

        predictor = make_predictor(self.model, split=True, channel=self.channel)
        assert predictor.finder is not None
        return replace(predictor, finder=replace(predictor.finder, separates=self.separates))

    @cached_property
    def settings(self) -> Mapping[str, object]:
        from ommatid.operators.model import operator_to_file

        return {
            "model_checksum": operator_to_file(self.model).checksum(),
            "scale": self.model.magnification.scale,
            "zoom": self.model.magnification.zoom,
            "channel": self.channel,
            "separate": "auto" if self.separates else "none",
            **_axis_settings(self.axes),
        }

    @property
    def class_names(self) -> tuple[str, ...]:
        names = self._predictor.class_names
        return tuple(names) if len(names) > 1 else ()

    @property
    def object_channel(self) -> Wanted | None:
        return self.channel

    def open(self, task: Task) -> tuple[Stack, Stack | None]:
        stack = open_stack(task.source, self.axes)
        plane = self._predictor.intake.take(next(stack.frames(volumes=False)))
        self.model.standardisation.check_form(plane.plane(), plane.name)
        return stack, stack

    def prepared(self, tasks: Sequence[Task]) -> "ModelSource":
        from ommatid.operators.model import at_found_scale

        return replace(self, model=at_found_scale(self.model, [task.source for task in tasks], self.axes, self.channel))

    def objects(self, task: Task, workers: Workers, progress: Progress | None, checkpoints: Path | None) -> Objects:
        stack = open_stack(task.source, self.axes)
        patches = patches_for(stack, task.corrections.path) if task.corrections else ()
        return self._predictor.objects(stack, workers, progress, checkpoints, patches)

    def sample(self, task: Task, workers: Workers) -> Objects:
        frame = next(open_stack(task.source, self.axes).frames(volumes=True))
        block = busiest_block(self._predictor.intake.take(frame), _SAMPLE_SIDE, _SAMPLE_DEPTH)
        return self._predictor.objects(open_stack(cropped(frame, block)), workers)


@dataclass(frozen=True)
class LabelSource:
    """Reads objects with these options for ``labels``. ``channel`` chooses the channels of their images."""

    labels: LabelOptions
    channel: Wanted | None
    axes: AxisOptions
    class_names: tuple[str, ...] = ()
    object_channel: None = None

    @property
    def settings(self) -> Mapping[str, object]:
        return {**vars(self.labels), "channel": self.channel, **_axis_settings(self.axes)}

    def open(self, task: Task) -> tuple[Stack, Stack | None]:
        labels, image, follows_image = open_label_file(task.source, task.image, self.channel, self.axes)
        if image is None:
            return labels, None
        leader = image if follows_image else labels
        calibration = stated_calibration(image.info, labels.info, "Z" in leader.info.axes)
        return leader.map(
            lambda frame: MappedFrame(frame, replace(frame.info, calibration=calibration), np.asarray)
        ), image

    def prepared(self, tasks: Sequence[Task]) -> "LabelSource":
        return self

    def objects(self, task: Task, workers: Workers, progress: Progress | None, checkpoints: Path | None) -> Objects:
        labels, image, follows_image = open_label_file(task.source, task.image, self.channel, self.axes)
        frames = read_given_labels(labels, image, self.labels, workers.local, progress, follows_image=follows_image)
        return unmeasured(frames, image, labels.layout)

    def sample(self, task: Task, workers: Workers) -> Objects:
        return self.objects(task, workers, None, None)


def _axis_settings(axes: AxisOptions) -> dict[str, object]:
    return {
        "axes": axes.axes and axes.axes.upper(),
        "spacing": axes.spacing,
        "pixel_size": axes.pixel_size,
        "dpi": axes.dpi,
    }
