"""Writing Matplotlib figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from ommatid.errors import InputError
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_figure(path: Path | None) -> Path | None:
    """Refuse, before any work, a name that `write_figure` could not serve."""
    if path and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path} names no format for a picture; end it with one of {', '.join(_SUFFIXES)}")
    return path


def write_figure(path: PathLike, figure: "Figure") -> None:
    """Write a figure in the format that the suffix names."""
    file_format = Path(path).suffix.removeprefix(".").lower()
    with replacing(path) as partial:
        figure.savefig(partial, format=file_format, dpi=90)
