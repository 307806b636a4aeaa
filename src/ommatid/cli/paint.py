"""``ommatid paint``."""

from pathlib import Path
from typing import Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Channel, Names, PixelSize, count


def paint(
    images: Annotated[Path, typer.Argument(help="An image, a folder of images, or a project.", metavar="IMAGES")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The project's folder. By default IMAGES-painted.", metavar="PROJECT"),
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", help="A model to start from, or nuclei. Its objects show at once.", metavar="MODEL"),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port for the page. By default any free one serves.", metavar="N"),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
    channel: Channel = None,
    axes: Axes = None,
    pixel_size: PixelSize = None,
    names: Names = None,
) -> None:
    """Paint strokes or draw boxes on IMAGES in your browser, and see the result at once."""
    import threading
    import webbrowser

    from ommatid.images.calibration import parse_lengths
    from ommatid.io.listing import note_skipped
    from ommatid.painting.opening import open_project
    from ommatid.painting.server import PageServer, listen
    from ommatid.painting.studio import Studio

    terminal.compile_ahead(None, *(["measuring", "labelling"] if start else ["training", "labelling", "measuring"]))
    sides = () if pixel_size is None else parse_lengths(pixel_size, "--pixel-size")
    with (
        listen(port) as listener,
        open_project(images, output, channel=channel, axes=axes, names=names, pixel_size=sides, start=start) as project,
        Studio(project) as studio,
    ):
        server = PageServer(studio, listener)
        note_skipped(project.listing)
        print(f"Painting on {count(len(project.pictures), 'image')}. All you paint is saved in {project.folder}.")
        print(f"Open {server.guard.address}\nPress Ctrl-C to stop.", flush=True)
        if not no_browser:
            # Some browsers keep their caller waiting until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.guard.one_time_address()], daemon=True).start()
        server.serve_until_stopped()
    print(f"Stopped. To go on: ommatid paint {project.folder}")
