"""This checkout beside an earlier commit, in turns in one run, on one thread.

python benchmarks/against_commit.py COMMIT DATA
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from operator_speed import WITHOUT_AVX512

ROOT = Path(__file__).parents[1]
ROUNDS = 2
# It must run at either commit, so it uses only the oldest public names.
MEASURING = """
import json, sys, time
from pathlib import Path
import numpy as np
import ommatid
from PIL import Image

data, folder, side, *standard = sys.argv[1:]

def pairs(name):
    parts = [sorted(Path(data, "pairs", name, "train", part).iterdir()) for part in ("input", "target")]
    return [[np.array(Image.open(path)) for path in paths] for paths in parts]

def seconds(work):
    start = time.process_time()
    return work(), time.process_time() - start

found = {}
if not Path(folder, side).exists():
    ommatid.train(*pairs("membranes"), effort="quick")  # Compiles.
    Path(folder, side).touch()
for name, length in (("membranes", 4096), ("denoise", 2048)):
    path = Path(folder, name + ".model")
    if standard:
        model, found[f"`standard` on {name}"] = seconds(lambda: ommatid.train(*pairs(name), threads=1))
        if not path.exists():
            model.save(path)
    model = ommatid.load(path)
    image = np.tile(pairs(name)[0][0], (12, 12))[:length, :length]
    np.save(Path(folder, f"{side}-{name}.npy"), model.apply(image, threads=1))
    found[f"Applying to {name}"] = seconds(lambda: model.apply(image, threads=1))[1]
found["`quick` on membranes"] = seconds(lambda: ommatid.train(*pairs("membranes"), effort="quick", threads=1))[1]
Image.fromarray(pairs("membranes")[0][0][:256, :256]).save(Path(folder, "small.png"))
print(json.dumps(found))
"""


def measure(source, side, data, folder, variables, standard):
    environment = os.environ | variables | {"PYTHONPATH": str(source)}
    command = [sys.executable, "-c", MEASURING, data, folder, side, *["standard"] * standard]
    found = json.loads(subprocess.check_output(command, env=environment))

    def whole_process():
        arguments = ["apply", folder / "membranes.model", folder / "small.png", "-o", folder / f"{side}.png"]
        start = time.perf_counter()
        subprocess.check_output(
            [sys.executable, "-c", "from ommatid.cli import main; main()", *arguments], env=environment
        )
        return time.perf_counter() - start

    return found | {"`apply` to a small file": min(whole_process() for _ in range(3))}


def main(commit, data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for label, variables in (("native", {}), ("without AVX-512", WITHOUT_AVX512)):
            runs = {"earlier": [], "now": []}
            for turn in range(ROUNDS):
                for side, source in (("earlier", folder / "src"), ("now", ROOT / "src")):
                    standard = turn == 0 and not variables
                    runs[side].append(measure(source, f"{side} {label}", data, folder, variables, standard))
            for work in runs["now"][0]:
                earlier, now = (min(run[work] for run in runs[side] if work in run) for side in runs)
                print(f"{work}, {label}: {earlier:.2f} s, now {now:.2f} s: {earlier / now:.2f}x", flush=True)
            labels = [np.load(folder / f"{side} {label}-membranes.npy") for side in runs]
            print(f"Equal labels, {label}: {np.mean(labels[0] == labels[1]):.5%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
