"""The network and the training budget: what each effort means, and what the user may change."""

from dataclasses import dataclass, replace

from ommatid.errors import InputError
from ommatid.network import Grid, Network, Pyramid
from ommatid.network.cell import image_cell
from ommatid.operators.targets import Target
from ommatid.trainers import BPTT, PSO, UKF, Trainer, check_size, find_trainer

EFFORTS = ("instant", "quick", "standard", "thorough")

# Classes need context, which coarse iterations give cheaply. Images need detail.
_DEEP = (1, 2, 2, 2, 4, 4, 4, 8, 8, 4, 4, 2, 2, 2, 1)
_FINE = (1, 1, 2, 4, 2, 1, 1)
# The dissertation's cell, which every trainer can handle.
_SMALL_NODES = 5
_SMALL_CONNECTORS = 1
_MAX_NODES_OR_ITERATIONS = 256


@dataclass(frozen=True, kw_only=True)
class Design:
    """Departures from an operator's default network and trainer, for research.

    Parameters
    ----------
    core : {"elman", "gmlp", "elman-feedback"}
        See `ommatid.network.Cell`.
    trainer : str or ommatid.trainers.Trainer
        A name in `ommatid.trainers.TRAINERS`, or a trainer with your settings.
    nodes : int, optional
        In a cell, up to 256. By default the effort decides; with a trainer other than BPTT there are 5.
    connectors : int, optional
        How many of them the neighbours see. By default all; with a trainer other than BPTT, one.
    neighbours : {0, 4, 8}
        The adjacent cells that a cell sees.
    window : {0, 4, 8}
        The adjacent pixels that a cell sees.
    iterations : int, optional
        Iterate this often on a plain grid, up to 256, in place of the pyramid.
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
    """How to train.

    Attributes
    ----------
    steps, trial_steps : int
        Of the main run, and of each trial of the inputs.
    trainer : Trainer
        The method, with its settings.
    spacings : tuple of int
        Of the pyramid.
    nodes : int
        In a cell, unless the ``design`` says otherwise.
    crop, batch : int
        Each step takes ``batch`` square crops, with a side of ``crop`` pixels.
    varied : bool
        Vary the crops' zoom and light too. A long run would otherwise learn its few images by heart.
    mishaps : bool
        Show what new images may bring: hot pixels, a canvas, no objects, or a brighter sample.
    """

    steps: int
    trainer: Trainer
    spacings: tuple[int, ...]
    nodes: int = 16
    crop: int = 64
    batch: int = 4
    trial_steps: int = 100
    varied: bool = False
    mishaps: bool = True
    design: Design = Design()

    @property
    def symmetry_trial_steps(self) -> int:
        """Of each trial of the symmetries. A slight preference for a direction takes longer to show."""
        return max(self.trial_steps, self.steps // 40)

    def network(self, channels: int, outputs: int) -> Network:
        """The network for so many planes in and out. Refuses one that the trainer cannot handle."""
        design = self.design
        small = not isinstance(self.trainer, BPTT)
        nodes = design.nodes
        if nodes is None:
            nodes = _SMALL_NODES if small else self.nodes
        connectors = design.connectors
        if connectors is None:
            connectors = _SMALL_CONNECTORS if small else nodes

        cell = image_cell(pixels=channels, nodes=nodes, outputs=outputs)
        cell = replace(cell, core=design.core, connectors=connectors, window=design.window)
        if design.iterations is None:
            network = Network(cell, Pyramid(design.neighbours, self.spacings))
        else:
            network = Network(cell, Grid(design.neighbours), design.iterations)

        if max(nodes, network.iterations) > _MAX_NODES_OR_ITERATIONS:
            raise InputError(
                f"nodes is {nodes} and iterations is {network.iterations}; "
                f"the limit for each is {_MAX_NODES_OR_ITERATIONS}"
            )
        check_size(self.trainer, network.layout.size, "use --nodes 5 --connectors 1")
        return network

    def for_correction(self) -> "Recipe":
        """The recipe for a few strokes: short and gentle at any effort, so that the model keeps what it knows."""
        if not isinstance(self.trainer, BPTT):
            return self
        return replace(FOR_CLASSES["quick"], design=self.design, trainer=_bptt(0.001))

    def for_volumes(self) -> "Recipe":
        """Applying to a volume takes far longer than a quick training, so that gets more steps."""
        return replace(self, steps=self.steps * 7 // 4) if self == FOR_CLASSES["quick"] else self

    def for_trial(self) -> "Recipe":
        """The recipe for a short run: small, plain crops and a high rate."""
        trainer = _bptt(0.02) if isinstance(self.trainer, BPTT) else self.trainer
        return replace(self, crop=min(self.crop, 40), trainer=trainer, varied=False, mishaps=False)


def _bptt(rate: float) -> BPTT:
    return BPTT(rate=rate, decay=0.03)


# Colour is learned sooner than shape, so a short trial can favour it where it does not help in the end.
FOR_CLASSES = {
    "instant": Recipe(steps=230, batch=3, trial_steps=10, trainer=_bptt(0.011), spacings=_DEEP),
    "quick": Recipe(steps=750, trainer=_bptt(0.02), spacings=_DEEP),
    "standard": Recipe(steps=7000, trial_steps=300, trainer=_bptt(0.012), spacings=_DEEP),
    "thorough": Recipe(
        steps=17000, trial_steps=300, trainer=BPTT(rate=0.006, decay=0.15), spacings=_DEEP, nodes=32, varied=True
    ),
}
FOR_IMAGES = {
    "instant": Recipe(steps=280, trial_steps=10, trainer=_bptt(0.025), spacings=_FINE, crop=48),
    "quick": Recipe(steps=1200, trainer=_bptt(0.02), spacings=_FINE, crop=48),
    "standard": Recipe(steps=4300, trainer=_bptt(0.012), spacings=_FINE, crop=48, nodes=32),
    "thorough": Recipe(steps=10000, trainer=_bptt(0.009), spacings=_FINE, crop=48, nodes=64),
}
# Heavy noise needs more context than other images do.
_WIDE = (1, 1, 2, 4, 8, 4, 2, 1, 1)
FOR_NOISE = {
    "instant": Recipe(steps=260, trainer=_bptt(0.025), spacings=_WIDE),
    "quick": Recipe(steps=1300, trainer=_bptt(0.02), spacings=_WIDE),
    "standard": Recipe(steps=4000, trainer=_bptt(0.012), spacings=_WIDE, nodes=32),
    "thorough": Recipe(steps=10000, trainer=_bptt(0.009), spacings=_WIDE, nodes=64),
}
STEPS_FOR_STROKES = {"instant": 250, "quick": 1250, "standard": 5000, "thorough": 12000}


def find_recipe(effort: str, target: Target, design: Design) -> Recipe:
    """What an effort means for a target."""
    recipes = FOR_CLASSES if target.class_count else FOR_IMAGES
    recipe = replace(recipes[effort], design=design)
    if design.trainer == "bptt":
        return recipe
    trainer = find_trainer(design.trainer)
    if isinstance(trainer, BPTT):
        return replace(recipe, trainer=trainer)

    # The other trainers' steps cost from tens to hundreds of forward passes, so they get fewer, on smaller crops.
    if isinstance(trainer, UKF):
        quick_steps = 20
    elif isinstance(trainer, PSO):
        quick_steps = 80
    else:
        quick_steps = 100
    steps = round(quick_steps * {"instant": 0.2, "quick": 1, "standard": 6, "thorough": 60}[effort])
    spacings = (1, 2, 4, 2, 1)
    return replace(recipe, trainer=trainer, steps=steps, trial_steps=quick_steps // 5, crop=24, spacings=spacings)
