"""Each route of an image through the library, in this checkout and at an earlier commit, in turns in one run.

python benchmarks/routes.py COMMIT DATA [WORD]

With a WORD, only the routes whose names hold it are timed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
SAVED = ROOT / "tests" / "saved"
ROUNDS = 3


def write_inputs(data, folder):
    import tifffile
    import zarr

    from ommatid.io import read_stack

    nuclei = read_stack(min((data / "objects/nuclei/test/input").iterdir())).pixels
    slide = np.tile(nuclei, (30, 30))[:6000, :6000]
    tifffile.imwrite(folder / "slide.tif", slide, tile=(512, 512), compression="zlib")
    zarr.create_array(folder / "slide.zarr", data=slide, chunks=(512, 512))
    tifffile.imwrite(folder / "plane.tif", slide[:3000, :3000])
    tifffile.imwrite(folder / "movie.tif", slide[:1920, :1280].reshape(150, 128, 128))
    (folder / "small").mkdir()
    for number in range(200):
        tifffile.imwrite(folder / "small" / f"{number}.tif", slide[number : number + 64, number : number + 64])
    volume = np.tile(read_stack(min((data / "volumes/neurites/test/input").iterdir())).pixels, (3, 3, 1))
    zarr.create_array(folder / "volume.zarr", data=volume, chunks=(64, 64, 64), dimension_names="zyx")


def routes(data, folder):
    """They must run at either commit, so they use only public names."""
    import dask.array
    import tifffile
    import zarr

    import ommatid
    from ommatid.cli import main

    names = {name: SAVED / f"operator-{name}.safetensors" for name in ("mask", "instances", "volume")}
    pixels, objects, of_volumes = map(ommatid.load, names.values())
    plane, movie = tifffile.imread(folder / "plane.tif"), tifffile.imread(folder / "movie.tif")
    volume = zarr.open(folder / "volume.zarr")[...]
    labels, label_volume = objects.apply(plane), of_volumes.apply(volume[:60], axes="ZYX", split=True)

    def command(line):
        def run():
            try:
                with (folder / "log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
                    main([str(names.get(word, word)) for word in line.split()])
            except SystemExit as end:
                assert not end.code, (folder / "log").read_text()

        return run

    commands = [
        "apply mask plane.tif -o out/plane.tif",
        "apply mask slide.tif -o out/slide.tif",
        "apply mask slide.zarr -o out/slide.zarr",
        "apply mask movie.tif -o out/movie.tif",
        "apply mask small -o out/small",
        "apply instances small -o out/objects --table out/t.csv",
        "apply instances small -o out/objects --table out/t.csv --resume",
        "apply instances slide.tif -o out/objects.tif --table out/t.csv",
        "apply instances slide.zarr -o out/objects.zarr",
        "apply volume volume.zarr -o out/volume.zarr",
        "apply volume volume.zarr -o out/volume.tif --table out/t.csv",
        f"register {data}/movies/nuclei.tif -o out/aligned.tif",
    ]
    return {
        "Python, 100 calls on 64 x 64": lambda: [pixels.apply(plane[:64, :64]) for _ in range(100)],
        "Python, a plane": lambda: pixels.apply(plane),
        "Python, a plane on one thread": lambda: pixels.apply(plane, threads=1),
        "Python, a movie": lambda: pixels.apply(movie),
        "Python, a Dask array": lambda: pixels.apply(dask.array.from_array(plane, 700)).compute(),
        "Python, a volume along three axes": lambda: of_volumes.apply(volume, axes="ZYX"),
        "Python, objects of a plane": lambda: objects.apply(plane),
        "Python, objects of a movie": lambda: objects.apply(movie),
        "Python, measuring a plane": lambda: ommatid.measure(labels, plane),
        "Python, measuring a volume": lambda: ommatid.measure(label_volume, volume[:60], axes="ZYX"),
    } | {line.replace(f"{data}/", ""): command(line) for line in commands}


def time_routes(data, folder, word):
    seconds = {}
    for name, work in routes(data, folder).items():
        if word in name:
            start = time.perf_counter()
            work()
            seconds[name] = time.perf_counter() - start
    print(json.dumps(seconds))


def main(commit, data, word=""):
    data = Path(data).resolve()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        write_inputs(data, folder)
        runs = {folder / "src": [], ROOT / "src": []}
        for _ in range(ROUNDS):
            for source, times in runs.items():
                command = [sys.executable, Path(__file__).resolve(), "--time", data, folder, word]
                output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}, cwd=folder)
                times.append(json.loads(output))
        for route in times[0]:
            earlier, now = (min(run[route] for run in times) for times in runs.values())
            print(f"{route}: {earlier:.2f} s, now {now:.2f} s: {earlier / now:.2f}x")


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        time_routes(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
    else:
        main(*sys.argv[1:])
