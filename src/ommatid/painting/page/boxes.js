// The user's boxes and the detector's finds on the image in view.

import { placesInView } from "./camera.js";
import { perform } from "./history.js";
import { finds } from "./layers.js";
import { classOf, overview, store } from "./store.js";

const SLIP_SHARE = 0.3;

export function marksInView() {
  return store.server.boxes.filter((mark) => mark.image === overview.images[store.image]);
}

/** @param {LabelledBox} mark */
export function isRejection(mark) {
  return mark.label.toLowerCase() === "background";
}

/** The server leaves out those that the user has marked or rejected. */
export function findsInView() {
  if (!store.server.detector.version) return [];
  return placesInView(overview.block, 0).flatMap((place) => finds.contentAt(place) ?? []);
}

/**
 * @param {Rectangle} box
 * @param {number} label 0 rejects a false alarm.
 */
export function addBox(box, label) {
  return perform({ kind: "box", image: store.image, name: overview.images[store.image], label, box });
}

/**
 * The box at a point. The smallest goes first, so that each can be reached.
 * @param {Point} point
 * @returns {LabelledBox | undefined}
 */
function boxAt([x, y]) {
  return [...marksInView(), ...findsInView()]
    .filter(({ box }) => x >= box[0] && y >= box[1] && x <= box[0] + box[2] && y <= box[1] + box[3])
    .sort((one, other) => one.box[2] * one.box[3] - other.box[2] * other.box[3])[0];
}

/**
 * Whether a box is only a click that has slipped: far smaller than the one that it began on, or than all of its class.
 * @param {Rectangle} drawn
 * @param {Point} start
 */
export function isSlip(drawn, start) {
  const hit = boxAt(start);
  const ofClass = store.server.boxes.filter(({ label }) => label === classOf(store.label)?.name);
  const isOfOtherClass = hit && !isRejection(hit) && hit.label !== classOf(store.label)?.name;
  const known = hit && !isOfOtherClass ? [hit] : ofClass;
  const side = (/** @type {Rectangle} */ box) => Math.max(box[2], box[3]);
  return known.length > 0 && known.every(({ box }) => side(drawn) < SLIP_SHARE * side(box));
}

/**
 * Remove the user's box there, or reject the find.
 * @param {Point} point
 */
export function clickBox(point) {
  const hit = boxAt(point);
  if (hit && marksInView().some((mark) => mark === hit)) {
    perform({ kind: "unbox", image: store.image, name: overview.images[store.image], box: hit.box });
  } else if (hit) {
    addBox(hit.box, 0);
  }
}
