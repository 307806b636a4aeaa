"""A network as the plain values of a model file. The keys are the format's, whatever the code calls them."""

from typing import Any

import numpy as np

from ommatid.errors import InputError
from ommatid.network.cell import Cell
from ommatid.network.lattice import Chain, Graph, Grid, Pyramid, Tiles
from ommatid.network.links import Lattice, Links
from ommatid.network.network import Network
from ommatid.network.own import MaskedCell, Wired, to_rows

Settings = dict[str, Any]


def network_to_settings(network: Network) -> Settings:
    """Return the architecture, without the weights."""
    lattice_kind, lattice = _lattice_to_settings(network.lattice)
    return {
        "cell": _cell_to_settings(network.cell) | _own_masks(network),
        "lattice_kind": lattice_kind,
        "lattice": lattice,
        "iterations": network.iterations,
        "initial_state": network.initial_state,
        "border": "zero",
    }


def network_from_settings(settings: Settings) -> Network:
    """Make a network from what `network_to_settings` has given."""
    return Network(
        cell=_with_masks(_cell_from_settings(settings["cell"]), settings["cell"]),
        lattice=_lattice_from_settings(settings["lattice_kind"], settings["lattice"]),
        iterations=settings["iterations"],
        initial_state=settings["initial_state"],
    )


def _own_masks(network: Network) -> Settings:
    """Return the masks of a user's own core. Refuse a core that changes anything else."""
    cell = network.cell
    if type(cell) is Cell:
        return {"masks": None}
    plain = _cell_from_settings(_cell_to_settings(cell))
    for name in ("inputs", "size", "window_offsets", "input_columns"):
        if getattr(cell, name) != getattr(plain, name):
            raise InputError(
                f"a {type(cell).__name__} changes {name}, which no model file holds; change only its masks"
            )
    return {"masks": {"cell": to_rows(cell.mask(network.lattice.neighbours)), "readout": to_rows(cell.readout_mask())}}


def _with_masks(cell: Cell, settings: Settings) -> Cell:
    if settings["masks"] is None:
        return cell
    masks = settings["masks"]
    return MaskedCell(**vars(cell), cell_rows=tuple(masks["cell"]), readout_rows=tuple(masks["readout"]))


def _cell_to_settings(cell: Cell) -> Settings:
    return {
        "pixels": cell.pixels,
        "window": cell.window,
        "externals": cell.externals,
        "core": cell.core,
        "nodes": cell.nodes,
        "connectors": cell.connectors,
        "first_connector": cell.first_connector,
        "recurrent": cell.recurrent,
        "activation": cell.activation,
        "bias": cell.bias,
        "per_iteration": cell.per_iteration,
        "outputs": cell.outputs,
        "readout": cell.readout,
        "shortcut": cell.shortcut,
        "hard_limit": cell.hard_limit,
    }


def _cell_from_settings(settings: Settings) -> Cell:
    return Cell(
        pixels=settings["pixels"],
        window=settings["window"],
        externals=settings["externals"],
        core=settings["core"],
        nodes=settings["nodes"],
        connectors=settings["connectors"],
        first_connector=settings["first_connector"],
        recurrent=settings["recurrent"],
        activation=settings["activation"],
        bias=settings["bias"],
        per_iteration=settings["per_iteration"],
        outputs=settings["outputs"],
        readout=settings["readout"],
        shortcut=settings["shortcut"],
        hard_limit=settings["hard_limit"],
    )


def _lattice_to_settings(lattice: Lattice) -> tuple[str, Settings]:
    settings: Settings = {"neighbours": lattice.neighbours}
    if type(lattice) not in (Grid, Pyramid, Tiles, Graph, Chain):
        return "wired", settings | _wiring_to_settings(lattice)
    if isinstance(lattice, Graph):
        settings |= {"cells": lattice.cells, "edges": lattice.edges, "shared": lattice.shared}
        return ("chain" if isinstance(lattice, Chain) else "graph"), settings
    if isinstance(lattice, Tiles):
        return "tiles", settings | {"shape": lattice.shape, "side": lattice.side, "joined": lattice.joined}
    if isinstance(lattice, Pyramid):
        return "pyramid", settings | {"spacings": lattice.spacings, "shared": lattice.shared}
    return "grid", settings


def _wiring_to_settings(lattice: Lattice) -> Settings:
    shape = lattice.fixed_shape
    if shape is None:
        raise InputError(
            f"a {type(lattice).__name__} takes any size, so only its code could say who sees whom; "
            "give it a fixed_shape, or use ommatid.network.Wired"
        )
    links = [np.asarray(column).tolist() for column in lattice.links(shape)]
    return {"shape": shape, "links": links, "sets": lattice.weight_set_of(shape).tolist()}


def _lattice_from_settings(kind: str, settings: Settings) -> Lattice:
    neighbours = settings["neighbours"]
    match kind:
        case "grid":
            return Grid(neighbours)
        case "pyramid":
            return Pyramid(neighbours, settings["spacings"], settings["shared"])
        case "tiles":
            return Tiles(neighbours, shape=settings["shape"], side=settings["side"], joined=settings["joined"])
        case "graph":
            return Graph(settings["cells"], settings["edges"], neighbours, settings["shared"])
        case "chain":
            return Chain(settings["cells"], neighbours=neighbours, shared=settings["shared"])
        case "wired":
            return Wired(settings["shape"], Links(*settings["links"]), neighbours, settings["sets"])
    raise ValueError(f"there is no lattice of the kind {kind!r}")
