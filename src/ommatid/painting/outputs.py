"""Keeping what "Apply to all" has written honest: nothing outdated keeps its name, and nothing edited is replaced."""

import hashlib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from ommatid.io.outputs.record import Record
from ommatid.io.paths import free_name, is_zarr
from ommatid.painting.jobs import OUTPUTS
from ommatid.painting.project import Project
from ommatid.projects.settings import Job

# Projects of format 1 have their counted objects here.
_EARLIER_COUNTS = ("objects", "objects.csv", "object-counts.csv")


def basis_of(project: Project, job: Job) -> str:
    """Return two hashes with a dash between them: of the model and the marks that a job uses, and of the images."""
    settings = project.settings
    if job == "boxes":
        made_from: tuple = tuple(project.boxes)
    elif job == "counts":
        region = tuple(ring.tobytes() for outline in project.region for rings in outline.polygons for ring in rings)
        patches = tuple(sorted((name, patches) for name, patches in project.patches.items() if patches))
        made_from = settings.learned, settings.sizes, region, patches
    else:
        made_from = (settings.learned,)
    return f"{_digest(made_from)}-{_digest(tuple(project.image_stamps))}"


@lru_cache(maxsize=16)
def _digest(facts: tuple) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def is_of_another_model(project: Project, job: Job, basis: str) -> bool:
    """Say whether a job's results may have been made with other marks than this basis has."""
    outcome = project.settings.applied.get(job)
    return outcome is None or outcome.basis.partition("-")[0] != basis.partition("-")[0]


def _files(project: Project, job: Job) -> Iterator[Path]:
    pending = [project.folder / name for name in OUTPUTS[job]]
    while pending:
        path = pending.pop()
        if path.is_dir() and not (is_zarr(path) or path.is_symlink()):
            pending += [below for below in path.iterdir() if not below.name.startswith(".")]
        elif path.exists():
            yield path


def keep_edited_files(project: Project, job: Job) -> list[str]:
    """Give those of a job's files that somebody has changed other names, and say so in a sentence for each."""
    records = cache(Record)
    notes = []
    for path in sorted(_files(project, job)):
        record = records(path.parent)
        if record.find(path) is None and (record.knows(path.name) or path.parent == project.folder):
            kept = path.rename(free_name(path.with_suffix(""), "edited", path.suffix))
            notes.append(f"{path.name} had been changed, so it is kept as {kept.relative_to(project.folder)}")
    return notes


def file_stamps(project: Project, job: Job) -> set[tuple[Path, int]]:
    """Return each of a job's files with the time at which it was written."""
    return {(path, path.stat().st_mtime_ns) for path in _files(project, job)}


def set_aside(project: Project, job: Job, stamps: set[tuple[Path, int]]) -> None:
    """Rename those of a job's results that are still as the ``stamps`` have them. An edited file stays."""
    records = cache(Record)
    for path, _ in stamps & file_stamps(project, job):
        if records(path.parent).find(path):
            path.rename(free_name(path, "outdated"))


def set_aside_other_jobs(project: Project, job: Job) -> None:
    """Set aside all that other jobs have written with an older model."""
    for other in OUTPUTS:
        if other != job and is_of_another_model(project, other, basis_of(project, other)):
            set_aside(project, other, file_stamps(project, other))
            applied = project.settings.applied
            project.change_settings(applied={name: applied[name] for name in applied if name != other})
    for path in (project.folder / name for name in _EARLIER_COUNTS):
        if path.exists():
            path.rename(free_name(path, "outdated"))
