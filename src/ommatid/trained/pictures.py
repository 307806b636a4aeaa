"""A network's states, iteration by iteration, as a strip or an animation."""

from pathlib import Path
from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.io.figures import check_figure, write_figure
from ommatid.io.outputs.atomic import replacing
from ommatid.io.paths import PathLike
from ommatid.network import Lattice

_MOST_NODES, _MOST_COLUMNS, _MOST_FRAMES = 16, 12, 200
_INCHES = 1.1


def draw_states(path: PathLike, states: np.ndarray, lattice: Lattice) -> None:
    """Draw one item's ``states``, which are (iterations, nodes, cells...)."""
    animated = Path(path).suffix.lower() == ".gif"
    if not animated:
        try:
            check_figure(Path(path))
        except InputError as error:
            raise InputError(f"{error}, or with .gif for an animation") from None
    most = _MOST_FRAMES if animated else _MOST_COLUMNS
    iterations = np.unique(np.linspace(0, len(states) - 1, most).round().astype(int))
    states = states[:, :_MOST_NODES]
    # Each node keeps one scale through the iterations, with white at zero.
    sizes = np.abs(states).max(axis=(0, *range(2, states.ndim)), keepdims=True)
    scaled = states / np.where(sizes > 0, sizes, 1)
    if animated:
        _animate(path, scaled, iterations, lattice)
    else:
        _strip(path, scaled, iterations, lattice)


def _panels(rows: int, columns: int) -> tuple[Any, np.ndarray]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_INCHES * columns + 0.4, _INCHES * rows + 0.6), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []})


def _show(view: Any, values: np.ndarray, lattice: Lattice) -> Any:
    """Show a grid as an image, and any other lattice as cells on a circle, with their links."""
    colours = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1}
    if values.ndim == 2:
        return view.imshow(values, interpolation="nearest", **colours)
    from matplotlib.collections import LineCollection

    angles = 2 * np.pi * np.arange(len(values)) / len(values)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    links = lattice.links(values.shape)
    view.add_collection(LineCollection(places[np.column_stack([links.source, links.target])], color="0.7", lw=0.5))
    view.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), aspect="equal")
    return view.scatter(
        *places.T, c=values, s=min(60, 600 / len(values)), edgecolors="0.3", lw=0.3, zorder=2, **colours
    )


def _strip(path: PathLike, states: np.ndarray, iterations: np.ndarray, lattice: Lattice) -> None:
    figure, views = _panels(states.shape[1], len(iterations))
    for node, row in enumerate(views):
        row[0].set_ylabel(f"node {node}", fontsize=9)
        for view, iteration in zip(row, iterations, strict=True):
            _show(view, states[iteration, node], lattice)
    for view, iteration in zip(views[0], iterations, strict=True):
        view.set_title(f"iteration {iteration + 1}", fontsize=9)
    write_figure(path, figure)


def _animate(path: PathLike, states: np.ndarray, iterations: np.ndarray, lattice: Lattice) -> None:
    import PIL.Image
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure, (views,) = _panels(1, states.shape[1])
    canvas = FigureCanvasAgg(figure)
    shown = [_show(view, values, lattice) for view, values in zip(views, states[0], strict=True)]
    for node, view in enumerate(views):
        view.set_xlabel(f"node {node}", fontsize=9)
    frames = []
    for iteration in iterations:
        figure.suptitle(f"iteration {iteration + 1}", fontsize=10)
        for artist, values in zip(shown, states[iteration], strict=True):
            artist.set_array(values)
        canvas.draw()
        frames.append(PIL.Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    with replacing(path) as partial:
        frames[0].save(partial, "GIF", save_all=True, append_images=frames[1:], duration=400, loop=0)
