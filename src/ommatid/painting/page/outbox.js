// Edits on their way to the disk. The browser keeps each until the server has saved it, also across a reload.

import { pause, post, Refusal } from "./api.js";
import { ask, count, toast } from "./dom.js";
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
  const { folder, run, earlierRun } = overview;
  const edit = { ...change, id, origin: { folder, run, earlierRun } };
  keep(edit);
  /** @type {Promise<boolean>} */
  const done = new Promise((resolve) => listeners.set(id, resolve));
  waiting.push(edit);
  deliver();
  return { id, done };
}

/** Send what an earlier page could not. The server does no edit twice. Where one may no longer fit, the user decides. */
export async function sendLeftovers() {
  addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
  /** @type {Edit[]} */
  const leftovers = [];
  withStorage((storage) => {
    const keys = Object.keys(storage).filter((key) => key.startsWith(PREFIX));
    leftovers.push(...keys.sort().map((key) => JSON.parse(storage[key])));
  });
  const doubt = leftovers.map(doubtAbout).find(Boolean);
  const question = `This browser holds ${count(leftovers.length, "unsaved change")} from an earlier run. ${doubt}`;
  const answer = doubt ? await ask(question, "Keep for later", "Discard", "Add to this project") : "";
  if (answer === "Discard") for (const { id } of leftovers) forget(id);
  if (!doubt || answer === "Add to this project") waiting.push(...leftovers);
  deliver();
}

/** @param {Edit} edit */
function doubtAbout(edit) {
  const { origin } = edit;
  if ("image" in edit && !overview.images.includes(edit.name)) return `${edit.name} is not among the images now.`;
  if (origin && origin.folder !== overview.folder) return `That was on the project in ${origin.folder}.`;
  const isNext =
    origin && (origin.run === overview.run || [origin.run, origin.earlierRun].includes(overview.earlierRun));
  return isNext ? "" : "The project may have been changed since.";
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
  const edit = waiting.shift();
  update({ unsaved: waiting.length, saveProblem: "" });
  // What an earlier page has left is never dropped unasked.
  if (refusal && !listeners.has(id) && edit) keep({ ...edit, origin: undefined });
  else forget(id);
  if (refusal) toast(refusal);
  listeners.get(id)?.(!refusal);
  listeners.delete(id);
}

/** @param {Edit} edit */
function keep(edit) {
  withStorage((storage) => storage.setItem(PREFIX + edit.id, JSON.stringify(edit)));
}

/** @param {string} id */
function forget(id) {
  withStorage((storage) => storage.removeItem(PREFIX + id));
}

/** @param {(storage: Storage) => void} action */
function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    // The storage may be full or forbidden. The edit is sent all the same.
  }
}
