"""A picture of what a denoiser does to a part of one image."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ommatid.images.frame import frame_of_array
from ommatid.intensity.viewing import viewable
from ommatid.io.figures import write_figure
from ommatid.operators.model import Operator, make_engine
from ommatid.operators.predict import predict_plane
from ommatid.training.denoising.patches import NoisyPatch


def draw_removed(model: Operator, patch: NoisyPatch, path: Path) -> None:
    """Write before, after and what was removed, side by side. The last should show no trace of the picture."""
    before = patch.pixels
    after = predict_plane(make_engine(model), frame_of_array(before, patch.name), threads=None).reshape(before.shape)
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
