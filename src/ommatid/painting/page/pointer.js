// The mouse, a pen and fingers on the canvas.

import { OBJECT_TOOLS } from "./actions.js";
import { addBox, clickBox, isSlip } from "./boxes.js";
import { camera, pan, toImage, zoomBy } from "./camera.js";
import { askForMeasures } from "./measures.js";
import { beginStroke, extendPath, extendStroke, finishPath, finishStroke, sketch } from "./sketch.js";
import { store } from "./store.js";

const PEN_ERASER = 5;
// A drag of fewer screen pixels is a click.
const CLICK_PIXELS = 5;

/** @type {Map<number, Point>} Those that are down, on the screen. */
const pointers = new Map();
/** @type {"move" | "stroke" | "box" | "path" | "cancelled" | null} */
let gesture = null;
/** @type {Point} */
let start = [0, 0];
let hasPen = false;

/** @param {HTMLCanvasElement} canvas */
export function listenToPointers(canvas) {
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    press(event);
  });
  canvas.addEventListener("pointermove", move);
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("pointerleave", () => {
    sketch.pointer = null;
    askForMeasures();
    camera.onMove();
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", turnWheel, { passive: false });
}

/**
 * @param {MouseEvent} event
 * @returns {Point}
 */
function onScreen(event) {
  return [event.offsetX, event.offsetY];
}

/** @param {PointerEvent} event */
function press(event) {
  const isFinger = event.pointerType === "touch";
  // Whoever has a pen rests a hand on the screen.
  if (isFinger && hasPen && gesture && gesture !== "move") return;
  if (event.pointerType === "pen") {
    hasPen = true;
    pointers.clear();
  }
  pointers.set(event.pointerId, onScreen(event));
  const wantsToMove = store.tool === "pan" || store.isSpaceDown || event.button === 1 || event.button === 2;
  const mayDraw = store.connected && store.description && pointers.size === 1 && !(isFinger && hasPen);

  if (wantsToMove || !mayDraw) {
    // The first finger of a pinch was no stroke.
    sketch.wet = sketch.box = sketch.path = null;
    gesture = "move";
  } else if (store.tool === "box") {
    start = toImage(onScreen(event));
    gesture = "box";
  } else if (OBJECT_TOOLS.includes(store.tool)) {
    sketch.path = [toImage(onScreen(event))];
    gesture = "path";
  } else {
    beginStroke(toImage(onScreen(event)), store.tool === "eraser" || event.button === PEN_ERASER ? 0 : store.label);
    gesture = "stroke";
  }
  camera.onMove();
}

/** @param {PointerEvent} event */
function move(event) {
  const point = onScreen(event);
  const before = pointers.get(event.pointerId);
  sketch.pointer = event.pointerType === "touch" ? null : toImage(point);
  if (before && gesture === "move") {
    drag(event.pointerId, before, point);
  } else if (before && gesture === "box") {
    const [x, y] = toImage(point);
    sketch.box = [Math.min(x, start[0]), Math.min(y, start[1]), Math.abs(x - start[0]), Math.abs(y - start[1])];
  } else if (before) {
    const extend = gesture === "path" ? extendPath : extendStroke;
    for (const each of [...(event.getCoalescedEvents?.() ?? []), event]) extend(toImage(onScreen(each)));
  } else {
    askForMeasures();
  }
  if (before) pointers.set(event.pointerId, point);
  camera.onMove();
}

/**
 * One pointer moves the image. With a second one, which holds its point, it zooms too.
 * @param {number} id
 * @param {Point} from
 * @param {Point} to
 */
function drag(id, from, to) {
  const other = [...pointers].find(([each]) => each !== id)?.[1];
  const share = other ? 0.5 : 1;
  pan(share * (to[0] - from[0]), share * (to[1] - from[1]));
  if (!other) return;
  const spread = (/** @type {Point} */ [x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
  zoomBy(spread(to) / spread(from), [(to[0] + other[0]) / 2, (to[1] + other[1]) / 2]);
}

/** @param {PointerEvent} event */
function release(event) {
  if (!pointers.delete(event.pointerId)) return;
  if (gesture === "stroke") finishStroke();
  if (gesture === "box" && event.type === "pointerup") finishBox();
  if (gesture === "path" && event.type === "pointerup") finishPath(CLICK_PIXELS / camera.zoom);
  if (event.type === "pointercancel") sketch.box = sketch.path = null;
  if (pointers.size === 0) gesture = null;
  camera.onMove();
}

/** Drop whatever is being drawn. */
export function cancelGesture() {
  if (!gesture || gesture === "move") return;
  sketch.wet = sketch.box = sketch.path = null;
  gesture = "cancelled";
  camera.onMove();
}

async function finishBox() {
  const box = sketch.box;
  const isDrag = box && Math.max(box[2], box[3]) * camera.zoom > CLICK_PIXELS && !isSlip(box, start);
  if (isDrag) await addBox(box, store.label);
  else clickBox(start);
  if (sketch.box === box) sketch.box = null;
  camera.onMove();
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  // A pinch on a touchpad comes as small turns with Ctrl.
  zoomBy(Math.exp(-Math.max(-0.5, Math.min(pixels * (event.ctrlKey ? 0.01 : 0.002), 0.5))), onScreen(event));
}
