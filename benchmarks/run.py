"""Run benchmarks and rewrite their figures in docs/:  python benchmarks/run.py NAME... --data FOLDER"""

import argparse
import importlib
import platform
import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
# Each name stands between <!-- figures: NAME --> and <!-- end --> in a docs page.
BENCHMARKS = {
    "accuracy": "operator_accuracy.quick_and_standard",
    "accuracy-peers": "operator_accuracy.peers",
    "accuracy-thorough": "operator_accuracy.thorough",
    "speed": "operator_speed.compare",
    "interfaces": "interfaces.compare",
    "overheads": "interfaces.overheads",
    "robustness": "robustness.compare",
    "strokes": "strokes.first_strokes",
    "strokes-corrections": "strokes.corrections",
    "strokes-dab": "strokes.wrong_dabs",
    "strokes-other": "strokes.other_kinds",
    "painting": "painting_speed.compare",
    "corrections": "corrections.compare",
    "painting-objects": "painting_speed.objects",
    "objects": "objects.accuracy",
    "objects-ready-made": "objects.ready_made",
    "objects-speed": "objects.speed",
    "objects-slide": "objects.slide",
    "assays": "assays.accuracy",
    "assays-speed": "assays.speed",
    "tracking": "tracks.accuracy",
    "tracking-speed": "tracks.speed",
    "volumes": "volumes.accuracy",
    "volumes-streaming": "volumes.streaming",
    "denoising": "denoising.accuracy",
    "denoising-gates": "noise_gates.compare",
    "streaming": "streaming.compare",
    "registration": "alignment.accuracy",
    "registration-photographs": "alignment.photographs",
    "registration-movies": "alignment_movies.movies",
    "registration-bends": "alignment_movies.bends",
    "registration-trust": "alignment_trust.compare",
    "registration-rules": "alignment_rules.compare",
    "registration-limits": "alignment.limits",
    "dissertation": "papers.dissertation",
    "dissertation-changes": "papers.changes",
    "dissertation-by-parameter": "papers.by_parameter",
    "kalman": "kalman_speed.compare",
    "pads": "papers.pads",
    "voltage": "papers.voltage",
    "faces": "papers.faces",
    "forecasts": "forecasts.accuracy",
    "forecast-seasons": "forecasts.seasons",
    "forecast-growth": "forecasts.growth",
    "detection": "detection.accuracy",
    "detection-speed": "detection.speed",
    "headlines": "headlines.table",
}


def processor():
    info = Path("/proc/cpuinfo")
    return re.search(r"model name\s*: (.*)", info.read_text())[1] if info.exists() else platform.processor()


def as_markdown(rows):
    return "".join("| " + " | ".join(map(str, row)) + " |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def rewrite(name, figures):
    """``figures`` are the rows of one table, or Markdown."""
    text = figures if isinstance(figures, str) else as_markdown(figures)
    if name != "headlines":
        text += f"\n`python benchmarks/run.py {name}`, on an {processor()}."
    print(text, flush=True)
    for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        before, marker, rest = page.read_text(encoding="utf-8").partition(f"<!-- figures: {name} -->")
        if marker:
            page.write_text(f"{before}{marker}\n{text}\n{rest[rest.index('<!-- end -->') :]}", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*BENCHMARKS, "all"])
    parser.add_argument("--data", type=Path, required=True, help="the folder that docs/methods/benchmarks.md describes")
    arguments = parser.parse_args()
    for name in BENCHMARKS if "all" in arguments.names else dict.fromkeys([*arguments.names, "headlines"]):
        module, function = BENCHMARKS[name].split(".")
        rewrite(name, getattr(importlib.import_module(module), function)(arguments.data))
