"""Numba's cache must not outlive a change to any of a kernel's sources."""

import shutil
import subprocess
import sys
from pathlib import Path

import ommatid

KERNEL = """
from ommatid.compiled.compiler import kernel
from ommatid.middle import FACTOR

@kernel
def scaled(number):
    return FACTOR * number
"""
CALL = "from ommatid.outer import scaled; print(scaled(2), sum(scaled.stats.cache_hits.values()))"


def test_a_change_two_imports_away_is_compiled_in(tmp_path):
    package = tmp_path / "ommatid"
    source = Path(ommatid.__file__).parent / "compiled"
    shutil.copytree(source, package / "compiled", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(KERNEL)
    (package / "middle.py").write_text("from ommatid import inner\nFACTOR = inner.FACTOR\n")

    def result_and_cache_hits(factor):
        (package / "inner.py").write_text(f"FACTOR = {factor}\n")
        return subprocess.check_output([sys.executable, "-B", "-c", CALL], cwd=tmp_path, text=True).split()

    assert result_and_cache_hits(3) == ["6", "0"]
    assert result_and_cache_hits(3) == ["6", "1"]
    assert result_and_cache_hits(5) == ["10", "0"]


def test_a_damaged_or_full_cache_only_costs_a_compilation(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNEL.replace("from ommatid.middle import FACTOR", "FACTOR = 3"))
    call = CALL.replace("ommatid.outer", "kernels")

    def result_and_cache_hits(before=""):
        return subprocess.check_output([sys.executable, "-B", "-c", before + call], cwd=tmp_path, text=True).split()

    if sys.platform != "win32":
        full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); "
        assert result_and_cache_hits(full_disk) == ["6", "0"]
    assert result_and_cache_hits() == ["6", "0"]
    for file in tmp_path.rglob("*.nbi"):
        file.write_bytes(b"")
    assert result_and_cache_hits() == ["6", "0"]
    assert result_and_cache_hits() == ["6", "1"]
