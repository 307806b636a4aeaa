"""``ommatid info``."""

from ommatid.cli.terminal import Model, print_table


def info(model: Model) -> None:
    """Describe a model."""
    from ommatid.models import load

    print_table(load(model).describe().items())
