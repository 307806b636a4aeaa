// All that the page knows. Parts change it through `update`, and follow it through `watch`.

import { get } from "./api.js";

/** @type {Overview} */
export const overview = await get("overview");

export const store = {
  /** @type {ServerState} */
  server: await get("state"),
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
  /** @type {Mode} That of the last tool that draws. */
  mode: "strokes",
  label: 1,
  size: 4,
  isSpaceDown: false,
  canUndo: false,
  canRedo: false,

  overlay: "fill",
  opacity: 0.4,
  counting: false,
  overlayProblem: "",
  /** @type {number | null} */
  found: null,
  channel: "",
  brightness: 0,
  contrast: 0,
};

/** @type {(() => void)[]} */
const watchers = [];

/** @param {Partial<typeof store>} changes */
export function update(changes) {
  Object.assign(store, changes);
  store.label = Math.min(store.label, store.server.classes.length);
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

/** The width and the height of the plane in view. */
export function planeSize() {
  const [height, width] = store.description?.sizes[store.plane] ?? [0, 0];
  return { width, height };
}
