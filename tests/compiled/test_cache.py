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


def test_a_numba_without_its_private_parts_costs_only_the_cache(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNEL.replace("from ommatid.middle import FACTOR", "FACTOR = 3"))
    call = CALL.replace("ommatid.outer", "kernels")
    for removal in ("del caching.FunctionCache", "del caching.Cache._load_overload", "del caching.Cache.cache_path"):
        # Today's Numba needs these parts itself in ccallback, so that is imported before they go.
        program = f"from numba.core import caching, ccallback; {removal}; {call}"
        assert subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path).split() == [b"6", b"0"]


REHEARSED = """
import numpy as np
import ommatid
from ommatid import rehearsals
from ommatid.network.kernels.image_gradient import backward
from ommatid.objects import contacts, fragments, shapes

kernels = backward, shapes.measure_shapes, fragments._label, fragments._gather_properties, contacts._meetings
rehearsals.training(), rehearsals.measuring(), rehearsals.labelling()
print([len(kernel.signatures) for kernel in kernels])
ommatid.load({model!r}).find_objects(np.pad(np.full((12, 12), 200, np.uint8), 10))
ommatid.Session(np.eye(32), 1 + np.eye(32, dtype=int), effort="instant").step()
print([len(kernel.signatures) for kernel in kernels])
"""


def test_the_rehearsals_compile_the_very_kernels_that_jobs_use():
    model = Path(__file__).parents[1] / "saved" / "operator-instances.safetensors"
    printed = subprocess.check_output([sys.executable, "-c", REHEARSED.format(model=str(model))], text=True)
    assert printed.splitlines() == ["[1, 1, 1, 1, 1]"] * 2
