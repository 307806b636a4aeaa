"""Every command and code block of the manual and of ``--help`` is run. Tutorials start in an empty folder."""

import re
import runpy
import shlex
import shutil
import tomllib
from collections import defaultdict
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer
import workspace
from distributed import LocalCluster

import ommatid
from ommatid.cli import app
from ommatid.experiments import EXPERIMENTS
from ommatid.painting.server import PageServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]


def blocks(page):
    """Pytest itself runs those that are doctests."""
    found = re.findall(r"^```(sh|python|text)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if not code.startswith(">>>")]


def commands(group=None, path=()):
    """Each with its words."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


@pytest.fixture(scope="module")
def examples_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    workspace.write_files(folder)
    return folder


@pytest.fixture
def shell(ommatid_command, monkeypatch):
    """Runs one line, and gives what it prints."""
    # tests/browser drives the page. Here the user stops it at once.
    monkeypatch.setattr(PageServer, "serve_until_stopped", lambda server: None)
    monkeypatch.setattr("webbrowser.open", lambda address: True)

    def run(line):
        words = shlex.split(line.removeprefix("uv run "), comments=True)
        if words[0] != "ommatid":
            return check_other_program(words)
        with ExitStack() as stack:
            done = ommatid_command(*affordable(words[1:], stack))
        if "cuda" in words and not find_spec("torch"):
            assert "ommatid[gpu]" in done.err
        else:
            assert done.status == 0, f"{line}\n{done.err}"
        if words[1:3] == ["paint", "scans/"]:
            shutil.copytree("strokes", "scans-painted/labels", dirs_exist_ok=True)
            shutil.copy("boxes.csv", "scans-painted")
        return done.out

    return run


def check_other_program(words):
    """Installing, testing and benchmarking cannot be done within a test, so only their arguments are checked."""
    if words[:2] == ["pip", "install"]:
        assert set(re.findall(r"\w+", words[2])) <= set(EXTRAS)
    elif words[:2] == ["python", "benchmarks/run.py"]:
        assert all(f'"{name}":' in (ROOT / words[1]).read_text(encoding="utf-8") for name in words[2:-2])
    else:
        assert words == ["pytest"]
    return ""


def affordable(words, stack):
    """With a cluster of the test's own, and with the shortest experiment in place of those that take minutes."""
    if "--scheduler" in words:
        local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        cluster = stack.enter_context(LocalCluster(n_workers=1, processes=False, **local))
        return [*words[:-1], cluster.scheduler_address]
    if words[0] == "reproduce":
        return ["reproduce", "load", *(word for word in words[1:] if word not in EXPERIMENTS), "--threads", "1"]
    return words


def without_figures(text):
    return [re.sub(r"\d+(\.\d+)?", "0", line).split() for line in text.splitlines()]


def follow(page, shell, capsys, names):
    """A block of text must be among what the block before it printed, with figures within a tenth or one unit."""
    printed = ""
    for language, code in blocks(page):
        if language == "sh":
            printed = "".join(map(shell, code.splitlines()))
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        else:
            for line in code.splitlines():
                assert any(is_like(line, own) for own in printed.splitlines()), f"{line}\nis not in\n{printed}"


def is_like(shown, printed):
    figures = [[float(number) for number in re.findall(r"\d+(?:\.\d+)?", line)] for line in (shown, printed)]
    # A count of steps, or of unmarked objects, is small and varies with the processor.
    margin = 5 if re.search("steps|other things", shown) else 0
    same_words = without_figures(shown) == without_figures(printed)
    return same_words and figures[1] == pytest.approx(figures[0], rel=0.1, abs=margin)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if "tutorials" in page.parts], ids=lambda page: page.stem)
def test_a_tutorial(page, shell, capsys):
    follow(page, shell, capsys, {})


@pytest.mark.slow
@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "tutorials" not in page.parts and blocks(page)],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_a_page(page, shell, capsys, examples_folder):
    shutil.copytree(examples_folder, ".", dirs_exist_ok=True)
    if page.name == "README.md":
        # It starts with the demo's own.
        shutil.rmtree("plate"), shutil.rmtree("strokes")
    follow(page, shell, capsys, {"ommatid": ommatid} | workspace.python_names(page.stem))


@pytest.mark.slow
@pytest.mark.usefixtures("brief")
def test_each_command_has_examples_that_work(shell, examples_folder, ommatid_command):
    for words, command in commands():
        examples = command.epilog.splitlines()
        assert all(example.split()[1 : 1 + len(words)] == list(words) for example in examples)
        assert examples[0] in ommatid_command(*words, "--help").out
        for example in examples:
            shell(example)
        if words == ("demo",):
            shutil.rmtree("plate"), shutil.rmtree("strokes")
            shutil.copytree(examples_folder, ".", dirs_exist_ok=True)


def test_help_groups_the_commands_and_keeps_research_apart(ommatid_command):
    assert re.search(r"Start here:\n  demo.*Research:\n  reproduce", ommatid_command("--help").out, re.DOTALL)
    everyday, research = ommatid_command("train", "--help").out.split("Research options:")
    assert ("--effort" in everyday, "--trainer" in everyday, "--trainer" in research) == (True, False, True)


def test_an_option_has_one_form_in_all_commands():
    forms = defaultdict(set)
    for _, command in commands():
        for option in command.params:
            if option.opts[0].startswith("--"):
                # What is written differs from command to command.
                shown = None if "--output" in option.opts else option.metavar
                forms[option.opts[0]].add((tuple(option.opts), option.is_flag, shown))
    assert len(forms["--picture"]) == 1
    assert {name: own for name, own in forms.items() if len(own) > 1} == {}


def test_a_demo_replaces_nothing_of_the_users(ommatid_command):
    Path("dots.tif").write_text("mine")
    assert (ommatid_command("demo", "network").status, Path("dots.tif").read_text()) == (1, "mine")
    assert "choose from nuclei, plate" in ommatid_command("demo", "cats").err
    assert [ommatid_command("demo", "network", "-o", "new").status for _ in range(2)] == [0, 0]


def test_the_version_stands_in_the_citation_and_the_changelog():
    assert f"\nversion: {ommatid.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\n## {ommatid.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_the_readmes_table_is_that_of_the_benchmarks():
    _, *rows = runpy.run_path(str(ROOT / "benchmarks" / "headlines.py"))["table"](None)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [row for row in rows if f"| {' | '.join(row)} |" not in readme] == []
