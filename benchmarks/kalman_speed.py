"""The dissertation's 15x15 rotation: the time to learn it, and one EKF update beside the text's form."""

import numpy as np
from measuring import fastest, timed
from threadpoolctl import threadpool_limits

from ommatid.experiments.affine import ROTATION
from ommatid.trainers import EKF, Regression
from ommatid.warps import movements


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
        warp = ROTATION.learn(15, steps=2)[0]
        runs = [timed(lambda seed: ROTATION.learn(15, seed=seed)[0], seed) for seed in range(5)]
        targets = np.array([movements("rotation", p, (15, 15))[:1] / 7 for p in ROTATION.trained])
        problem = Regression(warp.axes[0].network, warp.task.inputs(ROTATION.trained, (15, 15)), targets)
        state = (warp.axes[0].weights, np.eye(76) / 100)
        trainer = EKF(relative_noise=0, least_noise=0.1)
        np.testing.assert_allclose(
            trainer.update(problem, None, *state)[0], as_written(problem, *state, 0.1)[0], atol=1e-6
        )
        ours = fastest(trainer.update, problem, None, *state, repeats=9)
        text = fastest(as_written, problem, *state, 0.1)
    return [
        ["15x15 rotation, 11 angles, 76 weights an axis", "Measured"],
        ["Training both axes, mean of 5 seeds", f"{np.mean([seconds for _, seconds in runs]):.2f} CPU-s"],
        ["J_ACC at unseen angles, lowest of those", f"{min(ROTATION.j_acc(warp) for warp, _ in runs):.2f}"],
        [
            "One update with its Jacobian, and the text's form",
            f"{1000 * ours:.0f} ms and {1000 * text:.0f} ms: {text / ours:.0f}x",
        ],
    ]
