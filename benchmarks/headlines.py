"""The README's table, which is put together from the tables that the other benchmarks have written."""

import re
from pathlib import Path

METHODS = Path(__file__).parents[1] / "docs" / "methods"


def figures(page, benchmark, row, columns, part=0):
    """Return the numbers in some columns of one row. A cell may hold several, of which ``part`` chooses one."""
    text = (METHODS / f"{page}.md").read_text(encoding="utf-8").partition(f"<!-- figures: {benchmark} -->")[2]
    rows = [line.strip("| ").split(" | ") for line in text.partition("<!-- end -->")[0].splitlines()]
    cells = next(cells for cells in rows if cells[0] == row)
    return [re.findall(r"\d+(?:\.\d+)?", cells[column])[part] for column in columns]


def compared(job, page, measure, ours, *peers):
    """Return a row. Each peer is a name with its figures, which are bold where they beat ours."""

    def in_words(theirs):
        marks = ["**" * (float(their) > float(our)) for our, their in zip(ours, theirs, strict=True)]
        return ", ".join(f"{mark}{figure}{mark}" for mark, figure in zip(marks, theirs, strict=True))

    others = "; ".join(f"{name}: {in_words(theirs)}" for name, theirs in peers) or "None was measured."
    return [f"[{job}](docs/methods/{page}.md)", measure, ", ".join(ours), others]


def beside(job, page, measure, benchmark, columns, row, peer_row, peer, part=0):
    """Return a row for ommatid and a peer that stand in one table."""
    ours, theirs = (figures(page, benchmark, each, columns, part) for each in (row, peer_row))
    return compared(job, page, measure, ours, (peer, theirs))


def table(data):
    def of_pairs(column):
        return figures("results", "accuracy", "ommatid `standard`", [column])

    def of_the_unet(column):
        return "Small U-Net", figures("results", "accuracy-peers", "U-Net (DnCNN to denoise), 60 s", [column])

    def of_tracks(columns):
        movies = ("bacteria", "epidermis", "migration")
        scores = [figures("tracking", "tracking", f"{movie}, as it is", columns, 2) for movie in movies]
        return [max(of_movie, key=float) for of_movie in scores]

    def of_noise(row, columns):
        return figures("denoising", "denoising", row, columns)

    noise_peers = zip(*(of_noise(row, [1, 2]) for row in ("Gaussian blur", "Non-local means", "BM3D")), strict=True)
    overlap, sharpness = "Overlap with the true mask (Dice)", "Closeness to the clean image (PSNR, dB)"
    return [
        ["Job", "Measure", "ommatid", "Strongest peer"],
        compared(
            "Fluorescent nuclei without training, on new images of the collection that it has learned from",
            "objects",
            "Matched nuclei among all matched, missed and false ones, % (AP)",
            figures("objects", "objects-ready-made", "As they are", [3]),
            ("StarDist, as published for another split", ["86"]),
        ),
        compared(
            "Nuclei in stained tissue, from 10 labelled images",
            "objects",
            "Matched nuclei, % (F1)",
            figures("objects", "objects", "`standard`", [2]),
        ),
        beside(
            "Membranes, old print and white blood cells from a few strokes, with `--effort instant`",
            "strokes",
            overlap,
            "strokes",
            [1, 2, 3],
            "ommatid `instant`",
            "Random forest",
            "Random forest, as in ilastik",
        ),
        compared(
            "Membranes in electron micrographs, from 5 labelled images", "results", overlap, of_pairs(1), of_the_unet(1)
        ),
        compared(
            "Ink on old documents, from 8 cleaned pages",
            "results",
            overlap,
            of_pairs(2),
            of_the_unet(2),
            ("a large pretrained network, as published", ["96.3"]),
        ),
        beside(
            "Neurites and organelles in volumes, from three labelled planes",
            "volumes",
            overlap,
            "volumes",
            [1, 2],
            "ommatid `standard`",
            "Random forest on 3-D features, one seed",
            "Random forest",
        ),
        compared(
            "Tracking bacteria, skin cells and migrating cells",
            "tracking",
            "Tracks followed from end to end, %",
            of_tracks([1]),
            ("laptrack, tuned on the true tracks", of_tracks([2, 3])),
        ),
        compared(
            "Denoising confocal and widefield images, without clean ones",
            "denoising",
            sharpness,
            of_noise("ommatid `standard`", [1, 2]),
            ("The best of BM3D, non-local means and a blur", [max(each, key=float) for each in noise_peers]),
        ),
        beside("Denoising photographs", "denoising", sharpness, "denoising", [3], "ommatid `standard`", "BM3D", "BM3D"),
        beside(
            "Aligning 200 generated pairs",
            "registration",
            "Pairs aligned to under a pixel",
            "registration",
            [6],
            "ommatid",
            "SIFT, then ECC",
            "SIFT, then ECC",
        ),
        beside(
            "Aligning 20 pairs of photographs, with `--motion affine`",
            "registration",
            "Pairs aligned to under a pixel",
            "registration-photographs",
            [1],
            "ommatid, affine",
            "SIFT + RANSAC, affine",
            "SIFT",
        ),
        beside(
            "Finding parts and blood cells from five boxes",
            "detection",
            "Share of objects matched (F1)",
            "detection",
            [5],
            "Five marks: ommatid",
            "Five marks: HOG with ommatid's training",
            "HOG",
            1,
        ),
        beside(
            "Applying a model on one core without AVX-512",
            "results",
            "Megapixels a second",
            "speed",
            [1],
            "Without AVX-512: ommatid",
            "Without AVX-512: U-Net in PyTorch",
            "Small U-Net",
        ),
    ]
