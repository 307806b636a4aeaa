// The controls for objects: the start, the region, the limits of size, and learning from corrections.

import { chooseTool, OBJECT_TOOLS } from "./actions.js";
import { post } from "./api.js";
import { byId, inUnits, make } from "./dom.js";
import { perform } from "./history.js";
import { isCounting, store, update, watch } from "./store.js";

const LIMITS = /** @type {const} */ (["least", "greatest"]);

export function showObjectPanel() {
  byId.button("edit-objects").onclick = () => chooseTool("remove");
  byId.button("start-ready-made").onclick = startFromNuclei;
  byId.button("start-afresh").onclick = () => perform({ kind: "start", is_ready_made: false });
  byId.button("clear-region").onclick = () => perform({ kind: "region", points: [] });
  byId.button("learn").onclick = () => post("learn");
  byId.button("unlearn").onclick = () => post("unlearn");
  for (const name of LIMITS) {
    byId.input(name).oninput = () => showLimits(chosenLimits(name));
    byId.input(name).onchange = () => perform({ kind: "sizes", sizes: chosenLimits(name) });
  }
  watch(() => store, render);
  watch(() => [store.tally?.histogram, store.tally?.ends, store.server.objects.sizes], showSizes);
}

async function startFromNuclei() {
  // Channels that have no names of their own go by their numbers.
  const name = store.description?.channels[Number(store.channel)] ?? "";
  const channel = store.channel === "" ? null : /^Channel \d+$/.test(name) ? store.channel : name;
  if (await perform({ kind: "start", is_ready_made: true, channel })) update({ counting: true, tool: "pan" });
}

function render() {
  const { model, objects, lessons, painted } = store.server;
  const hasStrokes = Object.keys(painted).length > 0;
  byId.button("edit-objects").ariaPressed = String(OBJECT_TOOLS.includes(store.tool));
  byId.any("objects").hidden = !isCounting() || !model.hasObjects;
  byId.button("start-ready-made").hidden = hasStrokes || model.hasStart || lessons.count > 0;
  byId.button("start-afresh").hidden = hasStrokes || !model.hasStart || lessons.count > 0;
  byId.button("clear-region").hidden = objects.region.length === 0;

  const learn = byId.button("learn");
  learn.hidden = model.classCount > 2;
  learn.disabled = lessons.isLearning || !store.connected || Object.keys(objects.corrected).length === 0;
  learn.textContent = lessons.isLearning
    ? `Learning ${Math.round(100 * lessons.progress)}%`
    : "Learn from my corrections";
  byId.button("unlearn").hidden = !lessons.isLearning && lessons.count === 0;
  byId.button("unlearn").textContent = lessons.isLearning ? "Stop" : "Take back the last learning";
}

/** @param {number} share Of the way along the histogram, whose bins have equal ratios. */
function sizeAt(share) {
  const [low, high] = store.tally?.ends ?? [1, 1];
  return Number((low * (high / low) ** share).toPrecision(3));
}

/**
 * The limits with the one that a slider now gives. At its own end, a slider sets none.
 * @param {"least" | "greatest"} name
 * @returns {SizeLimits}
 */
function chosenLimits(name) {
  const share = byId.input(name).valueAsNumber;
  const { sizes } = store.server.objects;
  const limit = share === LIMITS.indexOf(name) ? null : sizeAt(share);
  return { ...sizes, column: store.tally?.column ?? sizes.column, [name]: limit };
}

function showSizes() {
  if (!store.tally) return;
  const { histogram, ends } = store.tally;
  const { sizes } = store.server.objects;
  const bars = histogram.map((count) => {
    const bar = make("i");
    bar.style.height = `${100 * Math.sqrt(count / Math.max(1, ...histogram))}%`;
    return bar;
  });
  byId.any("histogram").replaceChildren(...bars);
  LIMITS.forEach((name, end) => {
    const limit = sizes[name];
    byId.input(name).valueAsNumber = limit ? Math.log(limit / ends[0]) / Math.log(ends[1] / ends[0]) : end;
  });
  showLimits(sizes);
}

/** @param {SizeLimits} sizes */
function showLimits(sizes) {
  for (const name of LIMITS) {
    const limit = sizes[name];
    byId.any(`${name}-value`).textContent = limit === null ? "any" : inUnits(limit, sizes.column);
  }
  const bars = [...byId.any("histogram").children];
  bars.forEach((bar, index) => {
    const size = sizeAt((index + 0.5) / bars.length);
    bar.classList.toggle("left-out", size < (sizes.least ?? 0) || size > (sizes.greatest ?? Infinity));
  });
}
