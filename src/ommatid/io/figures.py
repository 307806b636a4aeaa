"""Writing Matplotlib figures."""

from pathlib import Path
from typing import TYPE_CHECKING

from ommatid.errors import InputError
from ommatid.io.outputs import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


def check_figure(path: Path | None) -> Path | None:
    """Refuse, before any work, a name that `write_figure` could not serve."""
    if path and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path} names no format for a picture; end it with one of {', '.join(_SUFFIXES)}")
    return path


def write_figure(path: Path, figure: "Figure") -> None:
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=90)
