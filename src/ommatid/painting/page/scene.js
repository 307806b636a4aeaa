// Drawing the canvas, once a frame at most, and only when something has changed.

import { drawBoxes, drawCursor, drawStroke } from "./annotations.js";
import { findsInView, isRejection, marksInView } from "./boxes.js";
import { camera, fit } from "./camera.js";
import { byId } from "./dom.js";
import { finds, focus, objects, pictures, refresh, results, strokes, tallies } from "./layers.js";
import { drawObjects } from "./objects.js";
import { sketch } from "./sketch.js";
import { planeSize, store, update, watch } from "./store.js";

/** @typedef {import("./annotations.js").Context} Context */

const canvas = byId.canvas("canvas");
// The eraser has to take away strokes and nothing else, so they have a layer of their own.
const strokeLayer = new OffscreenCanvas(1, 1);
let isScheduled = false;
/** @type {Place[]} */
let lastComplete = [];

export function showScene() {
  camera.onMove = schedule;
  resize();
  new ResizeObserver(resize).observe(canvas);
  watch(() => store, schedule);
  // Whatever has just changed is not shown before the next frame.
  watch(
    () => {
      const { model, objects, detector } = store.server;
      return [model.version, objects.version, detector.version, store.image, store.plane, store.mode, store.counting];
    },
    () => update({ isShown: false }),
  );
  // The view stays while the size does, so that frames and planes can be compared.
  let fitted = "";
  watch(
    () => [store.image, planeSize()],
    () => {
      const size = JSON.stringify(planeSize());
      sketch.target = focus.point = null;
      if (!store.description || size === fitted) return;
      fitted = size;
      fit();
    },
  );
}

function resize() {
  camera.x += (canvas.clientWidth - camera.width) / 2;
  camera.y += (canvas.clientHeight - camera.height) / 2;
  camera.width = Math.max(1, canvas.clientWidth);
  camera.height = Math.max(1, canvas.clientHeight);
  canvas.width = strokeLayer.width = Math.round(camera.width * devicePixelRatio);
  canvas.height = strokeLayer.height = Math.round(camera.height * devicePixelRatio);
  schedule();
}

function schedule() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    draw();
  });
}

function draw() {
  const context = canvas.getContext("2d");
  if (!context) return;
  const places = refresh();
  const { tiles, resultTiles } = places;
  clear(context);
  // The last plane stays beneath until the new one has covered it.
  if (tiles.every((place) => pictures.contentAt(place))) lastComplete = tiles;
  else if (lastComplete[0]?.stamp === tiles[0].stamp) drawTiles(context, pictures, lastComplete, (bitmap) => bitmap);
  drawTiles(context, pictures, tiles, (bitmap) => bitmap);
  context.globalAlpha = Math.min(1, store.opacity * (store.overlay === "fill" ? 1 : 2.5));
  drawTiles(context, results, resultTiles, (raster) => raster.coloured(store.overlay));
  context.globalAlpha = 1;
  if (store.mode === "strokes") drawStrokes(context, tiles);

  inImageUnits(context);
  if (store.mode === "boxes" && store.description) drawBoxes(context);
  if (store.overlay !== "hidden") drawObjects(context, places.objectBlocks);
  drawCursor(context);
  report(places);
}

/** @param {Context} context */
function clear(context) {
  context.resetTransform();
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingEnabled = camera.zoom * devicePixelRatio < 2;
}

/** @param {Context} context */
function inImageUnits(context) {
  const scale = camera.zoom * devicePixelRatio;
  context.setTransform(scale, 0, 0, scale, camera.x * devicePixelRatio, camera.y * devicePixelRatio);
}

/**
 * On whole pixels of the screen, so that tiles meet without a seam.
 * @param {Place} place
 * @returns {Rectangle}
 */
function onCanvas({ row, column, side }) {
  const { width, height } = planeSize();
  const across = (/** @type {number} */ x) =>
    Math.round((camera.x + Math.min(x, width) * camera.zoom) * devicePixelRatio);
  const down = (/** @type {number} */ y) =>
    Math.round((camera.y + Math.min(y, height) * camera.zoom) * devicePixelRatio);
  const [left, top] = [across(column * side), down(row * side)];
  return [left, top, across((column + 1) * side) - left, down((row + 1) * side) - top];
}

/**
 * @template Content
 * @param {Context} context
 * @param {import("./tiles.js").TileCache<Content>} cache
 * @param {Place[]} places
 * @param {(content: NonNullable<Content>) => CanvasImageSource} toImage
 */
function drawTiles(context, cache, places, toImage) {
  for (const place of places) {
    const standIns = cache.standIns(place);
    // Those of one size cover each other wholly, and a faded overlay must not be drawn twice.
    const shown = standIns.at(-1)?.place.side === place.side ? standIns.slice(-1) : standIns;
    context.save();
    context.beginPath();
    context.rect(...onCanvas(place));
    context.clip();
    for (const tile of shown) {
      if (tile.content) context.drawImage(toImage(tile.content), ...onCanvas(tile.place));
    }
    context.restore();
  }
}

/**
 * @param {Context} context
 * @param {Place[]} tiles
 */
function drawStrokes(context, tiles) {
  const reached = Math.min(...tiles.map((place) => strokes.versionAt(place)));
  sketch.strokes = sketch.strokes.filter(({ revision }) => revision > reached || revision === Infinity);
  const fresh = [...sketch.strokes.map(({ stroke }) => stroke), ...(sketch.wet ? [sketch.wet] : [])];
  const layer = fresh.some((stroke) => stroke.label === 0) ? strokeLayer.getContext("2d") : null;
  const target = layer ?? context;
  if (layer) clear(layer);
  if (store.overlay !== "hidden" && !store.server.model.findsObjects) {
    drawTiles(target, strokes, tiles, (raster) => raster.coloured("strokes"));
  }

  const { width, height } = planeSize();
  target.save();
  inImageUnits(target);
  target.beginPath();
  target.rect(0, 0, width, height);
  target.clip();
  for (const stroke of fresh) drawStroke(target, stroke);
  target.restore();
  if (layer) context.drawImage(strokeLayer, 0, 0);
}

/**
 * Tell the rest of the page what is shown.
 * @param {ReturnType<typeof refresh>} places
 */
function report({ resultTiles, findBlocks, objectBlocks, wholePlane }) {
  const { model, detector } = store.server;
  const { version } = store.server.objects;
  byId.any("zoom-fit").textContent = `${Math.round(100 * camera.zoom)}%`;
  // The oldest model that any part of the result in view comes from. Tests and benchmarks wait for it.
  canvas.dataset.version = String(
    resultTiles.length && Math.min(...resultTiles.map((place) => results.versionAt(place))),
  );
  const areFindsShown = findBlocks.every((place) => finds.versionAt(place) >= detector.version);
  const marked = marksInView().filter((mark) => !isRejection(mark)).length;
  const shown = {
    isShown:
      areFindsShown &&
      resultTiles.every((place) => results.versionAt(place) >= model.version) &&
      objectBlocks.every((place) => objects.versionAt(place) >= version) &&
      wholePlane.every((place) => tallies.versionAt(place) >= version),
    found: findBlocks.length && areFindsShown ? findsInView().length + marked : null,
    tally: wholePlane.length ? (tallies.contentAt(wholePlane[0]) ?? null) : null,
  };
  if (shown.isShown !== store.isShown || shown.found !== store.found || shown.tally !== store.tally) update(shown);
}
