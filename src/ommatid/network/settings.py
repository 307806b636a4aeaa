"""A network as the plain values of a model file. The keys are the format's, whatever the code calls them."""

from typing import Any

from ommatid.network.cell import Cell
from ommatid.network.lattice import Chain, Graph, Grid, Lattice, Pyramid, Tiles
from ommatid.network.network import Network

Settings = dict[str, Any]


def network_to_settings(network: Network) -> Settings:
    """The architecture, without the weights."""
    lattice_kind, lattice = _lattice_to_settings(network.lattice)
    return {
        "cell": _cell_to_settings(network.cell),
        "lattice_kind": lattice_kind,
        "lattice": lattice,
        "iterations": network.iterations,
        "initial_state": network.initial_state,
        "border": "zero",
    }


def network_from_settings(settings: Settings) -> Network:
    """The inverse of `network_to_settings`."""
    return Network(
        cell=_cell_from_settings(settings["cell"]),
        lattice=_lattice_from_settings(settings["lattice_kind"], settings["lattice"]),
        iterations=settings["iterations"],
        initial_state=settings["initial_state"],
    )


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
        first_connector=settings.get("first_connector", 0),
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
    if isinstance(lattice, Graph):
        settings |= {"cells": lattice.cells, "edges": lattice.edges, "shared": lattice.shared}
        return ("chain" if isinstance(lattice, Chain) else "graph"), settings
    if isinstance(lattice, Tiles):
        return "tiles", settings | {"shape": lattice.shape, "side": lattice.side, "joined": lattice.joined}
    if isinstance(lattice, Pyramid):
        return "pyramid", settings | {"spacings": lattice.spacings}
    return "grid", settings


def _lattice_from_settings(kind: str, settings: Settings) -> Lattice:
    neighbours = settings["neighbours"]
    match kind:
        case "grid":
            return Grid(neighbours)
        case "pyramid":
            return Pyramid(neighbours, settings["spacings"])
        case "tiles":
            return Tiles(neighbours, shape=settings["shape"], side=settings["side"], joined=settings["joined"])
        case "graph":
            return Graph(settings["cells"], settings["edges"], neighbours, settings["shared"])
        case "chain":
            return Chain(settings["cells"], neighbours=neighbours, shared=settings["shared"])
    raise ValueError(f"there is no lattice of the kind {kind!r}")
