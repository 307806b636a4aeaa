import numpy as np
import pytest
from scenes import clouds
from scipy import ndimage

from ommatid import TrainedNetwork, metrics
from ommatid.experiments import comparisons, connectedness, faces, filters, maze, pads, registration, reproduce, tasks
from ommatid.experiments.connectedness import balanced_patterns
from ommatid.experiments.maze import goodness, random_mazes
from ommatid.experiments.records import RecordTable, RunRecord
from ommatid.experiments.reporting import add_convergence
from ommatid.sequences.face_spaces import features
from ommatid.warps import resample


def measures(name, folder=None):
    return {result.measure: result.value for result in reproduce([name], folder=folder)}


@pytest.fixture
def few_epochs(monkeypatch):
    """The paper's budgets take minutes."""
    for module in (tasks, registration, maze):
        monkeypatch.setattr(module, "EKF_EPOCHS", 8)
    monkeypatch.setattr(maze, "_STARTS", 1)
    monkeypatch.setattr(connectedness, "_STATED_EPOCHS", 2)
    monkeypatch.setattr(filters, "_RECURRENT_EPOCHS", 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "floors"),
    [
        ("threshold", {"im_acc_unseen": 99, "im_acc_unseen_stated": 97}),
        ("rotation", {"j_acc_unseen": 98, "j_acc_trained_binary_stated": 20, "j_acc_trained_grey_stated": 50}),
        ("connectedness", {"accuracy_21": 95}),
        ("maze", {"goodness_28": 95, "goodness_5_stated": 55}),
    ],
)
def test_floors(name, floors, few_epochs, tmp_path):
    found = measures(name, tmp_path)
    assert {measure: found[measure] for measure, floor in floors.items() if found[measure] < floor} == {}


@pytest.mark.slow
def test_large_images_and_voltages():
    assert measures("large")["largest_error_px_1024"] < 0.5
    assert 0.3 < measures("voltage")["ratio_5_first_half"] < 0.75


def test_the_load_of_a_forward_pass():
    # 11 images of 25 cells, each with 70 weights at 10 iterations, and its scaling weight.
    assert measures("load")["multiplications_forward"] == pytest.approx(11 * 25 * 701 / 1e6)


@pytest.mark.parametrize("make_task", [tasks.translation_task, tasks.rotation_task, tasks.scaling_task])
def test_binary_images_are_binary_and_their_exact_movements_restore_them(make_task):
    task = make_task("binary", ())
    for case in task.cases:
        assert set(np.unique(task.distorted(case))) == {0, 1}
        assert task.scores(case, task.exact(case)).im_acc > 80
    assert task.scores(task.cases[task.primary], 0 * task.exact(task.cases[0])).j_acc < 10


def test_a_translated_subject_stays_in_the_frame():
    for image in ("binary", "grey"):
        task = tasks.translation_task(image, ())
        farthest = task.cases[-1]
        np.testing.assert_array_equal(resample(task.distorted(farthest), task.exact(farthest)), farthest.picture)


def test_an_epoch_that_is_only_the_budget_is_not_reported():
    record = RunRecord()
    add_convergence(RecordTable("", record), 0.5 ** np.arange(20), [0] * 4, "falling")
    add_convergence(RecordTable("", record), np.array([9, 3, 1] + [1.01] * 17), [0] * 4, "steady")
    assert [own.value for own in record.measures] == [None, None, 0.5**19, None, 7, 3, 1, 3]


def test_registration_in_two_stages_follows_its_input(few_epochs):
    setting = registration.Setting("registration", 0)
    registration._register(setting, tasks.translation_task("binary", ()))
    found = {own.name: own.value for own in setting.record.measures}
    assert found["response_translation_binary"] > 0.9
    assert found["response_translation_binary_always_the_middle"] == pytest.approx(0)
    assert found["j_acc_mean_translation_binary_always_the_middle"] == pytest.approx(100 / 11)


def test_spikes_and_divergence():
    runs = [TrainedNetwork(None, None, np.array(losses)) for losses in ([9, 1, 2], [9, 0.1, 2], [1, 2, 3])]
    assert [(maze.has_spiked(run), maze.has_diverged(run)) for run in runs] == [(0, 0), (1, 0), (0, 1)]


@pytest.mark.slow
def test_the_faces_experiment(monkeypatch, tmp_path):
    enrol_faces, models = faces.enrol_faces, []

    def remembering(people, seed):
        models.append(enrol_faces(people, seed=seed))
        return models[-1]

    monkeypatch.setattr(faces, "enrol_faces", remembering)
    assert measures("faces", tmp_path)["accuracy"] > 90

    # The face spaces alone would name these people, so the chains are tested by what they predict.
    errors, of_repeating = [], []
    for name, person in models[0].people.items():
        sweep = faces.turning_heads(int(name), np.random.default_rng(1))[1]
        track, _ = person.space.project(features(sweep))
        errors.append(models[0].scores(sweep)[name].error)
        of_repeating.append((np.diff(track, axis=0) ** 2).sum(axis=1).mean())
    assert np.mean(errors) < 0.5 * np.mean(of_repeating)


@pytest.mark.slow
def test_the_comparison_of_trainers(monkeypatch, tmp_path):
    budgets = {"ekf": (10, 40), "ekf-inputs": (40, 40), "ukf": (1, 1)}
    methods = {name: comparisons._METHODS[name]._replace(stated_epochs=a, epochs=b) for name, (a, b) in budgets.items()}
    monkeypatch.setattr(comparisons, "_METHODS", methods)
    found = measures("trainers", tmp_path)
    assert found["j_acc_ekf_binary"] > 98
    assert found["j_acc_ekf-inputs_binary"] > 80
    assert (found["diverged_percent_ekf-inputs_stated"], found["diverged_percent_ekf-inputs"]) == (100, 0)


@pytest.mark.slow
def test_the_pads_experiment(monkeypatch, tmp_path):
    monkeypatch.setattr(pads, "_VARIANTS", {"forel": pads._VARIANTS["forel"]})
    found = measures("pads", tmp_path)
    assert found["f1"] > 0.9
    assert found["f1_stated"] > 0.65
    # The paper's network misses some pads, and finds them once they are added.
    assert found["recall_stated"] < 90
    assert found["recall_misses_added_stated"] > found["recall_stated"] + 5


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
