"""A studio as the page wants to know it. page/types.d.ts is the other side."""

from typing import Any

import msgspec

from ommatid.operators.model import gives_objects
from ommatid.painting import jobs
from ommatid.painting.display import TILE
from ommatid.painting.finder import BLOCK
from ommatid.painting.outputs import basis_of
from ommatid.painting.pictures import Picture
from ommatid.painting.scenes import OBJECT_BLOCK
from ommatid.painting.studio import Studio
from ommatid.projects.settings import Job, JobOutcome

_AXIS_NAMES = {"I": "Plane", "T": "Time", "Z": "Depth"}


def overview(studio: Studio) -> dict[str, Any]:
    """Return what seldom changes while the project is open."""
    project = studio.project
    return {
        "id": project.settings.id,
        "run": studio.run,
        "earlierRun": studio.earlier_run,
        "folder": str(project.folder.resolve()),
        "images": list(project.pictures.names),
        "tile": TILE,
        "block": BLOCK,
        "objectBlock": OBJECT_BLOCK,
        "view": msgspec.to_builtins(project.settings.view),
        "outputs": jobs.OUTPUTS,
    }


def description(picture: Picture) -> dict[str, Any]:
    """Return the sizes of an image's planes, the axes along which they follow each other, and its channels."""
    first = picture.planes[0]
    info = first.info
    axes = list(zip(map(_AXIS_NAMES.get, info.stack_axes), info.stack_shape, strict=True))
    return {
        "stamp": picture.stamp,
        "sizes": [plane.size for plane in picture.planes],
        "axes": axes if info.plane_count == len(picture.planes) else [("Page", len(picture.planes))],
        "channels": info.names_of_channels or [f"Channel {channel}" for channel in range(first.shape[3])],
    }


def state(studio: Studio) -> dict[str, Any]:
    """Return what changes."""
    serial, project = studio.serial, studio.project
    settings, finder, tutor, applier = project.settings, studio.finder, studio.tutor, studio.applier
    patches = {name: len(patches) for name, patches in project.patches.items() if patches}
    return {
        "serial": serial,
        "imageCount": len(project.pictures),
        "classes": msgspec.to_builtins(settings.classes),
        "painted": project.painted_planes(),
        "revisions": project.revisions.copy(),
        "problems": project.pictures.problems.copy(),
        "notes": list(project.notes),
        "boxes": [{"image": box.image, "label": box.label, "box": box[2:]} for box in project.boxes],
        "model": _model(studio),
        "objects": {
            "version": studio.finisher.finished.version + studio.revision,
            "corrected": patches,
            "sizes": msgspec.to_builtins(settings.sizes),
            "region": [ring.tolist() for outline in project.region for rings in outline.polygons for ring in rings],
        },
        "lessons": {
            "count": settings.lessons,
            "isLearning": not tutor.at_rest.is_set(),
            "progress": tutor.progress,
            "problem": tutor.problem,
        },
        "detector": {
            "learning": finder.is_learning,
            "version": finder.version + studio.revision if finder.detector else 0,
            "problem": finder.problem,
        },
        "applying": {
            "job": applier.job,
            "phase": applier.phase,
            "progress": applier.progress,
            "problem": applier.problem,
        },
        "outcomes": [_outcome(studio, *pair) for pair in settings.applied.items()],
    }


def _model(studio: Studio) -> dict[str, Any]:
    learner, shown = studio.learner, studio.learner.shown
    is_catching_up = learner.phase == "settled" and not studio.is_settled
    return {
        "phase": "learning" if is_catching_up else learner.phase,
        "progress": 1 if is_catching_up else learner.progress,
        "version": shown.version if shown.model else 0,
        "round": shown.round,
        "hasObjects": studio.finisher.finished.network is not None,
        "findsObjects": bool(shown.model and gives_objects(shown.model)),
        "classCount": shown.model.target.class_count if shown.model else 0,
        "hasStart": bool(studio.project.settings.start),
        "problem": learner.problem or studio.finisher.problem,
    }


def _outcome(studio: Studio, job: Job, outcome: JobOutcome) -> dict[str, Any]:
    project, shown = studio.project, studio.learner.shown
    is_retraining = job != "boxes" and shown.version > 0 and not (shown.model and shown.settled_for == project.teaching)
    is_current = outcome.basis == basis_of(project, job) and not is_retraining
    files = [name for name in jobs.READABLE.get(job, ()) if (project.folder / name).is_file()]
    return msgspec.to_builtins(outcome) | {"job": job, "isCurrent": is_current, "files": files}
