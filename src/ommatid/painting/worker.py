"""A thread that sleeps until there is work."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from ommatid.errors import InputError

_log = logging.getLogger(__name__)


class Worker(ABC):
    """``announce`` is called whenever there is something new to show.

    Attributes
    ----------
    problem : str
        Why the last work failed, if it did.
    at_rest : threading.Event
        Set while there is nothing to do.
    """

    def __init__(self, announce: Callable[[], None]) -> None:
        self.problem = ""
        self.at_rest = threading.Event()
        self.at_rest.set()
        self._announce = announce
        self._waking = threading.Lock()
        self._woken = threading.Event()
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def wake(self) -> None:
        """Have it work, or work again when it has finished."""
        with self._waking:
            self.at_rest.clear()
            self._woken.set()

    def start(self) -> None:
        """Start its thread."""
        self._thread.start()

    def close(self, patience: float | None = None) -> None:
        """Ask it to stop, and wait for that. Files are written whole or not at all, so it may be left behind."""
        self._is_closing = True
        self._woken.set()
        self._thread.join(patience)

    @abstractmethod
    def _work(self) -> None: ...

    def _serve(self) -> None:
        while self._woken.wait() and not self._is_closing:
            self._woken.clear()
            self.problem = ""
            try:
                self._work()
            except InputError as error:
                self.problem = str(error)
            except Exception as error:
                # Painting must go on, and be saved, whatever has gone wrong here.
                _log.exception("Unexpected error: %r", error)
                self.problem = f"unexpected error: {error!r}"
            with self._waking:
                if not self._woken.is_set():
                    self.at_rest.set()
            self._announce()
            if self._is_closing:
                break
