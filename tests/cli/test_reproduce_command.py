import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scenes import as_bytes, clouds

import ommatid
from ommatid.cli.reproduce import _NAMES
from ommatid.experiments import EXPERIMENTS, filters
from ommatid.experiments.records import BEST, STATED, RecordTable, RunRecord
from ommatid.experiments.results import summarise, tables
from ommatid.io import write_image
from ommatid.trainers.loop import Run


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def mine(ommatid_command):
    for seed in range(4):
        write_image(f"mine/{seed}.png", as_bytes(clouds(seed)))
    return lambda *options: ommatid_command("reproduce", "average", "--images", "mine", "-o", "out", *options)


@pytest.mark.slow
def test_the_folder_holds_what_a_paper_needs(mine):
    printed = {row["measure"]: row for row in json.loads(mine("--runs", 2, "--json", "--threads", 2).out)}
    assert printed["im_cr_unseen"]["paper"] == 0.966
    assert printed["im_cr_unseen"]["value"] > 0.9995 > printed["im_cr_unseen_nothing"]["value"]

    by_seed = [row for row in rows("out/average-values.csv") if row["measure"] == "im_cr_unseen_nothing"]
    assert [row["seed"] for row in by_seed] == ["0", "1"]
    assert np.mean([float(row["value"]) for row in by_seed]) == pytest.approx(printed["im_cr_unseen_nothing"]["value"])
    assert len(rows("out/average-summary.csv")) == len(printed)
    assert sum(row["curve"] == "its settings, testing" for row in rows("out/average-curves.csv")) == 2 * 15
    settings = json.loads(Path("out/average-settings.json").read_text())
    assert (settings["ommatid"], settings["seeds"]) == (ommatid.__version__, [0, 1])
    assert "sequential=True" in settings["trainings"]["its settings"]["trainer"]
    assert "| IM_CR on the unseen pictures | 0.966 |" in Path("out/average.md").read_text(encoding="utf-8")
    assert "median and range of 2 runs" in Path("out/average-learning.svg").read_text(encoding="utf-8")
    assert Path("out/average.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_ctrl_c_prints_no_result_and_the_job_goes_on_from_its_finished_runs(mine, monkeypatch):
    seeds = []
    average, step = filters.average, Run.step

    def counted(setting):
        seeds.append(setting.seed)
        average(setting)

    def interrupted(run):
        if seeds == [0, 1] and run.losses:
            raise KeyboardInterrupt
        return step(run)

    monkeypatch.setattr(filters, "average", counted)
    monkeypatch.setattr(Run, "step", interrupted)
    stopped = mine("--runs", 2, "--threads", 1)
    assert (stopped.status, stopped.out) == (130, "")
    assert [path.name for path in Path("out/runs").glob("*.json")] == ["average-0.json"]
    assert "IM_CR on the unseen pictures" in mine("--runs", 2, "--threads", 1).out
    assert seeds == [0, 1, 1]

    write_image("mine/0.png", as_bytes(clouds(9)))
    mine("--threads", 1)
    assert seeds == [0, 1, 1, 0]


def test_a_tables_layout():
    records = [RunRecord(), RunRecord()]
    for record, value, epoch in zip(records, (80.04, 90), (12, np.nan), strict=True):
        table = RecordTable("Title", record)
        table.add("First", "a", {STATED: value, BEST: 99.74}, paper=82.6, group="J")
        table.add("Second", "b", {STATED: epoch, BEST: np.nan}, digits=0, group="J")
    assert tables(summarise("name", records)) == {
        "Title": [
            ["", "J: paper", "J: its settings", "J: our best"],
            ["First", "82.6", "85.0 ± 7.0", "99.7"],
            ["Second", "", "12 (1 of 2 runs)", "not reached"],
        ]
    }


def test_the_help_lists_every_experiment():
    assert _NAMES.rstrip(".").split(": ")[1].split(", ") == list(EXPERIMENTS)


def test_bad_names_and_data_are_explained(ommatid_command):
    assert "choose from threshold" in ommatid_command("reproduce", "nothing").err
    assert "needs train.csv, test.csv, edges.csv" in ommatid_command("reproduce", "voltage", "--data", ".").err
