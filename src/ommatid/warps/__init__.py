"""Translation, rotation and scaling: exact, and learned by a network (Anderson 2013, chapter 5)."""

from ommatid.warps.exact import movements, padding_for_rotation, resample
from ommatid.warps.learned import LearnedWarp, learn_warp
from ommatid.warps.two_stages import LearnedRegistration, learn_registration

__all__ = [
    "LearnedRegistration",
    "LearnedWarp",
    "learn_registration",
    "learn_warp",
    "movements",
    "padding_for_rotation",
    "resample",
]
