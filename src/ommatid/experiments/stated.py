"""The dissertation's settings. Where it leaves one open, the trainer's default stands."""

from dataclasses import replace

from ommatid.network import Network, Tiles
from ommatid.trainers import EKF, UKF
from ommatid.warps.learned import PAPER_NETWORK

# Section 8.3.2: no process noise, all images in one update, and the Jacobian from one backward pass.
STATED_EKF = EKF(process_noise=0, jacobian="by-cell")
# Algorithm 8.4: an update after each image.
STATED_UKF = UKF(sequential=True)
# The text gives no budgets, but its least errors come by these epochs (Tables 5.17, 6.12, 7.3 and 8.7).
EKF_EPOCHS, UKF_EPOCHS = 200, 50
_LARGEST_WHOLE = 15


def stated_network(side: int) -> Network:
    """Return one network up to 15x15, and one for each 5x5 sub-image beyond (5.2.2.3)."""
    return PAPER_NETWORK if side <= _LARGEST_WHOLE else in_sub_images(side)


def in_sub_images(side: int) -> Network:
    """Section 4.2."""
    return replace(PAPER_NETWORK, lattice=Tiles(shape=(side, side), side=5))


def stated_scale(kind: str, side: int) -> float:
    """Return the first scaling weight of 7.1.1.3, in pixels: the image's side, or half of it for a rotation."""
    return side / 2 if kind == "rotation" else side
