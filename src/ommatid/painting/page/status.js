// Saying what is going on, and what to do next.

import { isRejection } from "./boxes.js";
import { byId, count, sentence, show } from "./dom.js";
import { overview, planeSize, store, watch } from "./store.js";

/** @type {Record<string, string>} */
const PHASES = { starting: "Getting ready…", waiting: "None yet", learning: "Learning…", settled: "Up to date" };

export function showStatus() {
  watch(() => store, render);
}

function render() {
  const { model, detector } = store.server;
  const [state, text] = saving();
  byId.any("saved").dataset.state = state;
  setText("saved", text);
  setText("hint", store.connected && !store.unreadable ? hint() : "");
  show("gone", store.connected ? "" : goneMessage());
  show("unreadable", store.connected ? sentence(store.unreadable) : "");

  const forBoxes = store.mode === "boxes";
  const phase = forBoxes ? (detector.learning ? "learning" : detector.version ? "settled" : "waiting") : model.phase;
  setText("phase", PHASES[phase]);
  byId.progress("learning").value = phase === "settled" ? 1 : phase === "learning" && !forBoxes ? model.progress : 0;
  show("problem", sentence(store.saveProblem || (forBoxes ? detector.problem : model.problem) || store.overlayProblem));

  const { width, height } = planeSize();
  const where = Math.max(width, height) > overview.block ? "around this view" : "in this image";
  setText("found", store.found === null ? "" : `${count(store.found, "object")} ${where}`);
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
    ? `This browser keeps ${count(store.unsaved, "unsaved change")}, and hands that to the next run on this port.`
    : "All that you painted is saved.";
  return `The server is gone. ${fate} To go on, run ommatid paint again, and open its new address.`;
}

function hint() {
  const { model, classes, painted, boxes } = store.server;
  if (!store.description) return "Opening the image…";
  if (store.mode === "boxes") {
    const marks = boxes.filter((mark) => !isRejection(mark)).length;
    if (marks < 3) return `Drag a box around ${marks ? "a few more" : "one"} of the objects that you want to find.`;
    return "Box any object that was missed. Click a false alarm to reject it.";
  }
  if (model.version) return "Paint over any mistakes. When it looks right, choose Apply to all.";
  if (!painted.length) return `Paint a short stroke on the ${classes[store.label - 1].name.toLowerCase()}.`;
  if (model.phase === "starting") return "Getting ready. You can paint on meanwhile.";
  return "Now choose another class, such as with the key 2, and paint a stroke on that.";
}
