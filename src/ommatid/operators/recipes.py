"""The network and the training budget: what each effort means, and what the user may change."""

from dataclasses import dataclass, replace

from ommatid.errors import InputError, check_choice
from ommatid.network import Grid, Network, Pyramid
from ommatid.network.cell import image_cell
from ommatid.trainers import BPTT, PSO, UKF, Trainer, check_size, find_trainer

EFFORTS = ("quick", "standard", "thorough")

# Classes need context, which coarse iterations give cheaply. Images need detail.
_FINE = (1, 1, 2, 4, 2, 1, 1)
_DEEP = (1, 2, 2, 2, 4, 4, 4, 8, 8, 4, 4, 2, 2, 2, 1)
# The dissertation's cell, which every trainer can handle.
_SMALL_CELL = {"nodes": 5, "connectors": 1}


@dataclass(frozen=True, kw_only=True)
class Design:
    """Departures from the default network and trainer, for research. None leaves a choice to the effort.

    With a trainer other than BPTT, the default cell is the dissertation's: 5 nodes and one connector.
    ``iterations`` replaces the pyramid by a plain grid. `ommatid.network.Cell` explains the rest.
    """

    core: str = "elman"
    trainer: str | Trainer = "bptt"
    nodes: int | None = None
    connectors: int | None = None
    neighbours: int = 8
    window: int = 8
    iterations: int | None = None


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """``steps`` of the main run, and of each trial, on ``batch`` square crops of side ``crop``.

    A long run would learn its few images by heart, so its crops are ``varied`` in zoom and light too.
    """

    steps: int
    trainer: Trainer
    spacings: tuple[int, ...]
    nodes: int = 16
    crop: int = 64
    batch: int = 4
    trial_steps: int = 100
    varied: bool = False
    design: Design = Design()

    def network(self, channels: int, outputs: int) -> Network:
        """The network, if the trainer can handle it."""
        design, small = self.design, not isinstance(self.trainer, BPTT)
        nodes = design.nodes if design.nodes is not None else _SMALL_CELL["nodes"] if small else self.nodes
        connectors = (
            design.connectors if design.connectors is not None else _SMALL_CELL["connectors"] if small else nodes
        )
        cell = image_cell(pixels=channels, nodes=nodes, outputs=outputs)
        cell = replace(cell, core=design.core, connectors=connectors, window=design.window)
        if design.iterations is None:
            network = Network(cell, Pyramid(design.neighbours, self.spacings))
        else:
            network = Network(cell, Grid(design.neighbours), design.iterations)
        if nodes > 256 or network.iterations > 256:
            raise InputError(f"nodes is {nodes} and iterations is {network.iterations}; the limit for each is 256")
        check_size(self.trainer, network.layout.size, "use --nodes 5 --connectors 1")
        return network

    def for_trial(self, steps: int) -> "Recipe":
        """A short run on small crops."""
        trainer = _bptt(0.02) if isinstance(self.trainer, BPTT) else self.trainer
        return replace(self, steps=steps, crop=min(self.crop, 40), trainer=trainer, varied=False)


def _bptt(rate: float) -> BPTT:
    return BPTT(rate=rate, decay=0.03)


_FOR_CLASSES = {
    "quick": Recipe(steps=750, trainer=_bptt(0.02), spacings=_DEEP),
    "standard": Recipe(steps=5200, trainer=_bptt(0.012), spacings=_DEEP),
    "thorough": Recipe(steps=17000, trainer=BPTT(rate=0.006, decay=0.15), spacings=_DEEP, nodes=32, varied=True),
}
_FOR_IMAGES = {
    "quick": Recipe(steps=1200, trainer=_bptt(0.02), spacings=_FINE, crop=48),
    "standard": Recipe(steps=2600, trainer=_bptt(0.012), spacings=_FINE, crop=48, nodes=32),
    "thorough": Recipe(steps=10000, trainer=_bptt(0.009), spacings=_FINE, crop=48, nodes=64),
}


def find_recipe(effort: str, classes: bool, design: Design) -> Recipe:
    check_choice("effort", effort, EFFORTS)
    recipe = replace((_FOR_CLASSES if classes else _FOR_IMAGES)[effort], design=design)
    if design.trainer == "bptt":
        return recipe
    trainer = find_trainer(design.trainer)
    if isinstance(trainer, BPTT):
        return replace(recipe, trainer=trainer)
    # Their steps cost from tens to hundreds of forward passes, so they get fewer, on smaller crops.
    quick_steps = 20 if isinstance(trainer, UKF) else 80 if isinstance(trainer, PSO) else 100
    steps = quick_steps * {"quick": 1, "standard": 6, "thorough": 60}[effort]
    return replace(
        recipe, trainer=trainer, steps=steps, trial_steps=quick_steps // 5, crop=24, spacings=(1, 2, 4, 2, 1)
    )
