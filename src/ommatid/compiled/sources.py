"""Which source files a kernel is compiled from."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# Parsing the files would take a noticeable share of a short run. Imports inside functions cannot reach a kernel.
_IMPORT = re.compile(r"^from ommatid([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE = Path(__file__).parents[1]


@cache
def source_digest(path: Path) -> str:
    """Return a short hash of a source file, and of all the package's files that it imports, directly or not."""
    texts: dict[Path, str] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file not in texts and file.is_file():
            texts[file] = file.read_text(encoding="utf-8")
            waiting.extend(_imported_files(texts[file]))
    return hashlib.sha256("".join(texts.values()).encode()).hexdigest()[:12]


def _imported_files(text: str) -> Iterator[Path]:
    """Yield the files that the imports in ``text`` may mean. Not all of them exist."""
    for module, names in _IMPORT.findall(text):
        place = _PACKAGE.joinpath(*module.split("."))
        yield place.with_suffix(".py")
        if place.is_dir():
            yield place / "__init__.py"
            yield from (place / f"{name}.py" for name in re.findall(r"\w+", names))
