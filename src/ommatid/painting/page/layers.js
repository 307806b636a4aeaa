// What comes from the server in tiles: the image, the strokes, the result, its objects and the detector's finds.

import { get, request } from "./api.js";
import { camera, level, middle, placesInView, toImage } from "./camera.js";
import { Raster } from "./colouring.js";
import { overview, store, update, watch } from "./store.js";
import { asQuery, TileCache } from "./tiles.js";

const arrived = () => camera.onMove();

export const pictures = new TileCache(fetchPicture, 2, arrived);
export const strokes = new TileCache((place) => fetchRaster("labels", place), 1, arrived);
export const results = new TileCache((place) => fetchRaster("overlay", place), 2, arrived);
/** @type {TileCache<LabelledBox[]>} */
export const finds = new TileCache((place) => get("finds", asQuery(place)), 1, arrived);
export const objects = new TileCache(fetchObjects, 1, arrived);
results.onRefusal = finds.onRefusal = (overlayProblem) => update({ overlayProblem });

/** Where the user last worked, in the image. The result is renewed from there outwards. */
export const focus = { point: /** @type {Point | null} */ (null) };

let look = 0;
watch(
  () => [store.channel, store.brightness, store.contrast],
  () => look++,
);
let roundBeganAt = 0;
watch(
  () => store.server.model.round,
  () => {
    roundBeganAt = store.server.model.version;
  },
);
watch(
  () => [store.server.model.round, store.server.detector.version, store.mode, store.plane],
  () => store.overlayProblem && update({ overlayProblem: "" }),
);

/** @param {Place} place */
async function fetchPicture(place) {
  const centre = 0.5 - store.brightness / 2;
  const reach = 0.5 / 2 ** store.contrast;
  const query = { ...asQuery(place), black: centre - reach, white: centre + reach };
  const response = await request("image", store.channel ? { ...query, channel: store.channel } : query);
  return createImageBitmap(await response.blob());
}

/**
 * How many there are, and for each class all their outlines.
 * @param {Place} place
 */
async function fetchObjects(place) {
  /** @type {{label: number, path: string}[]} */
  const found = await get("objects", asQuery(place));
  /** @type {Map<number, Path2D>} */
  const outlines = new Map();
  for (const { label, path } of found) {
    if (!outlines.has(label)) outlines.set(label, new Path2D());
    outlines.get(label)?.addPath(new Path2D(path));
  }
  return { count: found.length, outlines };
}

/**
 * @param {string} name
 * @param {Place} place
 */
async function fetchRaster(name, place) {
  const [height, width] = store.description?.sizes[place.plane] ?? [0, 0];
  const buffer = await (await request(name, asQuery(place))).arrayBuffer();
  const pixels = (/** @type {number} */ rest) => Math.ceil(Math.min(place.side, rest) / 2 ** place.level);
  const columns = pixels(width - place.column * place.side);
  return buffer.byteLength ? new Raster(buffer, columns, pixels(height - place.row * place.side)) : null;
}

/**
 * @param {Place[]} places
 * @param {Point} point
 */
function nearestFirst(places, [x, y]) {
  const distance = (/** @type {Place} */ { row, column, side }) =>
    Math.hypot((column + 0.5) * side - x, (row + 0.5) * side - y);
  return places.sort((one, other) => distance(one) - distance(other));
}

export function revision() {
  return store.server.revisions[store.image] ?? 0;
}

/** Fetch what is missing or outdated, and give the places that each layer should show. */
export function refresh() {
  const { model, detector } = store.server;
  const centre = toImage(middle());
  const tiles = nearestFirst(placesInView(overview.tile << level(), level()), centre);
  pictures.want(tiles, look);
  strokes.want(tiles, revision());

  const showsResult = store.mode === "strokes" && store.overlay !== "hidden" && model.version > 0;
  const resultTiles = showsResult ? nearestFirst(placesInView(overview.tile, level()), focus.point ?? centre) : [];
  // What is older than the last stroke goes first. Then the oldest does, so that in a wide view all get their turn.
  const age = (/** @type {Place} */ place) => Math.max(results.versionAt(place), roundBeganAt - 1);
  resultTiles.sort((one, other) => age(one) - age(other));
  results.want(resultTiles, model.version);

  const hasBlocks = store.mode === "boxes" ? detector.version > 0 : store.counting && model.version > 0;
  const blocks = hasBlocks ? nearestFirst(placesInView(overview.block, 0), centre) : [];
  if (store.mode === "boxes") finds.want(blocks, detector.version);
  // Objects take longer, so they wait for the result in view.
  else if (resultTiles.every((place) => results.versionAt(place) >= roundBeganAt)) objects.want(blocks, model.version);
  return { tiles, resultTiles, blocks };
}
