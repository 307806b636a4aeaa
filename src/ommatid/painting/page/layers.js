// What comes from the server in tiles: the image, the strokes, the result, its objects and the detector's finds.

import { get, request } from "./api.js";
import { camera, level, middle, placesInView, toImage } from "./camera.js";
import { Raster } from "./colouring.js";
import { isCounting, overview, store, update, watch } from "./store.js";
import { asQuery, TileCache } from "./tiles.js";

// In a wider view than of so many blocks, objects are too small for their outlines to show.
const MOST_OBJECT_BLOCKS = 36;
const HUES = 12;

const arrived = () => camera.onMove();

export const pictures = new TileCache(fetchPicture, 2, arrived);
export const strokes = new TileCache((place) => fetchRaster("labels", place), 1, arrived);
export const results = new TileCache((place) => fetchRaster("overlay", place), 2, arrived);
/** @type {TileCache<LabelledBox[]>} */
export const finds = new TileCache((place) => get("finds", asQuery(place)), 1, arrived);
export const objects = new TileCache(fetchObjects, 1, arrived);
/** @type {TileCache<Tally>} */
export const tallies = new TileCache((place) => get("tally", asQuery(place)), 1, arrived);
results.onRefusal = finds.onRefusal = tallies.onRefusal = (overlayProblem) => update({ overlayProblem });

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
  () => [
    store.server.model.round,
    store.server.detector.version,
    store.mode,
    store.plane,
    store.server.objects.version,
  ],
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
 * A block's objects, with one path for all that are drawn alike.
 * @param {Place} place
 */
async function fetchObjects(place) {
  /** @type {FoundObject[]} */
  const found = await get("objects", asQuery(place));
  // Neighbours have near labels, so those get hues that lie far apart.
  const hueOf = (/** @type {FoundObject} */ { label }) => ((5 * label) % HUES) * (360 / HUES);
  const groups = Map.groupBy(found, (each) => [each.value, hueOf(each), each.isCounted, each.isExample].join());
  return [...groups.values()].map((group) => ({
    ...group[0],
    hue: hueOf(group[0]),
    path: new Path2D(group.map(({ path }) => path).join("")),
  }));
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

  const showsClasses = !isCounting() || store.overlay === "doubt" || !hasObjectsInView();
  const showsResult = store.mode === "strokes" && store.overlay !== "hidden" && showsClasses && model.version > 0;
  const resultTiles = showsResult ? nearestFirst(placesInView(overview.tile, level()), focus.point ?? centre) : [];
  // What is older than the last stroke goes first. Then the oldest does, so that in a wide view all get their turn.
  const age = (/** @type {Place} */ place) => Math.max(results.versionAt(place), roundBeganAt - 1);
  resultTiles.sort((one, other) => age(one) - age(other));
  results.want(resultTiles, model.version);

  const findBlocks = store.mode === "boxes" && detector.version ? placesInView(overview.block, 0) : [];
  finds.want(nearestFirst(findBlocks, centre), detector.version);

  const hasObjects = isCounting() && model.hasObjects;
  const wholePlane = hasObjects ? placesInView(Number.MAX_SAFE_INTEGER, 0) : [];
  const objectBlocks = hasObjects && hasObjectsInView() ? placesInView(overview.objectBlock, 0) : [];
  objects.want(nearestFirst(objectBlocks, centre), store.server.objects.version);
  tallies.want(wholePlane, store.server.objects.version);
  return { tiles, resultTiles, findBlocks, objectBlocks, wholePlane };
}

function hasObjectsInView() {
  return placesInView(overview.objectBlock, 0).length <= MOST_OBJECT_BLOCKS;
}
