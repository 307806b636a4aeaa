"""The loop behind live painting, which the page and the napari widget share."""

import time
from collections.abc import Callable, Iterator

from ommatid.operators.model import Operator
from ommatid.training.session import Session

_SECONDS_A_SNAPSHOT = 0.7


def snapshots(session: Session, is_outdated: Callable[[], bool]) -> Iterator[Operator]:
    """Yield the session's model at once, then a better one every so often, and the last when training has settled.

    It ends early as soon as ``is_outdated`` says that there are new strokes.
    """
    yield session.snapshot()
    shown_at = time.monotonic()
    while session.status.stop is None and not is_outdated():
        if session.step().stop or time.monotonic() > shown_at + _SECONDS_A_SNAPSHOT:
            yield session.snapshot()
            shown_at = time.monotonic()
