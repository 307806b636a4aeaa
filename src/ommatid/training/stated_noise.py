"""What a user says of the noise in some images, in place of what would be measured."""

import math
from typing import NamedTuple

from ommatid.errors import InputError

_KINDS = ("white", "correlated")


class StatedNoise(NamedTuple):
    """The noise's ``kind``, and its standard ``deviation`` in stored values. Whatever is None is measured."""

    kind: str | None = None
    deviation: float | None = None

    @classmethod
    def of(cls, stated: str | float | tuple[str, float] | None) -> "StatedNoise":
        """Read a kind, a deviation, or both, which a command gives as one text such as "white,5"."""
        if stated is None:
            return cls()
        words = [
            str(word).strip().lower() for word in (stated if isinstance(stated, tuple) else str(stated).split(","))
        ]
        kinds = [word for word in words if word in _KINDS]
        try:
            deviations = [float(word) for word in words if word not in _KINDS]
        except ValueError:
            deviations = [math.nan]
        if len(kinds) > 1 or len(deviations) > 1 or not all(0 < deviation < math.inf for deviation in deviations):
            raise InputError(f"noise is {stated!r}; give white, correlated, a deviation above 0, or both as in white,5")
        return cls(next(iter(kinds), None), next(iter(deviations), None))
