// The user's boxes and the detector's finds on the image in view.

import { placesInView } from "./camera.js";
import { perform } from "./history.js";
import { finds } from "./layers.js";
import { overview, store } from "./store.js";

export function marksInView() {
  return store.server.boxes.filter((mark) => mark.image === overview.images[store.image]);
}

/** @param {LabelledBox} mark */
export function isRejection(mark) {
  return mark.label.toLowerCase() === "background";
}

/** Without those that the user has marked or rejected. */
export function findsInView() {
  if (!store.server.detector.version) return [];
  const marks = marksInView();
  const all = placesInView(overview.block, 0).flatMap((place) => finds.contentAt(place) ?? []);
  return all.filter((find) => !marks.some((mark) => overlap(mark.box, find.box) > 0.4));
}

/**
 * The intersection over the union.
 * @param {Rectangle} one
 * @param {Rectangle} other
 */
function overlap(one, other) {
  const [width, height] = [0, 1].map((axis) => {
    const end = Math.min(one[axis] + one[axis + 2], other[axis] + other[axis + 2]);
    return Math.max(0, end - Math.max(one[axis], other[axis]));
  });
  return (width * height) / (one[2] * one[3] + other[2] * other[3] - width * height);
}

/**
 * @param {Rectangle} box
 * @param {number} label 0 rejects a false alarm.
 */
export function addBox(box, label) {
  return perform({ kind: "box", image: store.image, name: overview.images[store.image], label, box });
}

/**
 * Remove the user's box there, or reject the find. The smallest goes first, so that each can be reached.
 * @param {Point} point
 */
export function clickBox([x, y]) {
  const marks = marksInView();
  const [hit] = [...marks, ...findsInView()]
    .filter(({ box }) => x >= box[0] && y >= box[1] && x <= box[0] + box[2] && y <= box[1] + box[3])
    .sort((one, other) => one.box[2] * one.box[3] - other.box[2] * other.box[3]);
  if (marks.some((mark) => mark === hit)) {
    perform({ kind: "unbox", image: store.image, name: overview.images[store.image], box: hit.box });
  } else if (hit) {
    addBox(hit.box, 0);
  }
}
