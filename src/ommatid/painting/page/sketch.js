// What the user is drawing, or has drawn and the server's tiles do not show yet.

import { camera } from "./camera.js";
import { perform } from "./history.js";
import { focus } from "./layers.js";
import { overview, store } from "./store.js";

// A longer stroke is sent in parts, which keeps a request small.
const MOST_POINTS = 2000;

export const sketch = {
  /** @type {{stroke: Stroke, revision: number}[]} Each is drawn until the tiles have reached its revision. */
  strokes: [],
  /** @type {Stroke | null} */
  wet: null,
  /** @type {Rectangle | null} */
  box: null,
  /** @type {Point | null} The pointer, in the image. */
  pointer: null,
  /** @type {Point | null} A doubtful place to point out. */
  target: null,
};

/**
 * @param {Point} point
 * @param {number} label
 */
export function beginStroke(point, label) {
  const { image, plane, size } = store;
  sketch.wet = { kind: "stroke", image, name: overview.images[image], plane, label, size, points: [rounded(point)] };
  sketch.target = null;
}

/** @param {Point} point */
export function extendStroke(point) {
  const stroke = sketch.wet;
  if (!stroke) return;
  const [x, y] = stroke.points[stroke.points.length - 1];
  if (Math.hypot(point[0] - x, point[1] - y) >= 0.5) stroke.points.push(rounded(point));
  if (stroke.points.length >= MOST_POINTS) {
    finishStroke();
    sketch.wet = { ...stroke, points: stroke.points.slice(-1) };
  }
}

export async function finishStroke() {
  const stroke = sketch.wet;
  if (!stroke) return;
  const entry = { stroke, revision: Infinity };
  sketch.wet = null;
  sketch.strokes.push(entry);
  focus.point = stroke.points[0];
  const isDone = await perform(stroke);
  entry.revision = isDone ? (store.server.revisions[stroke.image] ?? 0) : -1;
  camera.onMove();
}

/**
 * @param {Point} point
 * @returns {Point}
 */
function rounded([x, y]) {
  return [Math.round(10 * x) / 10, Math.round(10 * y) / 10];
}
