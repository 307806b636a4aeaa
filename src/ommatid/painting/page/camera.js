// Which part of the image is in view. A screen point is in CSS pixels from the canvas's corner.

import { planeSize, store } from "./store.js";

const MOST_ZOOM = 40;
const MOST_LEVEL = 9;
// The room for the hint above a fitted image, and around it.
const ABOVE = 54;
const AROUND = 16;

export const camera = {
  /** Screen pixels for one of the image's. */
  zoom: 1,
  /** The screen point of the image's corner. */
  x: 0,
  y: 0,
  width: 1,
  height: 1,
  onMove() {},
};

/**
 * @param {Point} point On the screen.
 * @returns {Point}
 */
export function toImage([x, y]) {
  return [(x - camera.x) / camera.zoom, (y - camera.y) / camera.zoom];
}

/** @returns {Point} */
export function middle() {
  return [camera.width / 2, camera.height / 2];
}

function fittingZoom() {
  const { width, height } = planeSize();
  const zoom = Math.min((camera.width - 2 * AROUND) / width, (camera.height - ABOVE - AROUND) / height);
  return Math.max(1e-4, Math.min(zoom, 8));
}

export function fit() {
  const { width, height } = planeSize();
  centreOn([width / 2, height / 2], fittingZoom());
  pan(0, (ABOVE - AROUND) / 2);
}

/**
 * @param {Point} point In the image.
 * @param {number} zoom
 */
export function centreOn([x, y], zoom) {
  Object.assign(camera, { zoom, x: camera.width / 2 - x * zoom, y: camera.height / 2 - y * zoom });
  camera.onMove();
}

/**
 * Some of the image always stays in view.
 * @param {number} right
 * @param {number} down
 */
export function pan(right, down) {
  const { width, height } = planeSize();
  camera.x = Math.max(40 - width * camera.zoom, Math.min(camera.x + right, camera.width - 40));
  camera.y = Math.max(40 - height * camera.zoom, Math.min(camera.y + down, camera.height - 40));
  camera.onMove();
}

/**
 * @param {number} factor
 * @param {Point} [around] The screen point that stays where it is.
 */
export function zoomBy(factor, around = middle()) {
  const [x, y] = toImage(around);
  camera.zoom = Math.max(Math.min(1, fittingZoom() / 2), Math.min(camera.zoom * factor, MOST_ZOOM));
  pan(around[0] - x * camera.zoom - camera.x, around[1] - y * camera.zoom - camera.y);
}

/** The coarsest level of tiles that is still about as sharp as the screen. */
export function level() {
  return Math.max(0, Math.min(Math.floor(0.3 - Math.log2(camera.zoom * devicePixelRatio)), MOST_LEVEL));
}

/**
 * The squares of a grid that are in view.
 * @param {number} side
 * @param {number} level
 * @returns {Place[]}
 */
export function placesInView(side, level) {
  const { image, plane } = store;
  const stamp = store.description?.stamp ?? "";
  const { width, height } = planeSize();
  const [left, top] = toImage([0, 0]);
  const [right, bottom] = toImage([camera.width, camera.height]);
  const places = [];
  for (let row = Math.max(0, Math.floor(top / side)); row * side < Math.min(bottom, height); row++) {
    for (let column = Math.max(0, Math.floor(left / side)); column * side < Math.min(right, width); column++) {
      places.push({
        key: [image, stamp, plane, level, row, column].join(),
        image,
        stamp,
        plane,
        level,
        row,
        column,
        side,
      });
    }
  }
  return places;
}
