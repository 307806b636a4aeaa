// Undo and redo of this tab's edits.

import { goTo } from "./navigation.js";
import { send } from "./outbox.js";
import { store, update } from "./store.js";

/** @typedef {{id: string, image: number, plane: number}} Step */

/** @type {Step[]} */
const past = [];
/** @type {Step[]} */
const future = [];

/**
 * Send a change that can be undone. Gives whether it was done.
 * @param {Change} change
 */
export async function perform(change) {
  const { id, done } = send(change);
  const step = { id, image: store.image, plane: store.plane };
  past.push(step);
  future.length = 0;
  if ("points" in change || "box" in change) {
    update({ uses: { ...store.uses, [store.tool]: (store.uses[store.tool] ?? 0) + 1 }, isAtDoubt: false });
  }
  announce();
  const isDone = await done;
  if (!isDone && past.includes(step)) past.splice(past.indexOf(step), 1);
  announce();
  return isDone;
}

export const undo = () => revert(past, future);
export const redo = () => revert(future, past);

/**
 * @param {Step[]} from
 * @param {Step[]} to
 */
function revert(from, to) {
  const step = store.connected && from.pop();
  if (!step) return;
  const { id, done } = send({ kind: "revert", of: step.id });
  const wayBack = { ...step, id };
  to.push(wayBack);
  done.then((isDone) => {
    if (!isDone && to.includes(wayBack)) to.splice(to.indexOf(wayBack), 1);
    announce();
  });
  // Nothing changes out of sight.
  goTo(step.image, step.plane);
  announce();
}

function announce() {
  update({ canUndo: past.length > 0, canRedo: future.length > 0 });
}
