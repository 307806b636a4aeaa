// All that the page knows. Parts change it through `update`, and follow it through `watch`.

import { get, post } from "./api.js";

// The folder is listed again, so that a reload shows any new images.
const reviewProblem = await post("review").catch((error) => error.message);

/** @type {Overview} */
export const overview = await get("overview");

export const store = {
  /** @type {ServerState} */
  server: await get("state"),
  imageCount: overview.images.length,
  reviewProblem: reviewProblem ?? "",
  connected: true,
  /** The edits that are not on the disk yet, and why, if the server has said. */
  unsaved: 0,
  saveProblem: "",

  image: 0,
  plane: 0,
  /** @type {Description | null} It is null while the image is being read, or if it cannot be. */
  description: null,
  unreadable: "",

  tool: "brush",
  /** That of the last tool that draws: "strokes" or "boxes". */
  mode: "strokes",
  /** The value of the chosen class. */
  label: 1,
  size: 4,
  isSpaceDown: false,
  canUndo: false,
  canRedo: false,
  /** @type {Record<string, number>} How often each tool has been used, by which its hint goes. */
  uses: {},
  isAtDoubt: false,

  overlay: "fill",
  opacity: 0.4,
  counting: false,
  overlayProblem: "",
  /** Whether all that is drawn comes from the newest model. */
  isShown: false,
  /** @type {number | null} The count of boxes. */
  found: null,
  /** @type {Tally | null} */
  tally: null,
  /** @type {FoundObject | null} */
  pointed: null,
  channel: "",
  brightness: 0,
  contrast: 0,
};

/** @type {(() => void)[]} */
const watchers = [];

/** @param {Partial<typeof store>} changes */
export function update(changes) {
  Object.assign(store, changes);
  if (!classOf(store.label)) store.label = store.server.classes[store.server.classes.length - 1].value;
  if (store.server.model.findsObjects && ["brush", "eraser"].includes(store.tool)) store.tool = "pan";
  for (const watcher of watchers) watcher();
}

/**
 * Call `action` now, and whenever what `select` gives has changed.
 * @param {() => unknown} select
 * @param {() => void} action
 */
export function watch(select, action) {
  let last = JSON.stringify(select());
  watchers.push(() => {
    const now = JSON.stringify(select());
    if (now === last) return;
    last = now;
    action();
  });
  action();
}

/** @param {ServerState} server Answers may overtake each other, so an older one is dropped. */
export function receive(server) {
  update({ connected: true, server: server.serial >= store.server.serial ? server : store.server });
}

/** @param {number} value */
export function classOf(value) {
  return store.server.classes.find((each) => each.value === value);
}

/** Whether the page shows objects. A model of objects has nothing else to show. */
export function isCounting() {
  return store.mode === "strokes" && (store.counting || store.server.model.findsObjects);
}

/** The width and the height of the plane in view. */
export function planeSize() {
  const [height, width] = store.description?.sizes[store.plane] ?? [0, 0];
  return { width, height };
}
