"""One file's objects on their way to a label image, and back from it when a run is resumed."""

import base64
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ommatid.errors import InputError
from ommatid.images.stack import Stack
from ommatid.io.open import open_stack
from ommatid.io.outputs.atomic import ClaimedFile, InputChangedError, remove
from ommatid.io.outputs.locks import hidden_name, locked
from ommatid.io.paths import suffix_of
from ommatid.io.write import holds, write
from ommatid.objects.given_labels import reread_labels
from ommatid.objects.objects import Objects, label_frames, unmeasured
from ommatid.operators.predictor import Predictor
from ommatid.threads import Progress, Workers


def find_and_write(
    predictor: Predictor,
    stack: Stack,
    result: ClaimedFile,
    workers: Workers,
    progress: Progress | None,
    *,
    resume: bool,
) -> Objects:
    """Find a stack's objects, and write their labels. All come first, since the labels' type depends on the counts."""
    with checkpoint_folder(result, resume) as folder:
        objects = predictor.objects(stack, workers, progress, folder)
        write_labels(objects, replace(result, notes=_note_classes(predictor, objects)), workers, resume=resume)
    return objects


def write_labels(objects: Objects, result: ClaimedFile, workers: Workers, *, resume: bool) -> None:
    """Write a label image. Refuse a format that cannot hold it."""
    suffix = suffix_of(result.path)
    first = next(label_frames(objects))
    if suffix != ".zarr" and not holds(suffix, first.dtype, first.info.axes):
        contents = f"{first.info.plane_count} planes" if first.info.stack_axes else f"{len(objects):,} objects"
        raise InputError(
            f"{result} cannot hold the {contents} of {first.info.name}; end it with .tif, or add --format tif"
        )
    write(result, label_frames(objects), workers, resume=resume)


def reread(predictor: Predictor, stack: Stack, result: ClaimedFile, workers: Workers) -> Objects:
    """Return what `find_and_write` returned, from the label image that it wrote."""
    assert result.earlier is not None
    frames = reread_labels(open_stack(result.path, values="labels"), stack, workers.local)
    count = sum(len(frame.labels) for frame in frames)
    classes = np.full(count, "".join(predictor.class_names[:1]))
    if result.earlier.notes:
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(result.earlier.notes)), np.uint8)
        classes = np.sort(predictor.class_names)[numbers]
    return unmeasured(frames, stack, stack.layout, classes)


def _note_classes(predictor: Predictor, objects: Objects) -> str:
    """Return each object's class as text for the folder's record, since a label image does not hold the classes."""
    if len(predictor.class_names) == 1:
        return ""
    numbers = np.searchsorted(np.sort(predictor.class_names), objects.table["class"]).astype(np.uint8)
    return base64.b64encode(zlib.compress(numbers.tobytes())).decode("ascii")


@contextmanager
def checkpoint_folder(result: ClaimedFile | None, resume: bool) -> Iterator[Path | None]:
    """Yield a hidden folder beside a Zarr for its finished tiles. It stays after a failure, for a resumed run."""
    if result is None or suffix_of(result.path) != ".zarr":
        yield None
        return
    folder = hidden_name(result.path, "tiles").absolute()
    busy = f"{result} is being written by another run; wait for that, or choose another output"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder, busy=busy):
            job_file = folder / "job"
            if not (resume and job_file.is_file() and job_file.read_text() == result.fingerprint):
                remove(folder)
                folder.mkdir()
                job_file.write_text(result.fingerprint)
            try:
                yield folder
            except InputChangedError:
                remove(folder)
                raise
            remove(folder)
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{result} cannot be written: {cause}; check the folder and its free space") from error
