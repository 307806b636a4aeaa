// The list of images. It needs only their names, so a thousand cost nothing.

import { byId, make } from "./dom.js";
import { goTo } from "./navigation.js";
import { overview, store, watch } from "./store.js";

export function showImages() {
  const buttons = overview.images.map((name, number) =>
    make("button", { title: name, onclick: () => goTo(number) }, make("span", {}, name)),
  );
  const items = buttons.map((button) => make("li", {}, button));
  const list = byId.any("images");
  for (const item of items) list.append(item);
  byId.any("image-count").textContent = items.length.toLocaleString("en");

  const filter = byId.input("filter");
  filter.hidden = items.length < 12;
  filter.oninput = () => {
    items.forEach((item, number) => {
      item.hidden = !overview.images[number].toLowerCase().includes(filter.value.toLowerCase());
    });
  };

  watch(
    () => store.image,
    () => {
      list.querySelector("[aria-current]")?.removeAttribute("aria-current");
      buttons[store.image].setAttribute("aria-current", "true");
      items[store.image].scrollIntoView({ block: "nearest" });
      document.title = `${overview.images[store.image]} – ommatid`;
    },
  );
  watch(
    () => [store.server.painted, store.server.boxes, store.server.problems],
    () => {
      const { painted, boxes, problems } = store.server;
      const marked = new Set([...painted.map((number) => overview.images[number]), ...boxes.map((box) => box.image)]);
      buttons.forEach((button, number) => {
        button.dataset.mark = problems[number] ? "unreadable" : marked.has(overview.images[number]) ? "painted" : "";
        button.title = problems[number] ?? overview.images[number];
      });
    },
  );
}
