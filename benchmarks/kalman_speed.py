"""The dissertation's 15x15 rotation: one EKF update beside the text's form."""

import numpy as np
from measuring import fastest
from threadpoolctl import threadpool_limits

from ommatid.experiments.tasks import rotation_task
from ommatid.trainers import EKF, Regression
from ommatid.warps import learn_warp, movements


def as_written(problem, weights, covariance, noise):
    """Equations (8.5) to (8.8), given the same Jacobian, and solving where the text inverts."""
    residuals, c = (
        np.concatenate(parts, dtype=float)
        for parts in zip(*(b.linearise(weights) for b in problem.blocks()), strict=True)
    )
    gain = np.linalg.solve(c @ covariance @ c.T + noise * np.eye(len(c)), c @ covariance).T
    return weights - gain @ residuals, covariance - gain @ c @ covariance


def compare(data):
    with threadpool_limits(1):
        angles = rotation_task("binary").parameters
        warp = learn_warp("rotation", angles, (15, 15), steps=2)
        targets = np.array([movements("rotation", p, (15, 15))[:1] / 7 for p in angles])
        problem = Regression(warp.axes[0].network, warp.task.inputs(angles, (15, 15)), targets)
        state = (warp.axes[0].weights, np.eye(76) / 100)
        trainer = EKF(relative_noise=0, least_noise=0.1)
        np.testing.assert_allclose(
            trainer.update(problem, None, *state)[0], as_written(problem, *state, 0.1)[0], atol=1e-6
        )
        ours = fastest(trainer.update, problem, None, *state, repeats=9)
        text = fastest(as_written, problem, *state, 0.1)
    return [
        ["15x15 rotation, 11 angles, 76 weights an axis", "Measured"],
        [
            "One update with its Jacobian, and the text's form",
            f"{1000 * ours:.0f} ms and {1000 * text:.0f} ms: {text / ours:.0f}x",
        ],
    ]
