// The measures of the object under the pointer.

import { get } from "./api.js";
import { byId, inUnits, make } from "./dom.js";
import { sketch } from "./sketch.js";
import { classOf, isCounting, store, update, watch } from "./store.js";

let asked = "";
let isAsking = false;

export function showMeasures() {
  watch(question, askForMeasures);
  watch(() => [store.pointed, store.server.classes], render);
}

function question() {
  const point = sketch.pointer?.map(Math.floor);
  if (!point || Math.min(...point) < 0 || !isCounting() || !store.tally || store.overlay === "hidden") return null;
  return { image: store.image, plane: store.plane, x: point[0], y: point[1], version: store.server.objects.version };
}

/** One request is under way at a time, and the last is about where the pointer has stopped. */
export async function askForMeasures() {
  if (isAsking) return;
  isAsking = true;
  while (asked !== JSON.stringify(question())) {
    const query = question();
    asked = JSON.stringify(query);
    update({ pointed: query && (await get("measures", query).catch(() => null)) });
  }
  isAsking = false;
}

function render() {
  const list = byId.any("measures");
  list.hidden = !store.pointed;
  if (!store.pointed) return;
  const { label, value, isCounted, measures } = store.pointed;
  const rows = [
    [`${classOf(value)?.name ?? "Object"} ${label}`, isCounted ? "" : "not counted"],
    ...Object.entries(measures ?? {}).map(([column, number]) => [titleOf(column), inUnits(number, column)]),
  ];
  list.replaceChildren(...rows.flatMap(([title, text]) => [make("dt", {}, title), make("dd", {}, text)]));
}

/** @param {string} column */
function titleOf(column) {
  if (column.startsWith("intensity_mean")) return `mean ${column.slice("intensity_mean_".length) || "intensity"}`;
  return column.replace(/^equivalent_|_[un]m[23]?$/g, "");
}
