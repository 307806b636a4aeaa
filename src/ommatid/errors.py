"""The error that the user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message is one line that names the culprit, the cause and the remedy."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse an option that is not one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(map(str, choices))}")


def check_at_least(name: str, value: float, least: float) -> None:
    """Refuse a number below ``least``, and NaN."""
    if not value >= least:
        raise InputError(f"{name} is {value!r}; it must be at least {least}")
