"""Keeping and naming objects by their measures."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ommatid.assays.conditions import Comparison, meets, parse_condition
from ommatid.errors import InputError
from ommatid.objects.classes import PLAIN_CLASS
from ommatid.objects.objects import Objects
from ommatid.objects.table import CLASS_JOINER, has_class


def keep(objects: Objects, condition: str) -> Objects:
    """Keep the objects that meet a condition.

    Parameters
    ----------
    objects : Objects
        With their measures.
    condition : str
        A column, a comparison and a number, as ``"area>50"``. Several may be joined with "and".

    Returns
    -------
    Objects
        They keep their labels.

    Raises
    ------
    InputError
        If the condition has another form, or names a column that the table lacks.

    Examples
    --------
    >>> objects = Objects.from_labels(np.array([[4, 4, 0, 0], [4, 0, 0, 7]]))
    >>> keep(objects, "area>1").table["label"]
    array([4])
    """
    return objects.select(_meeting(objects, condition))


def exclude_border(objects: Objects) -> Objects:
    """Leave out the objects that reach the edge of their image, or that cross the edge of their region.

    Parameters
    ----------
    objects : Objects
        With their measures.

    Returns
    -------
    Objects
        The others keep their labels.
    """
    return objects.select(~objects.table["touches_border"])


def classify(objects: Objects, classes: Mapping[str, str]) -> Objects:
    """Name the objects that meet each of some conditions, in the column ``class``.

    Parameters
    ----------
    objects : Objects
        With their measures.
    classes : dict
        Each class's name and its condition, as for `keep`. An object that meets several belongs to all of them, and
        its class then reads like ``"green & red"``.

    Returns
    -------
    Objects
        Those that meet no condition keep the class that they had.

    Raises
    ------
    InputError
        If a condition is refused, or a name cannot be told from another.
    """
    for name, condition in classes.items():
        check_class_name(name, objects.class_names)
        is_member = _meeting(objects, condition)
        earlier = objects.table["class"].astype(str)
        joined = np.where(earlier == PLAIN_CLASS, name, np.strings.add(earlier, CLASS_JOINER + name))
        objects = objects.with_column("class", np.where(is_member, joined, earlier))
        objects = replace(objects, class_names=(*objects.class_names, name))
    return objects


def check_class_name(name: str, taken: tuple[str, ...] = ()) -> None:
    """Refuse a name for a class that the column of classes could not tell from the others."""
    if not name.strip() or name in (PLAIN_CLASS, *taken) or CLASS_JOINER.strip() in name:
        raise InputError(f'a class cannot be called {name!r}; choose a new name without "&"')


def _meeting(objects: Objects, condition: str) -> np.ndarray:
    def meeting(comparison: Comparison) -> np.ndarray:
        if not isinstance(comparison.value, str):
            return meets(objects.table, comparison)
        known = dict.fromkeys([*objects.class_names, *np.unique(objects.table["class"]).tolist()] or [PLAIN_CLASS])
        if comparison.value not in known:
            raise InputError(f"there is no class {comparison.value!r}; choose from {', '.join(known)}")
        return has_class(objects.table["class"], comparison.value) != (comparison.sign == "!=")

    return np.all([meeting(comparison) for comparison in parse_condition(condition)], axis=0)
