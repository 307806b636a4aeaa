"""Brush strokes on 2% of the membranes' training pixels, given to ommatid and to a random forest."""

import numpy as np
from measuring import read_pairs
from scipy import ndimage
from skimage import draw, feature, morphology
from sklearn.ensemble import RandomForestClassifier

import ommatid


def strokes(membrane, rng):
    """Labels: 2 along pieces of membrane, 1 on lines inside cells, each on 1% of the pixels; 0 elsewhere."""
    labels, middle = np.zeros(membrane.shape, np.uint8), morphology.skeletonize(membrane)
    for label, allowed in ((2, membrane), (1, ndimage.binary_erosion(~membrane))):
        while np.mean(labels == label) < 0.01:
            start = rng.choice(np.argwhere(middle if label == 2 else allowed))
            path = np.zeros_like(membrane)
            if label == 2:
                path[draw.disk(start, 15, shape=path.shape)] = True
                path &= middle
            else:
                path[draw.line(*start, *(start + rng.integers(-35, 36, 2)).clip(0, np.subtract(path.shape, 1)))] = True
            pieces = ndimage.label(ndimage.binary_dilation(path) & allowed)[0]
            labels[pieces == pieces[tuple(start)]] = label
    return labels


def dice(found, targets):
    return np.mean([200 * np.sum(a & b) / (a.sum() + b.sum()) for a, b in zip(found, targets, strict=True)])


def features(image):
    return feature.multiscale_basic_features((image - image.mean()) / image.std(), workers=1)


def compare(data):
    (images, masks), (unseen, truth) = (read_pairs(data, "membranes", part) for part in ("train", "test"))
    truth, scores = [own == 0 for own in truth], {}
    seen_features = np.array(list(map(features, images)))
    unseen_features = list(map(features, unseen))
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = np.array([strokes(mask == 0, rng) for mask in masks])
        for effort in ("quick", "standard"):
            model = ommatid.train(images, list(labels), kind="scribbles", effort=effort, seed=seed, threads=1)
            scores.setdefault(f"ommatid `{effort}`", []).append(dice([model.apply(own) == 2 for own in unseen], truth))
        forest = RandomForestClassifier(100, random_state=seed).fit(seen_features[labels > 0], labels[labels > 0])
        chances = [
            forest.predict_proba(own.reshape(-1, own.shape[2]))[:, 1].reshape(own.shape[:2]) for own in unseen_features
        ]
        by_level = [dice([own > level for own in chances], truth) for level in np.arange(0.5, 0.95, 0.05)]
        scores.setdefault("Random forest", []).append(by_level[0])
        scores.setdefault("Random forest, at the threshold best for the test images", []).append(max(by_level))
        print(scores, flush=True)
    rows = [[name, f"{np.mean(own):.1f} ± {np.std(own, ddof=1):.1f}"] for name, own in scores.items()]
    return [["Strokes on 2% of the pixels", "membranes, Dice, 3 sets of strokes"], *rows]
