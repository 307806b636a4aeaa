// Edits on their way to the disk. The browser keeps each until the server has saved it, also across a reload.

import { pause, post, Refusal } from "./api.js";
import { toast } from "./dom.js";
import { overview, receive, update } from "./store.js";

const PREFIX = `ommatid ${overview.id} `;
const EDITS_AT_ONCE = 8;

/** @type {Edit[]} */
const waiting = [];
/** @type {Map<string, (isDone: boolean) => void>} */
const listeners = new Map();
let isSending = false;
let made = 0;

/**
 * Gives the edit's id at once, and later whether it was done or refused.
 * @param {Change} change
 */
export function send(change) {
  // Ids sort in the order in which the edits were made.
  const id = `${Date.now()}-${String(made++).padStart(6, "0")}-${crypto.randomUUID().slice(0, 8)}`;
  const edit = { ...change, id };
  withStorage((storage) => storage.setItem(PREFIX + id, JSON.stringify(edit)));
  /** @type {Promise<boolean>} */
  const done = new Promise((resolve) => listeners.set(id, resolve));
  waiting.push(edit);
  deliver();
  return { id, done };
}

/** Send what an earlier page could not. The server does no edit twice. */
export function sendLeftovers() {
  withStorage((storage) => {
    const keys = Object.keys(storage).filter((key) => key.startsWith(PREFIX));
    waiting.push(...keys.sort().map((key) => JSON.parse(storage[key])));
  });
  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
  deliver();
}

async function deliver() {
  update({ unsaved: waiting.length });
  if (isSending) return;
  isSending = true;
  let atOnce = EDITS_AT_ONCE;
  while (waiting.length) {
    const batch = waiting.slice(0, atOnce);
    try {
      const { refused, state } = await post("edits", {}, batch);
      receive(state);
      for (const { id } of batch) settle(id, refused[id]);
    } catch (error) {
      if (!(error instanceof Refusal && error.isFinal)) {
        update(error instanceof Refusal ? { saveProblem: error.message } : { connected: false });
        await pause(1000);
      } else if (batch.length > 1) {
        // One bad edit must not hold up the others.
        atOnce = 1;
      } else {
        settle(batch[0].id, error.message);
      }
    }
  }
  isSending = false;
}

/**
 * Take the first one off the queue.
 * @param {string} id
 * @param {string | undefined} refusal
 */
function settle(id, refusal) {
  waiting.shift();
  update({ unsaved: waiting.length, saveProblem: "" });
  withStorage((storage) => storage.removeItem(PREFIX + id));
  if (refusal) toast(refusal);
  listeners.get(id)?.(!refusal);
  listeners.delete(id);
}

/** @param {(storage: Storage) => void} action */
function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    // The storage may be full or forbidden. The edit is sent all the same.
  }
}
