"""``ommatid measure``, and the summary that it shares with ``apply``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ommatid.cli import terminal
from ommatid.cli.terminal import Axes, Counts, Outlines, Overwrite, Threads

if TYPE_CHECKING:
    from ommatid.objects.census import Census


def measure(
    labels: Annotated[Path, typer.Argument(help="A label image or a mask, or a folder of them.", metavar="LABELS")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write.", metavar="OBJECTS.csv")],
    images: Annotated[
        Path | None, typer.Option(help="Their images, under the same names, for intensities.", metavar="IMAGES")
    ] = None,
    counts: Counts = None,
    outlines: Outlines = None,
    axes: Axes = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the objects in LABELS, from any tool, and print their counts."""
    from ommatid.io.folders import find_images
    from ommatid.io.naming import claim_outlines
    from ommatid.io.outputs.atomic import setting_aside
    from ommatid.io.outputs.claims import Outputs, check_table_name
    from ommatid.io.pairing import pair_files
    from ommatid.objects.census import taking_census
    from ommatid.objects.label_images import measure_file

    listing = find_images(labels, images, outlines)
    pictures = find_images(images, labels, outlines, pdf=True) if images else None
    partners = {own: image for image, own in pair_files(pictures, listing, sparse=True)} if pictures else {}
    outputs = Outputs([*listing.paths, *(pictures.paths if pictures else [])], overwrite=overwrite)
    outputs.claim(check_table_name(output), counts and check_table_name(counts))
    traced = claim_outlines(outputs, listing, outlines)
    terminal.note_skipped(listing)

    files = list(partners) or listing.images
    with taking_census() as census:

        def measure_one(path: Path) -> None:
            image = partners.get(path)
            with setting_aside(*traced.get(path, ())):
                tally = measure_file(path, image, axes, threads, traced.get(path))
            census.add(pictures.name(image) if pictures and image else listing.name(path), tally)

        if done := terminal.each_file("Measuring", files, measure_one):
            report_objects(census, output, counts, outlines)
    terminal.exit_if_any_failed(done, files)


def report_objects(census: "Census", table: Path | None, counts: Path | None, outlines: Path | None) -> None:
    """Write the tables that are wanted, and print each image's count."""
    from ommatid.io.tables.csv_files import write_table

    if table:
        census.write(table)
    if counts:
        write_table(counts, census.count_rows())
    header, *rows = census.count_rows(by_plane=False)
    if len(rows) > 1:
        rows.append(["Total", *(str(sum(int(row[column]) for row in rows)) for column in range(1, len(header)))])
    terminal.print_table([header, *rows])
    if written := [str(path) for path in (table, counts, outlines) if path]:
        print(f"Wrote {', '.join(written)}.")
