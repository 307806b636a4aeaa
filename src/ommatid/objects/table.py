"""The table of objects, which is a dictionary of columns with one row for each label of each frame."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from ommatid.errors import InputError
from ommatid.images.calibration import microns_a_pixel
from ommatid.images.frame import Frame, volume_of
from ommatid.images.stack import Stack
from ommatid.objects.classes import PLAIN_CLASS
from ommatid.objects.intensities import Columns, background_columns, channel_endings, intensity_columns
from ommatid.objects.label_frame import LabelFrame
from ommatid.objects.measuring import measure_plane, plane_columns
from ommatid.objects.measuring_volumes import VolumeMedians, volume_columns, volume_intensities
from ommatid.threads import Map

# This stands between the names of an object's classes, if it has several.
CLASS_JOINER = " & "


def has_class(classes: np.ndarray, name: str) -> np.ndarray:
    """Say which entries of a column of classes name this one, alone or among others."""
    distinct, places = np.unique(classes, return_inverse=True)
    return np.array(
        [CLASS_JOINER + name + CLASS_JOINER in f"{CLASS_JOINER}{entry}{CLASS_JOINER}" for entry in distinct], bool
    )[places]


def frame_rows(frames: Sequence[LabelFrame]) -> list[slice]:
    """Return the rows of the table that belong to each frame."""
    ends = np.cumsum([len(frame.labels) for frame in frames]).tolist()
    return list(map(slice, [0, *ends], ends))


def frame_times(frames: Sequence[LabelFrame]) -> list[int]:
    """Return each frame's time. A stack that names no time axis counts as a movie."""
    return [frame.info.position.get("T", number) for number, frame in enumerate(frames)]


def size_column(frame: LabelFrame) -> str:
    """Return the name of the column that has an object's count of pixels or voxels."""
    return "volume" if frame.is_volume else "area"


def frame_column(frames: Sequence[LabelFrame]) -> str:
    """Return the name of the column that numbers these frames."""
    return "frame" if frames[0].is_volume else "plane"


def identity_columns(frames: Sequence[LabelFrame], classes: np.ndarray | None = None) -> Columns:
    """Return the columns that say which object each row is."""
    counts = [len(frame.labels) for frame in frames]
    return {
        "label": np.concatenate([frame.labels for frame in frames]),
        "class": np.full(sum(counts), PLAIN_CLASS) if classes is None else classes,
        frame_column(frames): np.repeat(np.arange(len(frames)), counts),
        "t": np.repeat(frame_times(frames), counts),
    }


def with_images(frames: Sequence[LabelFrame], image: Stack | None) -> Iterator[tuple[LabelFrame, Frame | None]]:
    """Yield each frame of labels with the same planes of the image, which may group its planes otherwise."""
    image_planes: Iterator[Frame] = image.frames(volumes=False) if image else iter(())
    for frame in frames:
        planes = list(islice(image_planes, frame.shape[0]))
        yield frame, volume_of(planes) if planes else None


def measure_columns(frames: Sequence[LabelFrame], image: Stack | None, parallel_map: Map) -> Columns:
    """Measure the objects of all frames. An ``image`` with as many planes gives the intensities."""
    return concatenate_tables([_measure_frame(*pair, parallel_map) for pair in with_images(frames, image)])


def _measure_frame(frame: LabelFrame, image: Frame | None, parallel_map: Map) -> Columns:
    measure = _measure_volume if frame.is_volume else _measure_one_plane
    sizes, intensities = measure(frame, image, parallel_map)
    table = sizes | _box_columns(frame)
    if image:
        table |= intensity_columns(intensities, channel_endings(image)) | background_columns(frame, image)
    return table


def _measure_one_plane(frame: LabelFrame, image: Frame | None, parallel_map: Map) -> tuple[Columns, np.ndarray]:
    microns = microns_a_pixel(frame.info.calibration)
    aspect = microns[0] / microns[1] if microns else 1.0
    measures = measure_plane(frame.labellings[0], frame.name, image, parallel_map, aspect=aspect)
    order = np.argsort(frame.plane_labels[0])
    return take_rows(plane_columns(measures, microns), order), measures.intensities[..., order]


def _measure_volume(frame: LabelFrame, image: Frame | None, parallel_map: Map) -> tuple[Columns, np.ndarray]:
    calibration = frame.info.calibration
    if calibration.is_given and not (calibration.spacing and calibration.spacing.in_microns):
        raise InputError(
            f"a pixel's size is given, but {frame.name} is a volume whose planes lie an unknown distance apart; "
            "give a voxel's depth, height and width to --pixel-size, or in Python give spacing"
        )
    medians = VolumeMedians(frame, image.shape[3] if image else 0)
    planes = [
        measure_plane(
            labelling,
            frame.at_depth(depth).name,
            image and image.at_depth(depth),
            parallel_map,
            on_values=partial(medians.add, depth),
        )
        for depth, labelling in enumerate(frame.labellings)
    ]
    rows = np.concatenate([frame.rows_of(depth) for depth in range(frame.shape[0])])
    return volume_columns(planes, rows, calibration.spacing), volume_intensities(planes, rows, medians.medians)


def _box_columns(frame: LabelFrame) -> Columns:
    """Return the first pixel and the sides of each object's bounding box, and whether it reaches the frame's edge."""
    starts, stops = np.moveaxis(frame.bounds, 1, 0)
    axes = [2, 1, 0] if frame.is_volume else [2, 1]
    table = {"touches_border": ((starts == 0) | (stops == frame.shape[:3]))[:, axes].any(axis=1)}
    table |= {f"bbox_{'zyx'[axis]}": starts[:, axis] for axis in axes}
    return table | {f"bbox_{('depth', 'height', 'width')[axis]}": (stops - starts)[:, axis] for axis in axes}


def take_rows(table: Columns, rows: np.ndarray) -> Columns:
    """Return the table with only these rows, in this order."""
    return {name: values[rows] for name, values in table.items()}


def concatenate_tables(tables: Sequence[Columns]) -> Columns:
    """Put tables below each other. A column that one of them lacks, as pages may, is NaN in its rows."""
    if len(tables) == 1:
        return tables[0]
    lengths = [len(next(iter(table.values()))) for table in tables]
    names = dict.fromkeys(name for table in tables for name in table)

    def column(name: str) -> np.ndarray:
        parts = zip(tables, lengths, strict=True)
        return np.concatenate([table[name] if name in table else np.full(length, np.nan) for table, length in parts])

    return {name: column(name) for name in names}
