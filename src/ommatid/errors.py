"""The error that the user can put right."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Bad input. The message is one line that names the culprit, the cause and the remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """Return the result, or the `InputError` in its place, so that one bad file does not lose a batch."""
    try:
        return work(*arguments)
    except InputError as error:
        return error


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse an option that is not one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(map(str, choices))}")


def check_at_least(name: str, value: float, least: float) -> None:
    """Refuse a number below ``least``, and NaN."""
    if not value >= least:
        raise InputError(f"{name} is {value!r}; it must be at least {least}")


def widen_integers(settings: Any) -> None:
    """Make the NumPy integers among a frozen dataclass's fields Python's, which sizes cannot overflow."""
    for name, value in vars(settings).items():
        if isinstance(value, Integral) and not isinstance(value, int):
            object.__setattr__(settings, name, int(value))


def optional(module: str, extra: str, cause: str) -> Any:
    """Import a library that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"{cause}; install the extra for that: pip install 'ommatid[{extra}]'") from error
