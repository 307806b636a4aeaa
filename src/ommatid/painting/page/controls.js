// The buttons and sliders.

import { chooseTool, goToDoubt, setCounting, setSize } from "./actions.js";
import { fit, zoomBy } from "./camera.js";
import { byId, make } from "./dom.js";
import { redo, undo } from "./history.js";
import { overview, store, update, watch } from "./store.js";

export function showControls() {
  choice("tool", chooseTool);
  choice("overlay", (overlay) => update({ overlay }));
  for (const name of /** @type {const} */ (["opacity", "brightness", "contrast"])) {
    slider(
      name,
      () => store[name],
      (value) => update({ [name]: value }),
    );
  }
  slider(
    "size",
    () => Math.log2(store.size),
    (value) => setSize(2 ** value),
  );

  byId.button("undo").onclick = undo;
  byId.button("redo").onclick = redo;
  byId.button("next-doubt").onclick = goToDoubt;
  byId.button("zoom-in").onclick = () => zoomBy(1.5);
  byId.button("zoom-out").onclick = () => zoomBy(1 / 1.5);
  byId.button("zoom-fit").onclick = fit;
  byId.button("reset-view").onclick = () => update({ brightness: 0, contrast: 0 });
  byId.button("open-help").onclick = () => byId.dialog("help").showModal();
  byId.select("channel").onchange = () => {
    update({ channel: byId.select("channel").value });
    // The arrow keys are the canvas's again.
    byId.select("channel").blur();
  };
  byId.input("counting").onchange = () => setCounting(byId.input("counting").checked);
  byId.any("folder").textContent = overview.folder;

  watch(() => store.description, showChannels);
  watch(() => store, showValues);
}

/**
 * Buttons of which one is pressed.
 * @param {"tool" | "overlay"} name
 * @param {(value: string) => void} choose
 */
function choice(name, choose) {
  for (const button of document.querySelectorAll(`button[data-${name}]`)) {
    const value = button.getAttribute(`data-${name}`) ?? "";
    button.addEventListener("click", () => choose(value));
    watch(
      () => store[name],
      () => button.setAttribute("aria-pressed", String(store[name] === value)),
    );
  }
}

/**
 * @param {string} id
 * @param {() => number} read
 * @param {(value: number) => void} write
 */
function slider(id, read, write) {
  const input = byId.input(id);
  input.oninput = () => write(input.valueAsNumber);
  watch(read, () => {
    if (document.activeElement !== input) input.valueAsNumber = read();
  });
}

function showChannels() {
  if (!store.description) return;
  const { channels } = store.description;
  const options = channels.map((name, number) => make("option", { value: String(number) }, name));
  byId.select("channel").replaceChildren(make("option", { value: "" }, "All"), ...options);
  if (Number(store.channel) >= channels.length) update({ channel: "" });
  byId.select("channel").value = store.channel;
  byId.any("channel-row").hidden = channels.length < 2;
}

function showValues() {
  document.body.dataset.mode = store.mode;
  document.body.dataset.findsObjects = String(store.server.model.findsObjects);
  document.body.dataset.moving = String(store.tool === "pan" || store.isSpaceDown);
  byId.button("undo").disabled = !store.canUndo || !store.connected;
  byId.button("redo").disabled = !store.canRedo || !store.connected;
  byId.button("next-doubt").disabled = !store.server.model.version || !store.connected;
  byId.input("counting").checked = store.counting;
  byId.any("size-value").textContent = `${store.size} px`;
}
