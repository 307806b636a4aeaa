// What both a button and a key can do.

import { post } from "./api.js";
import { camera, centreOn } from "./camera.js";
import { toast } from "./dom.js";
import { goTo } from "./navigation.js";
import { sketch } from "./sketch.js";
import { classOf, store, update } from "./store.js";

export const OBJECT_TOOLS = ["remove", "cut", "merge", "add", "classify", "region"];

/** @param {string} tool */
export function chooseTool(tool) {
  const mode = tool === "pan" ? store.mode : tool === "box" ? "boxes" : "strokes";
  // Boxes and examples are for objects, so they do not start on the background.
  const { classes } = store.server;
  const leavesBackground = ["box", "classify"].includes(tool) && tool !== store.tool && isBackground(store.label);
  const label = leavesBackground ? (classes.find((each) => !isBackground(each.value))?.value ?? 0) : store.label;
  update({ tool, mode, label, counting: store.counting || OBJECT_TOOLS.includes(tool) });
}

/** @param {number} value */
export function isBackground(value) {
  return classOf(value)?.name.toLowerCase() === "background";
}

/** @param {boolean} counting */
export function setCounting(counting) {
  update({ counting, tool: !counting && OBJECT_TOOLS.includes(store.tool) ? "brush" : store.tool });
}

/**
 * The tool becomes the one that uses a class in the work at hand.
 * @param {PaintClass | undefined} chosen
 */
export function chooseClass(chosen) {
  if (!chosen) return;
  const isOnObjects = OBJECT_TOOLS.includes(store.tool) || store.server.model.findsObjects;
  const forObjects = store.tool === "add" ? "add" : "classify";
  const wantsBrush = !isOnObjects || (isBackground(chosen.value) && !store.server.model.findsObjects);
  update({ label: chosen.value, tool: store.mode === "boxes" ? "box" : wantsBrush ? "brush" : forObjects });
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
  update({ isAtDoubt: true });
  centreOn(sketch.target, Math.max(camera.zoom, 2));
}
