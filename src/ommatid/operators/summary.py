"""What a model notes of its training."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Summary:
    """How a model was trained.

    Attributes
    ----------
    effort : str
        As it was asked for.
    seed, pairs, steps : int
        The seed, the number of pairs, and the steps taken, trials included.
    stop : {"budget", "diverged", "interrupted"}
        Why training ended.
    symmetries : list of int
        The flips and turns that the task proved indifferent to.
    held_out : dict
        The scores on pixels that were not trained on. It is empty if none could be spared.
    noise : str
        For a denoiser that had no clean images, the noise that it found, in words.
    about : str
        For a ready-made model, what it has learned from, and what it is not for.
    """

    effort: str = ""
    seed: int = 0
    pairs: int = 0
    steps: int = 0
    stop: str = "budget"
    symmetries: list[int] = field(default_factory=list)
    held_out: dict[str, float] = field(default_factory=dict)
    noise: str = ""
    about: str = ""

    def to_settings(self) -> dict[str, Any]:
        """Plain values under the keys of the model format."""
        return {
            "effort": self.effort,
            "seed": self.seed,
            "pairs": self.pairs,
            "steps": self.steps,
            "stop": self.stop,
            "turns": self.symmetries,
            "held_out": self.held_out,
            "noise": self.noise,
            "about": self.about,
        }

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> "Summary":
        """Make a summary from what `to_settings` has given."""
        return cls(
            effort=settings["effort"],
            seed=settings["seed"],
            pairs=settings["pairs"],
            steps=settings["steps"],
            stop=settings["stop"],
            symmetries=settings["turns"],
            held_out=settings["held_out"],
            noise=settings["noise"],
            about=settings["about"],
        )
