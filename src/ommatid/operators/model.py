"""A learned image operator: apply it, score it, save it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ommatid.backends import Runner
from ommatid.backends.cpu import CpuRunner
from ommatid.backends.device import DeviceRunner
from ommatid.errors import InputError
from ommatid.images.channels import Channels, Intake, Wanted
from ommatid.images.stack import Stack
from ommatid.intensity.standardisation import Standardisation
from ommatid.io.arrays import Images, is_list
from ommatid.io.model_file import ModelFile, opened
from ommatid.io.open import AxisOptions, open_stack
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike
from ommatid.network import Network
from ommatid.network.settings import network_from_settings, network_to_settings
from ommatid.objects.classes import ObjectClasses
from ommatid.operators.arrays import examples_from_arrays
from ommatid.operators.engine import Engine, Views
from ommatid.operators.export import to_onnx
from ommatid.operators.magnification import Magnification
from ommatid.operators.pairs import Pair
from ommatid.operators.predictor import Predictor
from ommatid.operators.scores import describe_scores
from ommatid.operators.scoring import score_results
from ommatid.operators.summary import Summary
from ommatid.operators.targets import ClassTarget, ObjectTarget, Target, Value, target_from_settings
from ommatid.threads import Progress, Workers, progress_of_part, working

if TYPE_CHECKING:
    from ommatid.objects.objects import Objects


@dataclass(frozen=True, eq=False)
class Operator:
    """A model that gives images, classes or objects. `ommatid.train` makes one, and `ommatid.load` opens it.

    Parameters
    ----------
    network : ommatid.network.Network
        The architecture.
    weights : ndarray of shape (network.layout.size,)
        Its flat weights.
    standardisation : Standardisation
        How stored values become the network's inputs.
    target : Target
        How its outputs become a result. One of classes lists their stored ``values``.
    summary : Summary
        How it was trained: ``steps``, why it came to a ``stop``, and the ``held_out`` scores.
    losses : ndarray of shape (points,)
        The learning curve, at up to 200 evenly spaced points.
    palette : ndarray of uint8, of shape (256, 3), or None
        The colours in which the targets' files showed their values, if they had any.
    channels : Channels or None
        Those of the training images that it takes. With None it takes all channels.
    views : Views or None
        If it has learned from volumes: along how many ``axes`` it looks at one, and the ``reason``.
    magnification : Magnification
        The training images' ``pixel_size`` in micrometres, and the ``zoom`` at which the network saw them.
    object_classes : ObjectClasses or None
        If it was painted: the names of its objects' classes, which of them are counted, and any classifier.
    """

    network: Network
    weights: np.ndarray
    standardisation: Standardisation
    target: Target
    summary: Summary = field(default_factory=Summary)
    losses: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    palette: np.ndarray | None = None
    channels: Channels | None = None
    views: Views | None = None
    magnification: Magnification = field(default_factory=Magnification)
    object_classes: ObjectClasses | None = None

    def apply(
        self,
        image: Images,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        tile: int | None = None,
        device: Any = "cpu",
        split: bool = False,
        scale: float | None = None,
        brightness: str = "auto",
        background: Value | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Do to an image what turned the training inputs into their targets.

        Parameters
        ----------
        image : array_like, or list of array_like
            Of shape (rows, columns), with any stack first and any channels last; of 8 bits, 16 bits or floats;
            and of any size. A Dask array is read once for its statistics.
        channel : int, str, or list of them, optional
            Take these channels, and not those that the model remembers.
        channel_axis : int, optional
            Where the channels are, if they are not last.
        axes : str, optional
            A letter for each axis, such as ``"TCYX"``. C is for channels, S for RGB, and Z for a volume's depth.
        spacing : (float, float, float), optional
            A voxel's depth, height and width. It makes a stack a volume. By default it is as in training.
        threads : int, optional
            All cores by default.
        tile : int, optional
            The side of the tiles, in pixels. Neither this nor ``threads`` changes the result.
        device : str or torch.device, default "cpu"
            Any other, such as ``"cuda"`` or ``"mps"``, goes through PyTorch, which the extra ``gpu`` installs.
            Its rounding differs, so a few labels in ten thousand may too.
        split : bool
            Separate and number the objects of a model of masks or classes. A model of objects always does.
        scale : float, optional
            How many times larger things are than in training. By default the stated pixel sizes decide, if any.
            A `pretrained` model finds it by itself.
        brightness : {"auto", "fixed", "matched", "relative"}
            Overrule the model's rule: give every image the training's offset and gain, or standardise each by itself.
        background : float, or (float, float, float), optional
            With ``split``, the value of the class that holds no objects, in place of the one that the model states.
        progress : callable, optional
            Called with the work done and the work in all. A lazy result reports none.

        Returns
        -------
        ndarray, or list of ndarray
            Laid out like the image, with the targets' type, values and channels. A Dask array gives a Dask array.
            Objects are numbered from 1 in each plane or volume, in 16 bits, or in 32 if there are more.

        Raises
        ------
        InputError
            If the image has other channels than the model, values on another scale, NaN or masked pixels;
            or if the device is missing.
        """
        options = _axis_options(self, channel_axis, axes, spacing)
        model = _sized_for(overruled(self, scale, brightness, background, split), image, options, channel)
        predictor = make_predictor(model, split=split, channel=channel, device=device, tile=tile)
        return _for_each(image, predictor.array, options, threads, progress)

    def find_objects(
        self,
        image: Images,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        tile: int | None = None,
        device: Any = "cpu",
        scale: float | None = None,
        brightness: str = "auto",
        pixel_size: float | tuple[float, float] | None = None,
        background: Value | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Find an image's objects, and measure them. A model of masks or classes has its classes split into objects.

        Parameters
        ----------
        image : array_like, or list of array_like
            As for `apply`. All its channels are measured, and an `ommatid.io.Image` brings its pixel size.
        channel, channel_axis, axes, spacing, threads, tile, device, scale, brightness : optional
            As for `apply`.
        pixel_size : float or (float, float), optional
            A pixel's side, or its height and width, in micrometres. It goes before what the image states.
        background, progress : optional
            As for `apply`.

        Returns
        -------
        Objects, or list of Objects
            With the labels that ``apply(image, split=True)`` gives, and a table with one row for each.

        Raises
        ------
        InputError
            If the model gives images, or `apply` would refuse this one.
        """
        from ommatid.objects.objects import measured

        options = replace(_axis_options(self, channel_axis, axes, spacing), pixel_size=pixel_size)
        model = _sized_for(overruled(self, scale, brightness, background, True), image, options, channel)
        predictor = make_predictor(model, split=True, channel=channel, device=device, tile=tile)

        def find(stack: Stack, workers: Workers, progress: Progress | None) -> "Objects":
            return measured(predictor.objects(stack, workers, progress), workers.local)

        return _for_each(image, find, options, threads, progress)

    def probabilities(
        self,
        image: Images,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        tile: int | None = None,
        device: Any = "cpu",
        scale: float | None = None,
        brightness: str = "auto",
        progress: Progress | None = None,
    ) -> Any:
        """Compute each class's probability at each pixel.

        Parameters
        ----------
        image : array_like, or list of array_like
            As for `apply`.
        channel, channel_axis, axes, spacing, threads, tile, device, scale, brightness, progress : optional
            As for `apply`.

        Returns
        -------
        ndarray of float32, of shape (rows, columns, classes)
            The classes are in the order of ``target.values``, which is that of their stored values.
            They lie where the image's channels do.

        Raises
        ------
        InputError
            If the model gives images, or `apply` would refuse this one.
        """
        predictor = make_predictor(
            overruled(self, scale, brightness), probabilities=True, channel=channel, device=device, tile=tile
        )
        return _for_each(image, predictor.array, _axis_options(self, channel_axis, axes, spacing), threads, progress)

    def score(
        self,
        image: Images,
        target: Images,
        *,
        channel: Wanted | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Sequence[float] | None = None,
        threads: int | None = None,
        split: bool = False,
        scale: float | None = None,
        brightness: str = "auto",
        background: Value | None = None,
        progress: Progress | None = None,
    ) -> dict[str, float]:
        """Compare the result for an image with what it should be.

        Parameters
        ----------
        image, target : array_like, or list of array_like
            As `ommatid.train` takes them. The scores of several are averaged.
        channel, channel_axis, axes, spacing, threads, split, scale, brightness, background, progress : optional
            As for `apply`.

        Returns
        -------
        dict
            For classes, ``dice`` and ``accuracy`` in percent. For images, ``psnr`` in dB and ``rmse`` in stored values.
            For objects, over all images together and in percent: ``f1`` at an intersection over union of 0.5, its
            ``mean_f1`` up to 0.9, and the ``count_error``; and how many ``objects`` there are, and were ``found``.

        Raises
        ------
        InputError
            If the two differ in size, the target holds what the model cannot give, or `apply` refuses the image.
        """
        options = _axis_options(self, channel_axis, axes, spacing)
        examples = examples_from_arrays(image, target, self.target.kind_option, intake_of(self, channel), options)
        model = _sized_for(overruled(self, scale, brightness, background, split), image, options, channel)
        return score_pairs(model, examples.pairs, threads, split=split, progress=progress)

    def export(self, path: PathLike) -> None:
        """Write the model as an ONNX file, with its standardisation inside.

        Parameters
        ----------
        path : str or path-like
            The file appears whole or not at all.

        Raises
        ------
        InputError
            If the extra ``ommatid[onnx]`` is missing, or the file cannot be written.
        """
        content = to_onnx(self.standardisation, self.network.program, self.weights, self.target, self.magnification)
        with replacing(path) as partial:
            partial.write_bytes(content)

    def describe(self) -> dict[str, str]:
        """Sum the model up in words.

        Returns
        -------
        dict
            The facts that ``ommatid info`` prints, under their headings.
        """
        count = self.standardisation.channels
        inputs = {1: "grey (colour is converted)", 3: "colour"}.get(count, f"{count} channels")
        if self.channels and (not self.channels.are_all or not self.standardisation.colour):
            inputs = self.channels.describe()
        summary = self.summary
        facts = {
            "Kind": "image operator",
            "About": summary.about,
            "Inputs": inputs if summary.about else f"{inputs}, trained on {' and '.join(self.standardisation.types)}",
            "Brightness": self.standardisation.describe(),
            "Magnification": self.magnification.describe(),
            "Outputs": self.target.describe(),
            "Background": self.target.describe_background(),
            "Network": str(self.network),
            "Sees": f"up to {self.network.halo / _seen_at(self).zoom:.0f} pixels in each direction",
            "Training": f"{summary.pairs} pairs, effort {summary.effort}, seed {summary.seed}",
            "Steps": f"{summary.steps:,}, stop: {summary.stop}",
            "Flips and turns": f"{len(summary.symmetries)} of 8 used",
            "Held-out score": describe_scores(summary.held_out) or "none; no pixels could be held out",
        }
        if self.object_classes and isinstance(self.target, ClassTarget):
            facts["Counted classes"] = self.object_classes.describe(self.target.ground)
        if self.views:
            facts["Volumes"] = self.views.describe()
        if summary.noise:
            facts |= {"Training": facts["Training"].replace("pairs", "noisy images"), "Found": summary.noise}
            del facts["Held-out score"]
        return {heading: fact for heading, fact in facts.items() if fact}

    def save(self, path: PathLike) -> None:
        """Write the model as one safetensors file, which `ommatid.load` opens.

        Parameters
        ----------
        path : str or path-like
            Any name. The file appears whole or not at all.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        operator_to_file(self).write(path)


def operator_to_file(model: Operator) -> ModelFile:
    """Return all that is saved of a model."""
    settings = {
        "network": network_to_settings(model.network),
        "standardisation": model.standardisation.to_settings(),
        "coding": model.target.to_settings(),
        "summary": model.summary.to_settings(),
        "channels": model.channels and model.channels.to_settings(),
        "views": model.views and model.views._asdict(),
        "magnification": {key: getattr(model.magnification, key) for key in ("pixel_size", "zoom", "finds_scale")},
    }
    if model.object_classes:
        settings["object_classes"] = msgspec.to_builtins(model.object_classes)
    arrays = {"weights": model.weights, "losses": model.losses}
    if model.palette is not None:
        arrays["palette"] = model.palette
    return ModelFile("operator", settings, arrays)


def operator_from_file(file: ModelFile) -> Operator:
    """Make a model of what `operator_to_file` has returned."""
    channels, views = file.settings["channels"], file.settings["views"]
    return Operator(
        network=network_from_settings(file.settings["network"]),
        weights=file.arrays["weights"],
        standardisation=Standardisation.from_settings(file.settings["standardisation"]),
        target=target_from_settings(file.settings["coding"]),
        summary=Summary.from_settings(file.settings["summary"]),
        losses=file.arrays["losses"],
        palette=file.arrays.get("palette"),
        channels=channels and Channels.from_settings(channels),
        views=views and Views(**views),
        magnification=Magnification(**file.settings["magnification"]),
        object_classes=msgspec.convert(file.settings.get("object_classes"), ObjectClasses | None),
    )


def open_operator(path: PathLike) -> Operator:
    """Open a saved operator. Refuse any other kind of model."""
    with opened(path) as file:
        if file.kind == "operator":
            return operator_from_file(file)
    raise InputError(f"{path} is a model of the kind {file.kind!r}; give one that ommatid train wrote")


def make_engine(model: Operator, *, probabilities: bool = False, device: Any = "cpu") -> Engine:
    """Return the engine that gives a model's results, or its classes' probabilities."""
    runner: Runner = CpuRunner(model.network, model.weights)
    if str(device).lower() != "cpu":
        # Float16 is too coarse for an image's values, and inputs that are not clipped could overflow it.
        half = model.target.class_count > 0 and model.standardisation.relative
        runner = DeviceRunner(model.network.program, model.weights, str(device), half)
    engine = Engine(model.standardisation, runner, model.target, model.views, magnification=_seen_at(model))
    if probabilities:
        return replace(engine, decoder=model.target.probabilities())
    return replace(engine, palette=model.palette, keeps_channel_names=bool(model.summary.noise))


def _seen_at(model: Operator) -> Magnification:
    """Return the model's magnification, with any reduction that the size of its objects has called for."""
    return model.magnification._replace(zoom=model.magnification.zoom * model.target.zoom)


def overruled(
    model: Operator,
    scale: float | None = None,
    brightness: str = "auto",
    background: Value | None = None,
    split: bool = False,
) -> Operator:
    """Return the model as these options of `Operator.apply` change it. Refuse those that cannot take effect."""
    target = model.target if background is None else model.target.with_background(background)
    if background is not None and not split:
        raise InputError(
            "background says which class holds no objects, but none are wanted; add --split, or leave it out"
        )
    return replace(
        model,
        standardisation=model.standardisation.overruled(brightness),
        target=target,
        magnification=model.magnification.at_scale(scale),
    )


def at_found_scale(model: Operator, inputs: Sequence[Any], options: AxisOptions, channel: Wanted | None) -> Operator:
    """Return the model at the size that suits a run's files or arrays, if it finds that itself and none is given."""
    if not model.magnification.finds_scale or model.magnification.scale:
        return model
    from ommatid.operators.scale_search import find_magnification, sample_planes

    samples = sample_planes(inputs, options, intake_of(model, channel))
    return replace(model, magnification=find_magnification(make_engine(model), samples))


def _sized_for(model: Operator, images: Images, options: AxisOptions, channel: Wanted | None) -> Operator:
    return at_found_scale(model, list(images) if is_list(images) else [images], options, channel)


def gives_objects(model: Operator, split: bool = False) -> bool:
    """Say whether a model's results are numbered objects."""
    return split or isinstance(model.target, ObjectTarget)


def make_predictor(
    model: Operator,
    *,
    probabilities: bool = False,
    split: bool = False,
    channel: Wanted | None = None,
    device: Any = "cpu",
    tile: int | None = None,
) -> Predictor:
    """Return what applies a model with these options of `Operator.apply`. Refuse those that cannot take effect."""
    engine = make_engine(model, probabilities=probabilities, device=device)
    finder = None
    if gives_objects(model, split):
        from ommatid.operators.instances import ObjectFinder

        finder = ObjectFinder.of(engine)
    return Predictor(engine, intake_of(model, channel), finder, tile and int(tile), model.object_classes)


def intake_of(model: Operator, wanted: Wanted | None) -> Intake:
    """Return how the model gets its channels, unless the user wants others."""
    standardisation = model.standardisation
    return Intake(wanted, model.channels, is_grey=standardisation.channels == 1 and not standardisation.mixes_channels)


def _axis_options(
    model: Operator, channel_axis: int | None, axes: str | None, spacing: Sequence[float] | None
) -> AxisOptions:
    expected_channels = model.channels.total if model.channels else model.standardisation.channels
    return AxisOptions(channel_axis, axes, spacing, expected_channels)


def _for_each(
    images: Images,
    work: Callable[[Stack, Workers, Progress | None], Any],
    options: AxisOptions,
    threads: int | None,
    progress: Progress | None,
) -> Any:
    """Return the result of ``work`` on an image or a stack, or a list of results for a list."""
    with working(threads) as workers:
        if not is_list(images):
            return work(open_stack(images, options), workers, progress)
        stacks = (open_stack(image, options, name=f"image {number}") for number, image in enumerate(images))
        return [work(stack, workers, progress_of_part(progress, n, len(images))) for n, stack in enumerate(stacks)]


def score_pairs(
    model: Operator,
    pairs: Sequence[Pair],
    threads: int | None,
    *,
    split: bool = False,
    progress: Progress | None = None,
) -> dict[str, float]:
    """Do as `Operator.score` does, with the pairs' names in any message."""
    predictor = make_predictor(model, split=split)
    with working(threads) as workers:
        return score_results(predictor, ObjectTarget() if split else model.target, pairs, workers, progress)
