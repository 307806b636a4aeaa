// The list of images. It needs only their names, so a thousand cost nothing.

import { byId, make, sentence } from "./dom.js";
import { goTo } from "./navigation.js";
import { overview, store, watch } from "./store.js";

const list = byId.any("images");
const filter = byId.input("filter");
/** @type {HTMLButtonElement[]} */
const buttons = [];

export function showImages() {
  filter.oninput = applyFilter;
  watch(() => store.imageCount, addImages);
  watch(() => store.image, markCurrent);
  watch(() => {
    const { painted, boxes, objects, problems } = store.server;
    return [store.imageCount, painted, boxes, objects.corrected, problems];
  }, markOthers);
  watch(
    () => store.server.notes,
    () => {
      const notes = [store.reviewProblem, ...store.server.notes].filter(Boolean);
      byId.any("notes").replaceChildren(...notes.map((note) => make("li", {}, sentence(note))));
    },
  );
}

function addImages() {
  for (let number = buttons.length; number < store.imageCount; number++) {
    buttons.push(make("button", { onclick: () => goTo(number) }, make("span", {}, overview.images[number])));
    list.append(make("li", {}, buttons[number]));
  }
  byId.any("image-count").textContent = buttons.length.toLocaleString("en");
  filter.hidden = buttons.length < 12;
  applyFilter();
}

function applyFilter() {
  [...list.children].forEach((item, number) => {
    item.toggleAttribute("hidden", !overview.images[number].toLowerCase().includes(filter.value.toLowerCase()));
  });
}

function markCurrent() {
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  buttons[store.image].setAttribute("aria-current", "true");
  buttons[store.image].scrollIntoView({ block: "nearest" });
  document.title = `${overview.images[store.image]} – ommatid`;
}

function markOthers() {
  const { painted, boxes, objects, problems } = store.server;
  const marked = new Set([...Object.keys(objects.corrected), ...boxes.map((box) => box.image)]);
  buttons.forEach((button, number) => {
    const isMarked = number in painted || marked.has(overview.images[number]);
    button.dataset.mark = problems[number] ? "unreadable" : isMarked ? "painted" : "";
    button.title = problems[number] ?? overview.images[number];
  });
}
