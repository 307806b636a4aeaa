"""The error that the user can put right."""


class InputError(ValueError):
    """Bad input. The message is one line that names the culprit, the cause and the remedy."""


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse an option that is not one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(map(str, choices))}")


def check_at_least(name: str, value: float, least: float) -> None:
    """Refuse a number below ``least``, and NaN."""
    if not value >= least:
        raise InputError(f"{name} is {value!r}; it must be at least {least}")
