"""OpenCV's template matching, and its HOG with a linear SVM. Each trains one class and returns a function of an image.

That gives boxes and their scores, which count from a threshold found on the training images.
"""

import cv2
import numpy as np
from sklearn.svm import LinearSVC

from ommatid.detection import scoring
from ommatid.detection.overlap import is_cut, most_overlap, suppress

cv2.setNumThreads(1)
FOLDS = 4


def _resized(image, scale):
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


def _peaks(scores, least):
    rows, columns = np.nonzero((scores >= least) & (scores == cv2.dilate(scores, None)))
    return np.column_stack([columns, rows]), scores[rows, columns]


def _merged(parts, union):
    boxes, scores = (np.concatenate(own) for own in zip(*parts, strict=True))
    best = np.argsort(-scores)[:3000]
    kept = best[suppress(boxes[best], scores[best], union)]
    return boxes[kept], scores[kept]


def _examples(images, marks):
    return [(i, box) for i, own in enumerate(marks) for box in own[~is_cut(own, images[i].shape)]]


def _threshold(images, marks, find_without, all_marked):
    """Each fold's marks are sought without their help. False alarms count only if everything is marked."""
    examples, scores, verdicts = _examples(images, marks), [], []
    for fold in range(FOLDS):
        find = find_without(fold)
        for index, image in enumerate(images):
            held = np.reshape([box for i, box in examples[fold::FOLDS] if i == index], (-1, 4))
            boxes, own = find(image)
            verdict = scoring.judge(boxes, own, held, np.zeros(len(held), bool))
            false = (most_overlap(boxes, marks[index])[0] < 0.3) & (np.arange(len(own)) % FOLDS == fold)
            scores.append(own)
            verdicts.append(np.where((verdict == scoring.HIT) | false, verdict, scoring.IGNORED))
    scores, verdicts = np.concatenate(scores), np.concatenate(verdicts)
    hits = scores[verdicts == scoring.HIT]
    return scoring.best_threshold(scores, verdicts, len(examples)) if all_marked else np.percentile(hits, 15)


def _from_threshold(find, threshold):
    def finder(image, weak=True):
        boxes, scores = find(image) if weak else find(image, threshold)
        return boxes, scores - threshold

    return finder


def template_matching(images, marks, all_marked, rng):
    """``TM_CCOEFF_NORMED`` with every example, reduced to about 32 pixels and widened by 4."""
    examples = _examples(images, marks)
    scale = min(1, 32 / np.median([np.sqrt(box[2:].prod()) for _, box in examples]))
    templates = []
    for index, box in examples:
        x, y, width, height = np.rint(box * scale).astype(int)
        templates.append(np.pad(_resized(images[index], scale), 5, "edge")[y + 1 :, x + 1 :][: height + 8, : width + 8])

    def matcher(without=None):
        chosen = [own for number, own in enumerate(templates) if number % FOLDS != without]

        def find(image, least=0.3):
            small = cv2.copyMakeBorder(_resized(image, scale), 4, 4, 4, 4, cv2.BORDER_REPLICATE)
            parts = []
            for template in chosen:
                corners, scores = _peaks(cv2.matchTemplate(small, template, cv2.TM_CCOEFF_NORMED), least)
                sizes = np.tile(np.subtract(template.shape[::-1], 8), (len(scores), 1))
                parts.append((np.hstack([corners, sizes]) / scale, scores))
            return _merged(parts, 0.25)

        return find

    return _from_threshold(matcher(), _threshold(images, marks, matcher, all_marked))


def hog_svm(images, marks, all_marked, rng):
    """Signed HOG with 4-pixel cells on objects of 24 pixels, jittered examples, a pyramid, and hard negatives."""
    examples = _examples(images, marks)
    size = np.median([box[2:] for _, box in examples], axis=0)
    scale = 24 / np.sqrt(size.prod())
    window = tuple(int(side) for side in 4 * (np.rint(size * scale / 4) + 2))
    varied = np.std([np.log2(box[2:].prod()) for _, box in examples]) > 0.07
    hog = cv2.HOGDescriptor(window, (8, 8), (4, 4), (4, 4), 18, 1, -1, 0, 0.2, False, 64, True)

    def describe(index, box, jitter=0):
        zoom = np.sqrt(box[2:].prod() / size.prod()) / scale * np.exp(jitter * rng.uniform(-0.1, 0.1))
        matrix = cv2.getRotationMatrix2D((0, 0), jitter * rng.normal(0, 5), zoom)
        centre = box[:2] + box[2:] / 2 + jitter * zoom * rng.uniform(-2, 2, 2)
        matrix[:, 2] = centre - matrix[:, :2] @ window / 2
        smooth = blurred[index]
        return hog.compute(cv2.warpAffine(smooth, matrix, window, None, cv2.WARP_INVERSE_MAP | 1, cv2.BORDER_REPLICATE))

    def scanner(without=None):
        x, y, folds = (np.array(own) for own in zip(*samples, strict=True))
        svm = LinearSVC(C=0.03, class_weight={1: 3}, dual=False).fit(x[folds != without], y[folds != without])
        detector = np.append(svm.coef_, svm.intercept_).astype(np.float32)

        def find(image, least=-1.0):
            hog.setSVMDetector(detector)
            parts = []
            for zoom in scale * 2 ** (np.arange(-1, 2) / 3) if varied else [scale]:
                padded = cv2.copyMakeBorder(_resized(image, zoom), 8, 8, 8, 8, cv2.BORDER_REPLICATE)
                corners, scores = hog.detect(padded, float(least), (4, 4))
                corners = np.reshape(corners, (-1, 2)) - 8 + (window - size * scale) / 2
                parts.append((np.hstack([corners, np.tile(size * scale, (len(corners), 1))]) / zoom, np.ravel(scores)))
            return _merged(parts, 0.3)

        return find

    def add_negatives(index, boxes):
        for box in boxes[most_overlap(boxes, marks[index])[0] < 0.35][: 300 // len(images)]:
            samples.append((describe(index, box), 0, rng.integers(FOLDS)))

    blurred = [cv2.GaussianBlur(image, (0, 0), 0.3 / scale) for image in images]
    copies = range(max(8, 160 // len(examples)))
    samples = [(describe(*own, 1), 1, number % FOLDS) for number, own in enumerate(examples) for _ in copies]
    for index, image in enumerate(images):
        add_negatives(index, np.hstack([rng.random((300, 2)) * (image.shape[::-1] - size), np.tile(size, (300, 1))]))
    for _ in range(2 * all_marked):  # Otherwise the hardest negatives would be the unmarked objects.
        find = scanner()
        for index, image in enumerate(images):
            add_negatives(index, find(image)[0])
    return _from_threshold(scanner(), _threshold(images, marks, scanner, all_marked) - 0.15 * (not all_marked))


class HogFeatures:
    """Signed HOG with 4-pixel cells, in the place of the detector's own first layer."""

    cell = 4
    field = 8

    def __call__(self, views):
        rows, columns = ((side - self.field) // self.cell + 1 for side in views.shape[2:])
        height, width = (self.cell * (count - 1) + self.field for count in (rows, columns))
        hog = cv2.HOGDescriptor((width, height), (8, 8), (4, 4), (4, 4), 18, 1, -1, 0, 0.2, False, 64, True)
        greys = (128 + 40 * views[:, 0, :height, :width]).clip(0, 255).astype(np.uint8)
        # OpenCV lists the blocks column by column.
        blocks = np.array([hog.compute(grey) for grey in greys]).reshape(len(views), columns, rows, 72)
        return np.ascontiguousarray(blocks.swapaxes(1, 2), np.float32)
