"""Noisy images in files: what a denoiser learns from, and a picture of what it does to one."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ommatid.errors import InputError
from ommatid.images.channels import Wanted, take_channels
from ommatid.images.tiles import spread_over
from ommatid.intensity.viewing import viewable
from ommatid.io.figures import write_figure
from ommatid.io.readers import read_pages
from ommatid.io.streams import open_stream
from ommatid.operators.model import Operator, make_engine
from ommatid.training.denoising.patches import MOST_IMAGES, Patch, cut_patches
from ommatid.training.denoising.training import Form


@dataclass
class Group:
    """Files of one ``form``, which share a denoiser."""

    form: Form
    paths: list[Path] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)


class Sorter:
    """Sorts some files into ``groups``, and keeps patches of a sample of them."""

    def __init__(self, paths: list[Path], channel: Wanted | None, axes: str | None) -> None:
        self.groups: list[Group] = []
        self._sampled = set(spread_over(paths, MOST_IMAGES))
        self._channel = channel
        self._axes = axes

    def add(self, path: Path) -> None:
        """Refuses a file that cannot be denoised."""
        form, patches = self._read(path)
        group = next((group for group in self.groups if group.form.suits(form)), None)
        if group is None:
            group = Group(form)
            self.groups.append(group)
        group.paths.append(path)
        if path in self._sampled or not group.patches:
            group.patches += patches

    def _read(self, path: Path) -> tuple[Form, list[Patch]]:
        if stream := open_stream(path, self._axes):
            form = Form.of(stream.corners, self._channel, str(path))
            planes = stream.then(lambda image: take_channels(image, form.channels.numbers)).planes()
            return form, cut_patches(planes, str(path), len(self._sampled))

        pages = read_pages(path, self._axes)
        forms, patches = [], []
        for page in pages.items:
            forms.append(Form.of(page, self._channel, str(path)))
            if not forms[0].suits(forms[-1]):
                raise InputError(f"{path} has pages of {forms[0]} and of {forms[-1]}; save them as separate files")
            taken = take_channels(page, forms[-1].channels.numbers)
            patches += cut_patches(taken.planes(), str(path), len(self._sampled) * pages.length)
        return forms[0], patches


def draw_removed(model: Operator, patch: Patch, path: Path) -> None:
    """Write before, after and what was removed, side by side. The last should show no trace of the picture."""
    before = patch.pixels
    after = make_engine(model).apply(before, patch.name, None).reshape(before.shape)
    removed = np.atleast_3d(before.astype(float) - after).mean(axis=2)
    reach = float(f"{3 * removed.std():.2g}") or 1.0

    figure = Figure(figsize=(15, 1 + 5 * min(2, before.shape[0] / before.shape[1])), layout="constrained")
    views = figure.subplots(1, 3)
    views[0].imshow(viewable(before))
    views[1].imshow(viewable(after, like=before))
    views[2].imshow(removed, cmap="gray", vmin=-reach, vmax=reach)
    for view, title in zip(views, ("Before", "After", f"Removed (black to white: ±{reach:g})"), strict=True):
        view.set(title=title, xticks=[], yticks=[])
    # A file's name may hold dollar signs.
    figure.suptitle(f"{Path(patch.name).name}: {model.summary.noise}", parse_math=False)
    write_figure(path, figure)
