import json
from pathlib import Path

import numpy as np
import pytest
from scenes import as_bytes, clouds
from scipy import ndimage

from ommatid import metrics
from ommatid.cli.reproduce import _NAMES
from ommatid.experiments import EXPERIMENTS, comparisons, faces, pads, reproduce
from ommatid.experiments.connectedness import balanced_patterns
from ommatid.experiments.maze import goodness, random_mazes
from ommatid.io import write_image
from ommatid.sequences.face_spaces import features


def measures(name, folder):
    return {result.measure: result.value for result in reproduce([name], folder=folder)}


def test_the_command_prints_json_and_draws(ommatid_command):
    for seed in range(4):
        write_image(f"mine/{seed}.png", as_bytes(clouds(seed)))
    result = ommatid_command(
        "reproduce", "average", "templates", "--runs", "2", "--json", "--images", "mine", "-o", "out"
    )
    rows = {(row["experiment"], row["measure"]): row for row in json.loads(result.out)}
    assert rows["average", "im_cr_unseen"]["paper"] == 0.966
    assert rows["average", "im_cr_unseen"]["value"] > 0.9995
    assert (
        rows["templates", "im_acc_hole_filling"]["value"] == rows["templates", "im_acc_edge_detection"]["value"] == 100
    )
    assert {path.name for path in Path("out").glob("*.png")} == {"average.png", "average-learning.png", "templates.png"}
    assert "choose from threshold" in ommatid_command("reproduce", "nothing").err


def test_the_help_lists_every_experiment():
    assert _NAMES.rstrip(".").split(": ")[1].split(", ") == list(EXPERIMENTS)


@pytest.mark.parametrize(
    ("name", "measure", "low", "high"),
    [
        ("translation", "j_acc_unseen", 99, 100),
        ("large", "largest_error_px_1024", 0, 0.5),
        ("subimage", "j_acc_unseen_with", 99, 100),
        ("connectedness", "accuracy_21", 95, 100),
        ("voltage", "ratio_5_default_first_half", 0.3, 0.75),
        ("maze", "goodness_28", 95, 100),
    ],
)
def test_targets(name, measure, low, high, tmp_path):
    assert low <= measures(name, tmp_path)[measure] <= high


def test_the_faces_experiment(monkeypatch, tmp_path):
    enrol_faces, models = faces.enrol_faces, []

    def remembering(people, seed):
        models.append(enrol_faces(people, seed=seed))
        return models[-1]

    monkeypatch.setattr(faces, "enrol_faces", remembering)
    assert measures("faces", tmp_path)["accuracy_error_and_residual"] > 90

    # The face spaces alone would name these people, so the chains are tested by what they predict.
    errors, of_repeating = [], []
    for name, person in models[0].people.items():
        sweep = faces.turning_heads(int(name), np.random.default_rng(1))[1]
        track, _ = person.space.project(features(sweep))
        errors.append(models[0].scores(sweep)[name].error)
        of_repeating.append((np.diff(track, axis=0) ** 2).sum(axis=1).mean())
    assert np.mean(errors) < 0.5 * np.mean(of_repeating)


def test_the_comparison_of_trainers(monkeypatch, tmp_path):
    monkeypatch.setattr(comparisons, "_EPOCHS", {"ekf": (40, 2), "ekf-inputs": (40, 2)})
    found = measures("trainers", tmp_path)
    assert found["j_acc_ekf_binary"] > 99
    assert found["j_acc_ekf-inputs_binary"] > 90
    assert found["diverged_percent_ekf-inputs_unguarded"] == 100


def test_the_pads_experiment(monkeypatch, tmp_path):
    monkeypatch.setattr(pads, "_METHODS", {name: pads._METHODS[name] for name in ("forel", "trained")})
    found = measures("pads", tmp_path)
    assert found["f1_trained"] > 0.9
    assert found["f1_forel"] > 0.7
    # The paper's network misses some pads, and finds them once they are added.
    assert found["recall_forel"] < 90
    assert found["recall_forel_misses_added"] > found["recall_forel"] + 5


def test_a_data_folder_of_another_layout_is_explained(ommatid_command):
    assert "needs train.csv, test.csv, edges.csv" in ommatid_command("reproduce", "voltage", "--data", ".").err


def test_goodness():
    _, steps = random_mazes(np.random.default_rng(0), 20, 9)
    assert goodness(0.9**steps, steps) == 100
    assert goodness(np.nan_to_num(steps), steps) < 10


def test_counting_cannot_tell_the_patterns_apart():
    inputs, steps = balanced_patterns(np.random.default_rng(0), 40, 7)
    pieces = np.array([ndimage.label(pattern)[0] for pattern in inputs[:, 0]])
    joined = pieces[:, 0, 0] == pieces[:, -1, -1]
    assert joined.tolist() == np.isfinite(steps[:, -1, -1]).tolist() == [False] * 20 + [True] * 20
    assert len(set(inputs[:, 0].sum(axis=(1, 2)))) == 1
    assert inputs[:, 0, [0, -1], [0, -1]].all()


def test_metrics():
    a, b = clouds(0), clouds(0) + clouds(1)
    assert metrics.correlation(a, b) == pytest.approx(np.corrcoef(a.ravel(), b.ravel())[0, 1])
    assert (metrics.sse(np.uint8([0, 5]), np.uint8([3, 1])), metrics.mse([0, 5], [3, 1])) == (25, 12.5)
