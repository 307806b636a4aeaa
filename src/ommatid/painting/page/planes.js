// A slider for each axis of a stack, with a mark wherever a plane has strokes. Planes count from 0, as in the tables.

import { byId, make } from "./dom.js";
import { goTo } from "./navigation.js";
import { store, watch } from "./store.js";

const panel = byId.any("planes");

export function showPlanes() {
  watch(() => store.description?.axes, rebuild);
  watch(() => [store.description?.axes, store.plane, store.server.painted[store.image]], render);
}

/** Each axis that is longer than 1, with the planes that one step along it passes. */
function axes() {
  const all = store.description?.axes ?? [];
  const stride = (/** @type {number} */ axis) => all.slice(axis + 1).reduce((planes, [, n]) => planes * n, 1);
  return all.map(([name, length], axis) => ({ name, length, stride: stride(axis) })).filter(({ length }) => length > 1);
}

/**
 * @param {number} plane
 * @param {{length: number, stride: number}} axis
 */
function indexOf(plane, { length, stride }) {
  return Math.floor(plane / stride) % length;
}

function rebuild() {
  const rows = axes().map((axis) => {
    const input = make("input", { type: "range", min: "0", max: String(axis.length - 1), ariaLabel: axis.name });
    input.oninput = () =>
      goTo(store.image, store.plane + axis.stride * (input.valueAsNumber - indexOf(store.plane, axis)));
    return make("label", {}, axis.name, make("span", {}, input, make("span", { className: "marks" })), make("output"));
  });
  panel.replaceChildren(...rows);
}

function render() {
  axes().forEach((axis, number) => {
    const row = panel.children[number];
    const index = indexOf(store.plane, axis);
    const painted = new Set((store.server.painted[store.image] ?? []).map((plane) => indexOf(plane, axis)));
    const marks = [...painted].map((place) => {
      const mark = make("i");
      mark.style.left = `${(100 * place) / (axis.length - 1)}%`;
      return mark;
    });
    row.querySelector(".marks")?.replaceChildren(...marks);
    row.querySelector("output")?.replaceChildren(`${index} (0 to ${axis.length - 1})`);
    for (const input of row.querySelectorAll("input")) input.valueAsNumber = index;
  });
}
