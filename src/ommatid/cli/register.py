"""``ommatid register``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.help import RESEARCH
from ommatid.cli.terminal import Axes, Names, Overwrite, Spacing, Threads, count
from ommatid.errors import InputError

if TYPE_CHECKING:
    from ommatid.io.sources import Source
    from ommatid.registration.files.frames import MovingFrames
    from ommatid.registration.results import Outcome

Motion = Literal["translation", "rigid", "similarity", "affine", "projective", "elastic"]


def register(
    first: Annotated[
        Path,
        typer.Argument(help="The reference; or a stack, or a folder or a glob of frames.", metavar="REFERENCE|STACK"),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file, or a folder for a folder.", metavar="ALIGNED")
    ],
    moving: Annotated[
        list[Path] | None, typer.Argument(help="The images to align to the reference.", metavar="[MOVING]...")
    ] = None,
    motion: Annotated[
        Motion | None,
        typer.Option(
            case_sensitive=False,
            help="What may change. By default a similarity for a pair, and for a stack the simplest that fits.",
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            help="For a stack: first, previous, mean, or a frame's number from 0. By default frames are linked "
            "to their neighbours and to earlier frames."
        ),
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(
            help="Measure on this channel, by name or by number from 0, not on the mean of all.", metavar="CHANNEL"
        ),
    ] = None,
    crop: Annotated[bool, typer.Option("--crop", help="Keep only the area that all frames cover.")] = False,
    transforms: Annotated[Path | None, typer.Option(help="Write the transforms here.", metavar="TABLE.csv")] = None,
    saved: Annotated[
        Path | None, typer.Option("--apply", help="Measure nothing; apply these saved transforms.", metavar="TABLE.csv")
    ] = None,
    picture: Annotated[
        Path | None, terminal.picture_option("a pair's overlay, or a stack's mean and its drift,")
    ] = None,
    nearest: Annotated[bool, typer.Option("--nearest", help="Do not interpolate: for labels and masks.")] = False,
    votes: Annotated[
        Literal["lucas-kanade", "cell"],
        typer.Option(help="The method that matches the images at the coarse levels.", rich_help_panel=RESEARCH),
    ] = "lucas-kanade",
    axes: Axes = None,
    spacing: Spacing = None,
    names: Names = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Align MOVING to REFERENCE, or the frames of STACK to each other."""
    from ommatid.io.figures import check_figure
    from ommatid.io.listing import find_images, note_skipped
    from ommatid.io.naming import earlier_results
    from ommatid.io.open import open_stack
    from ommatid.io.outputs.atomic import setting_aside
    from ommatid.io.outputs.claims import Outputs
    from ommatid.io.outputs.summaries import EarlierSummaries
    from ommatid.registration import write_transforms
    from ommatid.registration.files import job
    from ommatid.registration.files.aligning import Aligner, claim_aligned, set_aside
    from ommatid.registration.files.frames import MovingFrames
    from ommatid.registration.inputs import mean_plane, single_plane
    from ommatid.registration.stacks.api import StackJob
    from ommatid.threads import thread_count, thread_map

    anchor = _anchor(reference)
    if moving and (saved or anchor not in (None, "first")):
        raise InputError("--apply and --reference go with one stack, not with two images; leave one out")
    options = terminal.axis_options(axes, spacing)
    listing = find_images(moving or first, output, names=names, refused_sets=("channel",))
    # The pattern is that of the moving images, so the reference stands alone.
    fixed_image = _only_image(first) if moving else None
    outputs = Outputs([*(fixed_image.files if fixed_image else ()), saved, *listing.paths], overwrite=overwrite)
    outputs.claim(transforms, check_figure(picture))
    try:
        frames = MovingFrames(listing, channel, options, indices=nearest)
    except InputError:
        # The only input cannot be read, so nothing that an earlier run made of it may pass for new.
        earlier_aligned = earlier_results(listing.images, output)
        with EarlierSummaries(transforms, picture), setting_aside(*earlier_aligned):
            raise
    results = claim_aligned(frames, output, outputs)
    note_skipped(frames.listing)
    if frames.is_one_image:
        # A wrong channel is one mistake, and not one for each frame.
        frames.measured(0)

    with EarlierSummaries(transforms, picture) as earlier:
        fixed = None
        with thread_map(thread_count(threads)) as each:
            with terminal.progress_bar("Registering") as advance:
                stack_job = StackJob(motion, anchor, votes, threads, advance)
                if saved:
                    outcomes = job.from_table(frames, saved)
                    grid = None
                elif fixed_image:
                    stored = open_stack(fixed_image, values="copy")
                    fixed = single_plane(stored, channel)
                    outcomes = job.onto_reference(frames, fixed, str(first), stack_job, each)
                    grid = stored.info.calibration
                else:
                    outcomes = job.among_themselves(frames, stack_job)
                    grid = job.grid_of(frames, outcomes, anchor)
            if any(outcomes):
                outcomes = Aligner(frames, outcomes, grid, nearest, crop).write(results, each)
        outcomes = set_aside(outcomes, results)

        if transforms:
            write_transforms(transforms, outcomes, frames.names)
        if picture:
            from ommatid.registration.report import draw_pair, draw_stack

            if fixed is not None and len(frames) == 1:
                draw_pair(picture, fixed, mean_plane(frames.measured(0)), outcomes[0])
            else:
                draw_stack(picture, lambda number: mean_plane(frames.measured(number)), outcomes)
        if any(outcomes):
            earlier.discard()
    _report(frames, outcomes, output, has_chosen=not (motion or moving or saved))
    if not all(outcomes):
        raise typer.Exit(1)


def _only_image(path: Path) -> "Source":
    from ommatid.io.listing import find_images

    images = find_images(path, pdf=True, refused_sets=()).images
    if len(images) > 1:
        raise InputError(f"{path} holds {len(images)} images, but the reference is one; give one, such as {images[0]}")
    return images[0]


def _anchor(reference: str | None) -> str | int | None:
    if reference is None:
        return None
    return int(reference) if reference.lstrip("-").isdecimal() else reference.lower()


def _report(frames: "MovingFrames", outcomes: Sequence["Outcome"], output: Path, *, has_chosen: bool) -> None:
    from ommatid.registration import FailedRegistration, Registration

    for number, outcome in enumerate(outcomes):
        if isinstance(outcome, FailedRegistration):
            terminal.complain(f"{frames.describe(number)} is not aligned: {outcome.reason}")
    good = [outcome for outcome in outcomes if isinstance(outcome, Registration)]
    if not good:
        return
    if len(frames) == 1:
        x, y, degrees, scale = good[0].summary()
        confidence = good[0].confidence
        print(
            f"Shift x {x:.2f}, y {y:.2f}; turn {degrees:.2f} degrees; scale {scale:.4f}; confidence {confidence:.2f}."
        )
    if has_chosen:
        motions = " or ".join(dict.fromkeys(outcome.motion for outcome in good))
        print(f"Motion: {motions}, the simplest that the frames bear out.")
    rest = "" if all(outcomes) else " The others are blank in a stack, and left out of a folder."
    print(f"Wrote {len(good)} of {count(len(frames), 'frame')} aligned to {output}.{rest}")
