// The classes: choosing, adding, naming, colouring and removing them.

import { chooseClass } from "./actions.js";
import { byId, make } from "./dom.js";
import { send } from "./outbox.js";
import { store, watch } from "./store.js";

const list = byId.any("classes");

export function showClasses() {
  watch(() => store.server.classes, rebuild);
  watch(() => store.label, markChosen);
  byId.button("add-class").onclick = async () => {
    if (await send({ kind: "add-class" }).done) chooseClass(store.server.classes.length);
  };
}

function rebuild() {
  list.replaceChildren(...store.server.classes.map((own, index) => row(own, index + 1)));
  markChosen();
}

function markChosen() {
  [...list.children].forEach((item, index) => {
    item.setAttribute("data-chosen", String(index + 1 === store.label));
    item.querySelector(".choose")?.setAttribute("aria-pressed", String(index + 1 === store.label));
  });
}

/**
 * @param {PaintClass} own
 * @param {number} label
 */
function row(own, label) {
  const colour = make("input", { type: "color", value: own.colour, ariaLabel: `Colour of ${own.name}` });
  colour.onchange = () => send({ kind: "class", label, name: own.name, colour: colour.value });

  const choose = make("button", { className: "choose", title: own.name }, make("span", {}, own.name));
  if (label <= 9) choose.append(make("kbd", {}, String(label)));
  choose.onclick = () => chooseClass(label);
  const rename = make("button", { title: "Rename", ariaLabel: `Rename ${own.name}` }, "✎");
  rename.onclick = choose.ondblclick = () => editName(choose, own, label);

  const item = make("li", {}, colour, choose, rename);
  if (label > 2 && label === store.server.classes.length) {
    const remove = make("button", { title: "Remove", ariaLabel: `Remove ${own.name}` }, "×");
    remove.onclick = () => send({ kind: "remove-class", label });
    item.append(remove);
  }
  return item;
}

/**
 * @param {HTMLElement} shown
 * @param {PaintClass} own
 * @param {number} label
 */
function editName(shown, own, label) {
  const field = make("input", { type: "text", value: own.name, maxLength: 60, ariaLabel: "The class's name" });
  field.onkeydown = (event) => {
    if (event.key === "Escape") field.value = own.name;
    if (event.key === "Escape" || event.key === "Enter") field.blur();
  };
  field.onblur = () => {
    const name = field.value.toWellFormed().trim();
    if (name && name !== own.name) send({ kind: "class", label, name, colour: own.colour });
    field.onblur = null;
    field.replaceWith(shown);
  };
  shown.replaceWith(field);
  field.select();
}
