// The classes: choosing, adding, naming, colouring, counting and removing them.

import { chooseClass, isBackground } from "./actions.js";
import { ask, byId, make } from "./dom.js";
import { perform } from "./history.js";
import { isCounting, store, watch } from "./store.js";

const list = byId.any("classes");

export function showClasses() {
  watch(() => store.server.classes, rebuild);
  watch(() => [store.label, store.tally?.byClass, isCounting()], render);
  byId.button("add-class").onclick = async () => {
    if (await perform({ kind: "add-class" })) chooseClass(store.server.classes.at(-1));
  };
}

function rebuild() {
  list.replaceChildren(...store.server.classes.map(row));
  render();
}

function render() {
  store.server.classes.forEach(({ value }, index) => {
    const item = list.children[index];
    item.setAttribute("data-chosen", String(value === store.label));
    item.querySelector(".choose")?.setAttribute("aria-pressed", String(value === store.label));
    item.querySelector(".count")?.toggleAttribute("hidden", !isCounting() || !store.tally || isBackground(value));
    item.querySelector("kbd")?.toggleAttribute("hidden", isCounting());
    item.querySelector("output")?.replaceChildren((store.tally?.byClass[value] ?? 0).toLocaleString("en"));
  });
}

/**
 * @param {PaintClass} paintClass
 * @param {Partial<PaintClass>} changes
 */
function change(paintClass, changes) {
  const { value, ...settings } = { ...paintClass, ...changes };
  perform({ kind: "class", label: value, ...settings });
}

/**
 * @param {PaintClass} paintClass
 * @param {number} index
 */
function row(paintClass, index) {
  const { name } = paintClass;
  const colour = make("input", { type: "color", value: paintClass.colour, ariaLabel: `Colour of ${name}` });
  colour.onchange = () => change(paintClass, { colour: colour.value });

  const choose = make("button", { className: "choose", title: name }, make("span", {}, name));
  if (index < 9) choose.append(make("kbd", {}, String(index + 1)));
  choose.onclick = () => chooseClass(paintClass);

  const counted = make("input", { type: "checkbox", checked: paintClass.is_counted, ariaLabel: `Count ${name}` });
  counted.onchange = () => change(paintClass, { is_counted: counted.checked });
  const count = make("label", { className: "count", title: "Whether this class is counted" }, make("output"), counted);

  const rename = make("button", { title: "Rename", ariaLabel: `Rename ${name}` }, "✎");
  rename.onclick = choose.ondblclick = () => editName(choose, paintClass);
  const remove = make("button", { title: "Remove the class", ariaLabel: `Remove ${name}` }, "×");
  remove.onclick = async () => {
    const question = `Remove the class ${name}, with its strokes, boxes and examples on all images? Undo brings it back.`;
    if ((await ask(question, "Keep it", "Remove it")) === "Remove it") {
      perform({ kind: "remove-class", label: paintClass.value });
    }
  };
  return make("li", {}, colour, choose, count, rename, remove);
}

/**
 * @param {HTMLElement} shown
 * @param {PaintClass} paintClass
 */
function editName(shown, paintClass) {
  const field = make("input", { type: "text", value: paintClass.name, maxLength: 60, ariaLabel: "The class's name" });
  field.onkeydown = (event) => {
    if (event.key === "Escape") field.value = paintClass.name;
    if (event.key === "Escape" || event.key === "Enter") field.blur();
  };
  field.onblur = () => {
    const name = field.value.toWellFormed().trim();
    if (name && name !== paintClass.name) change(paintClass, { name });
    field.onblur = null;
    field.replaceWith(shown);
  };
  shown.replaceWith(field);
  field.select();
}
