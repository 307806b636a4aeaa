"""The computation load of Table 4.4. It is counted from the network's shape, and nothing is trained."""

from ommatid.experiments.records import BEST, STATED
from ommatid.experiments.setting import Setting
from ommatid.warps.learned import PAPER_NETWORK

_IMAGES, _CELLS, _SUB_IMAGES, _EPOCHS = 11, 25, 9, 250


def load(setting: Setting) -> None:
    masks = PAPER_NETWORK.layout.masks
    weights = PAPER_NETWORK.layout.size
    outputs = _IMAGES * _CELLS
    a_cell = PAPER_NETWORK.iterations * int(masks["cell"].sum()) + int(masks["readout"].sum())
    forward = outputs * a_cell

    # Going back, each weight gives its own derivative and passes one on. Going forward, each of those that take
    # a node carries that node's derivatives by all weights.
    by_cell = 2 * forward
    carrying = PAPER_NETWORK.iterations * int(masks["cell"][:, PAPER_NETWORK.cell.input_columns :].sum())
    true = outputs * carrying * weights

    # (8.5) to (8.8) are C K, its product with C', an inverse, the gain, and the gain times C K.
    as_written = 2 * outputs * weights**2 + 2 * outputs**2 * weights + outputs**3
    # In weight space: C'C, two Cholesky factors, a solve for the new covariance, and four products of square matrices.
    in_weight_space = outputs * weights**2 + round((2 / 6 + 1 + 4) * weights**3)

    def training(jacobian: int, update: int) -> int:
        return _SUB_IMAGES * _EPOCHS * (2 * forward + jacobian + update)

    rows = (
        ("Forward pass", "forward", 0.2365, forward, forward),
        ("Jacobian", "jacobian", 0.4868, by_cell, true),
        ("EKF update", "ekf", 19.77, as_written, in_weight_space),
        (
            "Training nine sub-images for 250 epochs",
            "training",
            46639,
            training(by_cell, as_written),
            training(true, in_weight_space),
        ),
        ("One image, once trained", "image", 0.1935, _SUB_IMAGES * _CELLS * a_cell, _SUB_IMAGES * _CELLS * a_cell),
    )
    table = setting.table(
        "Millions of multiplications, for 11 images of a 5x5 sub-image (Table 4.4; counted, not timed)"
    )
    for row, name, paper, stated, best in rows:
        table.add(
            row,
            f"multiplications_{name}",
            {STATED: stated / 1e6, BEST: best / 1e6},
            paper=paper,
            digits=0 if paper > 100 else 2,
        )
    setting.uses("counted", network=PAPER_NETWORK, images=_IMAGES, sub_images=_SUB_IMAGES, epochs=_EPOCHS)
