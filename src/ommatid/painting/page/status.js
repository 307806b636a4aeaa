// Saying what is going on, and what to do next.

import { isRejection } from "./boxes.js";
import { byId, count, sentence, show } from "./dom.js";
import { classOf, isCounting, overview, planeSize, store, watch } from "./store.js";

/** @type {Record<string, string>} */
const PHASES = {
  starting: "Getting ready…",
  waiting: "None yet",
  learning: "Learning…",
  showing: "Updating…",
  settled: "Up to date",
};
/** @type {Record<string, string>} */
const TOOL_HINTS = {
  remove: "Click an object to remove it, or drag across several.",
  cut: "Draw a line right across an object to cut it in two.",
  merge: "Drag from one object into another to merge them.",
  add: "Click on an object that was missed, or draw its outline.",
  region: "Draw around the region to count in. It serves all images.",
};
// A tool's hint goes when it has been used so often.
const USES_TO_LEARN = 4;

export function showStatus() {
  watch(() => store, render);
}

function render() {
  const { model, detector, lessons } = store.server;
  const [state, text] = saving();
  byId.any("saved").dataset.state = state;
  setText("saved", text);
  setText("hint", store.connected && !store.unreadable ? hint() : "");
  show("gone", store.connected ? "" : goneMessage());
  show("unreadable", store.connected ? sentence(store.unreadable) : "");

  const forBoxes = store.mode === "boxes";
  const phase = currentPhase();
  setText("phase", PHASES[phase]);
  const progress = lessons.isLearning ? lessons.progress : model.progress;
  // A bar without a value moves by itself, for work whose length is not known.
  if (phase === "starting" || (phase === "learning" && forBoxes)) byId.progress("learning").removeAttribute("value");
  else byId.progress("learning").value = phase === "waiting" ? 0 : phase === "learning" ? progress : 1;
  const problem = forBoxes ? detector.problem : model.problem || lessons.problem;
  show("problem", sentence(store.saveProblem || problem || store.overlayProblem));
  setText("found", forBoxes ? boxesFound() : objectsFound());
  byId.any("found").dataset.isCurrent = String(store.isShown);
}

function currentPhase() {
  const { model, detector, lessons } = store.server;
  const ofBoxes = detector.learning ? "learning" : detector.version ? "settled" : "waiting";
  const phase = store.mode === "boxes" ? ofBoxes : lessons.isLearning ? "learning" : model.phase;
  return phase === "settled" && (!store.isShown || store.unsaved > 0) ? "showing" : phase;
}

function boxesFound() {
  const { width, height } = planeSize();
  const where = Math.max(width, height) > overview.block ? "around this view" : "in this image";
  return store.found === null ? "" : `${count(store.found, "object")} ${where}`;
}

function objectsFound() {
  if (!isCounting() || !store.server.model.hasObjects) return "";
  if (!store.tally) return store.isShown ? "" : "Counting…";
  const { isVolume, leftOut } = store.tally;
  const where = isVolume ? "volume" : store.description?.sizes.length === 1 ? "image" : "plane";
  const others = leftOut ? `, and ${leftOut.toLocaleString("en")} left out` : "";
  return `${count(store.tally.count, "object")} in this ${where}${others}`;
}

/**
 * A screen reader repeats a text whenever it is set.
 * @param {string} id
 * @param {string} text
 */
function setText(id, text) {
  if (byId.any(id).textContent !== text) byId.any(id).textContent = text;
}

function saving() {
  if (store.unsaved && (store.saveProblem || !store.connected)) return ["failed", "Not saved"];
  return store.unsaved ? ["saving", "Saving…"] : ["saved", "Saved"];
}

function goneMessage() {
  const fate = store.unsaved
    ? `This browser keeps ${count(store.unsaved, "unsaved change")}, and hands that to the next run with --port ${location.port}.`
    : "All that you painted is saved.";
  return `The server is gone. ${fate} To go on, run ommatid paint again, and open its new address.`;
}

function hint() {
  const { model, painted, boxes } = store.server;
  const name = classOf(store.label)?.name ?? "";
  if (!store.description) return "Opening the image…";
  if (store.isAtDoubt) return "The model is unsure within the circle. Correct it there if it is wrong.";
  if (store.mode === "strokes" && !model.version) {
    if (model.hasStart) return "Finding the size of your objects, which takes up to ten seconds the first time…";
    if (Object.keys(painted).length === 0) return `Paint a short stroke on the ${name.toLowerCase()}.`;
    if (model.phase === "starting") return "Getting ready, which takes up to ten seconds the first time. Paint on.";
    return "Paint a stroke with each of two classes. The keys 1 and 2 choose them.";
  }
  const marks = boxes.filter((mark) => !isRejection(mark)).length;
  if (store.mode === "boxes" && marks < 3) {
    return `Drag a box around ${marks ? "a few more" : "one"} of the objects that you want to find.`;
  }
  const uses = store.tool === "pan" ? Math.max(0, ...Object.values(store.uses)) : (store.uses[store.tool] ?? 0);
  if (uses >= USES_TO_LEARN) return "";
  if (store.mode === "boxes") return "Box any object that was missed. Click a false alarm to reject it.";
  if (store.tool === "classify") return `Click a few objects to call them ${name}. Those that are like them follow.`;
  const correct = model.findsObjects ? "Correct any mistakes with the tools on the right." : "Paint over any mistakes.";
  return TOOL_HINTS[store.tool] ?? `${correct} When it looks right, choose Apply to all.`;
}
