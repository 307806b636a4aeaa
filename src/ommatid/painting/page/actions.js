// What both a button and a key can do.

import { post } from "./api.js";
import { camera, centreOn } from "./camera.js";
import { toast } from "./dom.js";
import { goTo } from "./navigation.js";
import { sketch } from "./sketch.js";
import { store, update } from "./store.js";

/** @param {string} tool */
export function chooseTool(tool) {
  const mode = tool === "pan" ? store.mode : tool === "box" ? "boxes" : "strokes";
  // Boxes go around objects, so they do not start on the background.
  const label = mode === "boxes" && store.mode !== "boxes" ? Math.max(store.label, 2) : store.label;
  update({ tool, mode, label });
}

/** @param {number} label */
export function chooseClass(label) {
  if (label <= store.server.classes.length) update({ label, tool: store.mode === "boxes" ? "box" : "brush" });
}

/** @param {number} size */
export function setSize(size) {
  update({ size: Math.max(1, Math.min(Math.round(size), 256)) });
}

let lastOverlay = "fill";

/** @param {string} overlay Pressing its key again goes back. */
export function toggleOverlay(overlay) {
  const other = lastOverlay === overlay ? "fill" : lastOverlay;
  if (store.overlay !== overlay) lastOverlay = store.overlay;
  update({ overlay: store.overlay === overlay ? other : overlay });
}

let isSearching = false;

export async function goToDoubt() {
  if (isSearching || !store.server.model.version || !store.connected || store.mode !== "strokes") return;
  isSearching = true;
  const place = await post("doubt").finally(() => {
    isSearching = false;
  });
  if (!place) {
    toast("The model is sure of all that was looked at. It can be sure and wrong, so look through some images too.");
    return;
  }
  await goTo(place.image, place.plane);
  sketch.target = [place.x, place.y];
  centreOn(sketch.target, Math.max(camera.zoom, 2));
}
