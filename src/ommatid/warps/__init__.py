"""Translation, rotation and scaling: exact, and learned by a network (Anderson 2013, chapter 5)."""

from ommatid.warps.exact import movements, padding_for_rotation, resample
from ommatid.warps.learned import LearnedWarp, learn_warp

__all__ = ["LearnedWarp", "learn_warp", "movements", "padding_for_rotation", "resample"]
