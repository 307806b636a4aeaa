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
  /** @type {Point[] | null} The line or the outline of a tool for objects. */
  path: null,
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

/** @param {Point} point */
export function extendPath(point) {
  const last = sketch.path?.at(-1);
  if (last && Math.hypot(point[0] - last[0], point[1] - last[1]) >= 0.5) sketch.path?.push(point);
}

/** @param {number} clickReach A path that stays within so many of the image's pixels is a click. */
export async function finishPath(clickReach) {
  const path = sketch.path;
  if (!path) return;
  const isClick = path.every(([x, y]) => Math.hypot(x - path[0][0], y - path[0][1]) <= clickReach);
  const step = Math.ceil(path.length / MOST_POINTS);
  const points = (isClick ? [path[0]] : path.filter((_, index) => index % step === 0)).map(rounded);
  const { image, plane, tool, label } = store;
  sketch.target = null;
  if (tool === "region") await perform({ kind: "region", points });
  else await perform({ kind: "object", image, name: overview.images[image], plane, tool, label, points });
  if (sketch.path === path) sketch.path = null;
  camera.onMove();
}

/**
 * @param {Point} point
 * @returns {Point}
 */
function rounded([x, y]) {
  return [Math.round(10 * x) / 10, Math.round(10 * y) / 10];
}
