"""What the manual names must resolve, and every public name must be fully documented."""

import inspect
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import pytest
from numpydoc.validate import validate

import ommatid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Numpydoc's checks for sections and a style that are optional here.
OPTIONAL = {"ES01", "EX01", "SA01", "SS05"}


def documented_names():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    return sorted(set(re.findall(r"(?<![\w/-])ommatid(?:\.[A-Za-z_]\w*)+", text)))


def public_objects(owner, path):
    """The full names of the functions, classes, methods and properties below a module or a class."""
    names = owner.__all__ if inspect.ismodule(owner) else [name for name in vars(owner) if not name.startswith("_")]
    for name in names:
        member = getattr(owner, name, None)
        # An override without a docstring shows that of its base, and a protocol has no parameters of its own.
        inherits = member is not None and member.__doc__ is None and inspect.getdoc(member)
        is_code = inspect.isfunction(member) or inspect.ismethod(member) or isinstance(member, property | type)
        if is_code and not inherits and Protocol not in getattr(member, "__bases__", ()):
            yield f"{path}.{name}"
        if inspect.ismodule(member) or inspect.isclass(member):
            yield from public_objects(member, f"{path}.{name}")


def test_documented_names_resolve_after_a_plain_import():
    names = documented_names()
    assert "ommatid.detection.PaperSettings" in names
    # Importing one name can make another resolve, so each gets a fresh package.
    program = f"""
import sys
for name in {names!r}:
    for module in [module for module in sys.modules if module.split(".")[0] == "ommatid"]:
        del sys.modules[module]
    import ommatid
    eval(name)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", list(public_objects(ommatid, "ommatid")))
def test_docstrings_are_complete(name):
    assert [error for error in validate(name)["errors"] if error[0] not in OPTIONAL] == []


def test_the_version(ommatid_command):
    assert ommatid.__version__ == version("ommatid")
    assert ommatid_command("--version").out == f"ommatid {ommatid.__version__}\n"
