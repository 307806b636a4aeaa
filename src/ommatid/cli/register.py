"""``ommatid register``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Overwrite, Threads, count
from ommatid.errors import InputError


def register(
    first: Annotated[
        Path, typer.Argument(help="The reference; or a stack, or a folder of frames.", metavar="REFERENCE|STACK")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file, or a folder for a folder.", metavar="ALIGNED")
    ],
    moving: Annotated[
        Path | None, typer.Argument(help="The image to align to the reference.", metavar="[MOVING]")
    ] = None,
    motion: Annotated[
        Literal["translation", "rigid", "similarity", "affine"],
        typer.Option(case_sensitive=False, help="What may change."),
    ] = "similarity",
    reference: Annotated[
        str, typer.Option(help="For a stack: first, previous, mean, or a frame's number from 0.")
    ] = "first",
    channel: Annotated[
        int | None, typer.Option(help="Measure on this channel, from 0, not on the mean of all.")
    ] = None,
    transforms: Annotated[Path | None, typer.Option(help="Write the transforms to this CSV file.")] = None,
    saved: Annotated[
        Path | None, typer.Option("--apply", help="Measure nothing; apply the transforms in this CSV file.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the overlay before and after, and the drift, here.")
    ] = None,
    nearest: Annotated[bool, typer.Option("--nearest", help="Do not interpolate: for labels and masks.")] = False,
    votes: Annotated[
        Literal["lucas-kanade", "cell"], typer.Option(help="Who votes at the coarse levels.")
    ] = "lucas-kanade",
    axes: Axes = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Align MOVING to REFERENCE, or the frames of STACK to each other."""
    from ommatid.io import read_stack
    from ommatid.io.figures import check_figure
    from ommatid.io.outputs import Outputs
    from ommatid.registration import FailedRegistration, Registration, register_stack
    from ommatid.registration.files import Frames, picture_of
    from ommatid.registration.pair import prepare
    from ommatid.registration.transforms import read_transforms, write_transforms

    if moving and (saved or reference != "first"):
        raise InputError("--apply and --reference go with one stack, not with two images; leave one out")
    frames = Frames(moving or first, output, channel, axes)
    outputs = Outputs([first, saved, *frames.listing.paths], overwrite=overwrite)
    results = frames.claim(outputs)
    outputs.claim(transforms, check_figure(picture))
    terminal.note_skipped(frames.listing)
    anchor = int(reference) if reference.lstrip("-").isdecimal() else reference.lower()
    fixed = (
        picture_of(read_stack(first), channel, first)
        if moving
        else frames[anchor if anchor in range(len(frames)) else 0]
    )
    if saved:
        outcomes = read_transforms(saved, fixed.shape[:2])
        if len(outcomes) != len(frames):
            raise InputError(
                f"{saved} has {count(len(outcomes), 'frame')} but {first} has {len(frames)}; "
                "give the table of a stack as long"
            )
    elif len(frames) == 1 and not moving:
        raise InputError(f"{first} has one frame; give a second image to align, or name the stack's axes with --axes")
    else:
        with terminal.progress_bar("Registering") as advance:
            onto = prepare(fixed, str(first)) if moving else anchor
            outcomes = register_stack(frames, motion, reference=onto, votes=votes, threads=threads, progress=advance)
    outcomes = frames.write(outcomes, results, nearest, threads)
    if transforms:
        write_transforms(transforms, frames.names, outcomes)
    if picture:
        from ommatid.registration.report import draw_registration

        draw_registration(picture, fixed, frames, outcomes)
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, FailedRegistration):
            terminal.complain(f"{frames.describe(index)} is not aligned: {outcome.reason}")
        elif isinstance(outcome, Registration) and len(frames) == 1:
            print(
                "Shift x {:.2f}, y {:.2f}; turn {:.2f} degrees; scale {:.4f}; confidence {:.2f}.".format(
                    *outcome.summary(), outcome.confidence
                )
            )
    if any(outcomes):
        rest = "" if all(outcomes) else " The others are blank in a stack, and left out of a folder."
        print(f"Wrote {sum(map(bool, outcomes))} of {count(len(frames), 'frame')} aligned to {output}.{rest}")
    if not all(outcomes):
        raise typer.Exit(1)
