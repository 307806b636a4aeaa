"""Why a file cannot be read, in one line."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL

from ommatid.errors import InputError

MAX_BYTES = 8 * 2**30


def check_size(path: object, shape: tuple[int, ...], bytes_each: int) -> None:
    """Refuse, from its header, a file too large to hold."""
    if math.prod(shape) * bytes_each > MAX_BYTES:
        raise InputError(
            f"{path} claims a size of {' x '.join(map(str, shape))}, over the limit of {MAX_BYTES >> 30} GiB "
            "in memory; split it, or save it as a tiled TIFF, which apply streams"
        )


def check_finite_file(pixels: np.ndarray, path: object) -> None:
    """Refuse a file that holds NaN or infinity."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        culprit = "NaN" if np.isnan(pixels).any() else "infinite"
        raise InputError(f"{path} holds {culprit} values; replace them with numbers")


def truncated(path: Path) -> InputError:
    """Return the error for a file that ends early or makes no sense."""
    return InputError(f"{path} is truncated or damaged; copy or export it again")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in decoding a file into one clear line."""
    try:
        yield
    except InputError:
        raise
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{path} is not an image that ommatid reads; save it as PNG or TIFF") from error
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory; split it") from error
    except Exception as error:  # The decoders report damage with every kind of exception.
        # Only the system's own errors name a file.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{path} cannot be opened: {error.strerror}; check the path") from error
        raise truncated(path) from error
