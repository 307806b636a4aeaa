from dataclasses import replace
from types import SimpleNamespace

import pytest

from ommatid.cli import main
from ommatid.training import recipes


@pytest.fixture
def brief(monkeypatch):
    """Cut every effort to a few steps, for tests of everything but accuracy."""
    for table in (recipes.FOR_CLASSES, recipes.FOR_IMAGES, recipes.FOR_NOISE):
        for effort, recipe in table.items():
            monkeypatch.setitem(table, effort, replace(recipe, steps=60, trial_steps=25, crop=24, nodes=16))
    for effort in recipes.STEPS_FOR_STROKES:
        monkeypatch.setitem(recipes.STEPS_FOR_STROKES, effort, 60)


@pytest.fixture
def ommatid_command(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder. Any traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
