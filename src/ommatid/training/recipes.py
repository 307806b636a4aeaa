"""The network and the training budget: what each effort means, and what the user may change."""

from dataclasses import dataclass, replace

from ommatid.errors import InputError
from ommatid.network import Grid, Network, Pyramid
from ommatid.network.cell import image_cell
from ommatid.operators.targets import Target
from ommatid.trainers import BPTT, PSO, UKF, Trainer, check_size, find_trainer

EFFORTS = ("instant", "quick", "standard", "thorough")

# Classes need context, which coarse iterations give cheaply. The pretrained networks have this lattice.
DEEP = Pyramid(spacings=(1, 2, 2, 4, 4, 8, 8, 16, 16, 8, 4, 2, 1), shared=False)
# Images need detail.
_FINE = Pyramid(spacings=(1, 1, 2, 4, 8, 4, 2, 1, 1), shared=False)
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
    lattice : Pyramid
        A ``design`` of the user's keeps only its spacings, and has one cell for all levels.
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
    lattice: Pyramid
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

    @property
    def is_pretrained(self) -> bool:
        """Whether training starts from a shipped network."""
        return self.lattice == DEEP and self.design == Design()

    def network(self, channels: int, outputs: int) -> Network:
        """Return the network for so many planes in and out. Refuse one that the trainer cannot handle."""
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
        if design == Design():
            network = Network(cell, self.lattice)
        elif design.iterations is None:
            network = Network(cell, Pyramid(design.neighbours, self.lattice.spacings))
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
        """Return the recipe for a few corrections. It is short and gentle, so that the model keeps what it knows."""
        if not isinstance(self.trainer, BPTT):
            return self
        return replace(FOR_CLASSES["quick"], design=self.design, trainer=_bptt(0.001))

    def for_volumes(self) -> "Recipe":
        """Applying to a volume takes far longer than a quick training, so that gets more steps."""
        return replace(self, steps=self.steps * 7 // 4) if self == FOR_CLASSES["quick"] else self

    def for_trial(self) -> "Recipe":
        """Return the recipe for a short run: small, plain crops and a high rate."""
        # A high rate would undo the pretraining.
        trainer = _bptt(0.02) if isinstance(self.trainer, BPTT) and not self.is_pretrained else self.trainer
        return replace(
            self, crop=min(self.crop, 48 if self.is_pretrained else 40), trainer=trainer, varied=False, mishaps=False
        )


def _bptt(rate: float) -> BPTT:
    return BPTT(rate=rate, decay=0.03)


# All efforts try the inputs equally briefly. In a longer trial, colour wins by learning each training image's tint.
FOR_CLASSES = {
    "instant": Recipe(steps=210, batch=3, trial_steps=10, trainer=_bptt(0.007), lattice=DEEP),
    "quick": Recipe(steps=650, trial_steps=40, trainer=_bptt(0.004), lattice=DEEP, varied=True),
    "standard": Recipe(steps=4700, trial_steps=40, trainer=_bptt(0.004), lattice=DEEP, varied=True),
    "thorough": Recipe(
        steps=11000, trial_steps=40, trainer=BPTT(rate=0.003, decay=0.15), lattice=DEEP, nodes=32, varied=True
    ),
}
_RATES_AFRESH = {"instant": 0.011, "quick": 0.02, "standard": 0.012, "thorough": 0.006}
FOR_IMAGES = {
    "instant": Recipe(steps=260, trial_steps=10, trainer=_bptt(0.016), lattice=_FINE, crop=48),
    "quick": Recipe(steps=1000, trainer=_bptt(0.012), lattice=_FINE, crop=48),
    "standard": Recipe(steps=2900, trainer=_bptt(0.007), lattice=_FINE, crop=48, nodes=32),
    "thorough": Recipe(steps=6000, trainer=_bptt(0.004), lattice=_FINE, crop=48, batch=6, nodes=48),
}
_FINE_SHARED = replace(_FINE, shared=True)
FOR_NOISE = {
    "instant": Recipe(steps=260, trainer=_bptt(0.025), lattice=_FINE_SHARED),
    "quick": Recipe(steps=1300, trainer=_bptt(0.02), lattice=_FINE_SHARED),
    "standard": Recipe(steps=4000, trainer=_bptt(0.012), lattice=_FINE_SHARED, nodes=32),
    "thorough": Recipe(steps=10000, trainer=_bptt(0.009), lattice=_FINE_SHARED, nodes=64),
}
STEPS_FOR_STROKES = {"instant": 250, "quick": 1250, "standard": 5000, "thorough": 12000}


def find_recipe(effort: str, target: Target, design: Design) -> Recipe:
    """Return what an effort means for a target."""
    recipes = FOR_CLASSES if target.class_count else FOR_IMAGES
    recipe = replace(recipes[effort], design=design)
    if design.trainer == "bptt":
        # A user's own design starts from random weights, which need a higher rate than pretrained ones.
        is_afresh = recipe.lattice == DEEP and not recipe.is_pretrained
        return replace(recipe, trainer=_bptt(_RATES_AFRESH[effort])) if is_afresh else recipe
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
    lattice = Pyramid(spacings=(1, 2, 4, 2, 1))
    return replace(recipe, trainer=trainer, steps=steps, trial_steps=quick_steps // 5, crop=24, lattice=lattice)
