// Small helpers for elements. Text goes in as text, never as markup.

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
function typed(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no ${kind.name} called ${id}.`);
  return element;
}

export const byId = {
  any: (/** @type {string} */ id) => typed(id, HTMLElement),
  button: (/** @type {string} */ id) => typed(id, HTMLButtonElement),
  canvas: (/** @type {string} */ id) => typed(id, HTMLCanvasElement),
  dialog: (/** @type {string} */ id) => typed(id, HTMLDialogElement),
  input: (/** @type {string} */ id) => typed(id, HTMLInputElement),
  progress: (/** @type {string} */ id) => typed(id, HTMLProgressElement),
  select: (/** @type {string} */ id) => typed(id, HTMLSelectElement),
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

/**
 * Show a message, or hide its element if there is none.
 * @param {string} id
 * @param {string} text
 */
export function show(id, text) {
  byId.any(id).textContent = text;
  byId.any(id).hidden = !text;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  show("toast", sentence(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show("toast", ""), 6000);
}

/** @param {string} text One of the server's messages. A file's name at its start keeps its case. */
export function sentence(text) {
  return text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.]$/, "$&.");
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @type {[RegExp, string][]} */
const UNITS = [
  [/^intensity|^solidity/, ""],
  [/_um$/, " µm"],
  [/_um2$/, " µm²"],
  [/_um3$/, " µm³"],
  [/_nm$/, " nm"],
  [/^volume/, " voxels"],
];

/**
 * @param {number} value
 * @param {string} column Of the table of objects.
 */
export function inUnits(value, column) {
  const unit = UNITS.find(([pattern]) => pattern.test(column))?.[1] ?? " px";
  return (
    value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 }) +
    unit
  );
}

/**
 * Gives the answer that the user chooses, or empty text after Escape.
 * @param {string} question
 * @param {string[]} answers
 * @returns {Promise<string>}
 */
export function ask(question, ...answers) {
  const dialog = byId.dialog("question");
  byId.any("question-text").textContent = question;
  byId.any("answers").replaceChildren(...answers.map((value) => make("button", { value }, value)));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}
