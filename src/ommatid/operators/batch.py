"""Applying an operator to many files: their results' names, resuming, and the cluster."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ommatid.cluster import cluster_map
from ommatid.errors import InputError, attempt
from ommatid.io.folders import Listing
from ommatid.io.naming import name_results
from ommatid.io.outputs import check_outputs, is_zarr
from ommatid.operators.file_job import FileJob, last_change
from ommatid.threads import Progress


def plan_results(job: FileJob, inputs: Listing, output: Path, suffix: str | None, model_path: Path) -> dict[Path, Path]:
    """Where each input's result goes. Refuses names that collide or that are inputs."""
    decoder = job.engine.decoder
    results = name_results(inputs, output, suffix, (np.dtype(decoder.dtype), decoder.axes), zarr=True)
    check_outputs(results.values(), [*inputs.images, model_path], zarr=True)
    return results


def is_done(result: Path, *sources: Path) -> bool:
    """Whether a result exists, and was written after the files that it was made from."""
    if not result.exists():
        return False
    status = result.stat()
    return max(status.st_mtime_ns, status.st_ctime_ns) >= max(map(last_change, sources))


def apply_files(
    job: FileJob, results: Mapping[Path, Path], scheduler: str | None, progress: Progress
) -> Iterator[tuple[Path, InputError | None]]:
    """Yield each input, with its error if it failed. A cluster shares out a Zarr's tiles, and other files whole."""
    with cluster_map(scheduler) if scheduler else nullcontext() as cluster:
        sent_whole = []
        driven_from_here = list(results)
        if cluster:
            sent_whole = [path for path in results if not is_zarr(path)]
            driven_from_here = [path for path in results if is_zarr(path)]
            # The cluster's own threads work side by side, and they may be in another folder.
            on_worker = replace(job, threads=job.threads or 1)
            tasks = [(path.absolute(), results[path].absolute()) for path in sent_whole]
            for done, error in enumerate(cluster(lambda task: attempt(on_worker.run, *task), tasks)):
                progress(done + 1, len(results))
                yield sent_whole[done], error

        for done, path in enumerate(driven_from_here, len(sent_whole)):
            progress(done, len(results))
            within_file = partial(_progress_within, progress, done, len(results))
            yield path, attempt(job.run, path, results[path], cluster, within_file)


def _progress_within(progress: Progress, files_done: int, files: int, tiles_done: int, tiles: int) -> None:
    progress(files_done * tiles + tiles_done, files * tiles)
