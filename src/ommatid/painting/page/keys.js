// The keyboard. The help in index.html lists these.

import { chooseClass, chooseTool, goToDoubt, setCounting, setSize, toggleOverlay } from "./actions.js";
import { fit, zoomBy } from "./camera.js";
import { byId } from "./dom.js";
import { redo, undo } from "./history.js";
import { goTo } from "./navigation.js";
import { cancelGesture } from "./pointer.js";
import { store, update } from "./store.js";

/** @type {Record<string, () => unknown>} */
const KEYS = {
  b: () => chooseTool("brush"),
  e: () => chooseTool("eraser"),
  x: () => chooseTool("box"),
  h: () => chooseTool("pan"),
  r: () => chooseTool("remove"),
  k: () => chooseTool("cut"),
  m: () => chooseTool("merge"),
  a: () => chooseTool("add"),
  t: () => chooseTool("classify"),
  g: () => chooseTool("region"),
  escape: cancelGesture,
  "[": () => setSize(Math.min(store.size - 1, store.size / 1.3)),
  "]": () => setSize(Math.max(store.size + 1, store.size * 1.3)),
  o: () => toggleOverlay("hidden"),
  l: () => toggleOverlay("outlines"),
  d: () => toggleOverlay("doubt"),
  c: () => setCounting(!store.counting),
  n: goToDoubt,
  f: fit,
  "+": () => zoomBy(1.5),
  "=": () => zoomBy(1.5),
  "-": () => zoomBy(1 / 1.5),
  " ": () => update({ isSpaceDown: true }),
  "?": () => byId.dialog("help").showModal(),
  arrowleft: () => goTo(store.image - 1),
  arrowright: () => goTo(store.image + 1),
  arrowup: () => goTo(store.image, store.plane - 1),
  arrowdown: () => goTo(store.image, store.plane + 1),
};

/** @param {KeyboardEvent} event */
function actionFor(event) {
  const key = event.key.toLowerCase();
  const isOn = (/** @type {string} */ selector) => event.target instanceof Element && event.target.matches(selector);
  if (document.querySelector("dialog[open]") || isOn("[type=text], [type=search]")) return null;
  // Controls keep their own keys, if the keyboard has led to them.
  if (isOn("input, select") && key.startsWith("arrow")) return null;
  if (isOn(":is(button, [type=checkbox]):focus-visible") && key === " ") return null;
  // On many keyboards [ and ] take AltGr, which comes as Ctrl and Alt.
  if ((event.ctrlKey && !event.altKey) || event.metaKey) {
    if (key === "z") return event.shiftKey ? redo : undo;
    return key === "y" ? redo : null;
  }
  if (event.altKey && !"[]".includes(key)) return null;
  return /^[1-9]$/.test(key) ? () => chooseClass(store.server.classes[Number(key) - 1]) : KEYS[key];
}

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const action = actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
  addEventListener("keyup", (event) => event.key === " " && update({ isSpaceDown: false }));
  addEventListener("blur", () => update({ isSpaceDown: false }));
  // After a click the keys are the canvas's again.
  addEventListener("click", (event) => {
    const focused = document.activeElement;
    if (event.detail && focused instanceof HTMLElement && focused.matches("button, [type=range], [type=checkbox]"))
      focused.blur();
  });
}
