"""A picture of what a model learned."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ommatid.images.tiles import tile_around, tiles
from ommatid.intensity.viewing import viewable
from ommatid.io.figures import write_figure
from ommatid.operators.model import Operator, make_predictor
from ommatid.operators.pairs import Pair
from ommatid.operators.scores import describe_scores
from ommatid.threads import working

_LARGEST_SIDE = 640


def draw_report(model: Operator, pair: Pair, path: Path, title: str) -> None:
    """Write the input, target, result, errors and learning curve side by side. Of a large image, a busy part."""
    encoded = model.target.for_score(pair.truth, pair.truth_name)
    parts = tiles(encoded.shape, (_LARGEST_SIDE, _LARGEST_SIDE))
    busiest = max(parts, key=lambda part: encoded[part].var() * encoded[part].size)
    centre = [(span.start + span.stop) / 2 for span in busiest]
    shown = tile_around(pair.image.shape, centre, _LARGEST_SIDE)
    with working(None) as workers:
        result = make_predictor(model).result_on(pair.frame.at_depth(pair.depth), shown, workers)
    illustration = model.target.illustrate(result, encoded[shown])
    panels = {
        "Input": viewable(pair.image[shown]),
        "Target": illustration.truth,
        "Result": illustration.result,
        illustration.legend: illustration.errors,
    }

    figure = Figure(figsize=(15, 3.6), layout="constrained")
    *views, curve = figure.subplots(1, len(panels) + 1)
    for view, (heading, panel) in zip(views, panels.items(), strict=True):
        view.imshow(panel)
        view.set(title=heading, xticks=[], yticks=[])
    curve.plot(np.linspace(0, 100, len(model.losses)), model.losses)
    curve.set(title="Learning curve", xlabel="% of training", ylabel="loss", ylim=(0, None))

    if model.summary.held_out:
        title += f". Held out: {describe_scores(model.summary.held_out)}"
    # A file's name may hold dollar signs.
    figure.suptitle(title, parse_math=False)
    write_figure(path, figure)
