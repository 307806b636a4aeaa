"""One training loop, and the methods that it drives. They see weights and derivatives, never images."""

from ommatid.errors import check_choice
from ommatid.trainers.base import Trainer, check_size
from ommatid.trainers.bptt import BPTT
from ommatid.trainers.descent import GradientDescent
from ommatid.trainers.kalman import EKF, UKF, GroupEKF, InputEKF
from ommatid.trainers.loop import Fit, fit
from ommatid.trainers.problem import Block, Problem
from ommatid.trainers.regression import Regression
from ommatid.trainers.swarm import PSO, SPPSO

__all__ = [
    "BPTT",
    "EKF",
    "PSO",
    "SPPSO",
    "TRAINERS",
    "UKF",
    "Block",
    "Fit",
    "GradientDescent",
    "GroupEKF",
    "InputEKF",
    "Problem",
    "Regression",
    "Trainer",
    "check_size",
    "find_trainer",
    "fit",
]

TRAINERS: dict[str, Trainer] = {
    "bptt": BPTT(),
    "gradient-descent": GradientDescent(),
    "ekf": EKF(),
    "ekf-sequential": EKF(sequential=True),
    "ekf-groups": GroupEKF(),
    "ekf-inputs": InputEKF(),
    "ukf": UKF(),
    "ukf-sequential": UKF(sequential=True),
    "pso": PSO(),
    "sppso": SPPSO(),
}


def find_trainer(trainer: str | Trainer) -> Trainer:
    """Look a trainer up by its name.

    Parameters
    ----------
    trainer : str or Trainer
        A name in `TRAINERS`. A trainer is passed through.

    Returns
    -------
    Trainer
        For a name, with its default settings.

    Raises
    ------
    InputError
        If the name is unknown.
    """
    if not isinstance(trainer, str):
        return trainer
    check_choice("trainer", trainer, tuple(TRAINERS))
    return TRAINERS[trainer]
