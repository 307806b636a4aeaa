"""Training the U-Net, DnCNN and random forest on ommatid's own standardised, jittered crops."""

import time
from dataclasses import replace

import numpy as np
import torch
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from torch_peers import UNet, dncnn, fold_batch_norm

import ommatid
from ommatid.operators.crops import ALL_TURNS, CropProblem
from ommatid.operators.examples import Examples, pairs_from_arrays
from ommatid.operators.recipes import Design, find_recipe

torch.set_num_threads(1)


def _prepare(inputs, targets, **sizes):
    """A quick ommatid model, whose choices of colour and brightness the peer takes over, and a source of crops."""
    model = ommatid.train(inputs, targets, effort="quick", threads=1)
    rng = np.random.default_rng(0)
    classes = model.coding if model.coding.kind != "image" else None
    examples = Examples(pairs_from_arrays(inputs, targets), classes, rng)
    return model, CropProblem(
        examples, model, replace(find_recipe("quick", True, Design()), **sizes), ALL_TURNS, rng, map
    )


def _applier(model, predict):
    def apply(image):
        planes = model.standardisation.apply(image, model.standardisation.constants_for(image, "an image"))
        return model.coding.decode(predict(planes), planes)

    return model.coding, apply


def train_network(inputs, targets, seconds):
    """Adam, peaking at 0.01 and decaying over the CPU time allowed, on batches of 8 crops."""
    images = len(np.unique(targets[0])) > 32
    model, crops = _prepare(inputs, targets, batch=8, crop=40 if images else 64)
    torch.manual_seed(0)
    network = (dncnn if images else UNet)(model.standardisation.channels, model.coding.outputs).to(
        memory_format=torch.channels_last
    )
    optimiser, start = torch.optim.Adam(network.parameters()), time.process_time()
    while (used := (time.process_time() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 0.01 * min(used / 0.05 + 0.01, 1 - used)
        crops.next_batch()
        outputs = network(torch.from_numpy(crops.batch.planes))
        optimiser.zero_grad()
        outputs.backward(torch.from_numpy(model.coding.loss(outputs.detach().contiguous().numpy(), *crops.batch)[1]))
        optimiser.step()
    fold_batch_norm(network)

    @torch.inference_mode()
    def predict(planes):
        padded = np.pad(planes, [(0, 0), *((0, -side % 4) for side in planes.shape[1:])], "symmetric")
        return network(torch.from_numpy(padded[None]))[0, :, : planes.shape[1], : planes.shape[2]].numpy()

    return _applier(model, predict)


def train_forest(inputs, targets):
    """The ilastik-style recipe: scikit-image's features, 50 trees of depth 12, and 60,000 pixels."""

    def features(planes):
        return multiscale_basic_features(planes, channel_axis=0, workers=1).reshape(planes[0].size, -1)

    model, crops = _prepare(inputs, targets, batch=60, crop=128)
    crops.next_batch()
    rng, samples = np.random.default_rng(0), []
    for planes, labels, used in zip(*crops.batch, strict=True):
        chosen = rng.choice(np.flatnonzero(used), 1000)
        samples.append((features(planes)[chosen], labels.ravel()[chosen]))
    x, y = map(np.concatenate, zip(*samples, strict=True))
    forest = RandomForestClassifier(50, max_depth=12, oob_score=True, random_state=0).fit(x, y)

    def weighted(chances, weight):
        return chances * np.where(np.arange(chances.shape[1]) == model.coding.background, weight, 1)

    def dice(weight):
        found = weighted(forest.oob_decision_function_, weight).argmax(axis=1)
        return model.coding.scores(ommatid.metrics.confusion(found, y, model.coding.outputs))["dice"]

    weight = max(np.geomspace(0.25, 2, 13), key=dice)  # The threshold, chosen on pixels that each tree left out.
    return _applier(
        model, lambda planes: weighted(forest.predict_proba(features(planes)), weight).T.reshape(-1, *planes.shape[1:])
    )
