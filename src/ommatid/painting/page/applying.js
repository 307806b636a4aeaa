// The dialog for applying the model to all images.

import { post } from "./api.js";
import { byId, count, make, sentence } from "./dom.js";
import { overview, store, watch } from "./store.js";

const isBusy = () => ["waiting", "running"].includes(store.server.applying.phase);

export function showApplying() {
  byId.button("open-apply").onclick = async () => {
    await post("apply", { tool: store.mode === "strokes" && store.counting ? "objects" : store.mode });
    byId.dialog("apply").showModal();
  };
  byId.button("apply-cancel").onclick = () => post("cancel");
  byId.button("copy").onclick = () => navigator.clipboard.writeText(overview.commands[store.server.applying.tool]);
  watch(() => store, render);
}

function render() {
  const { applying, model, detector } = store.server;
  const hasModel = (store.mode === "boxes" ? detector : model).version > 0;
  byId.button("open-apply").disabled = !store.connected || !(hasModel || isBusy());
  byId.button("open-apply").textContent = isBusy()
    ? `Applying ${Math.round(100 * applying.progress)}%`
    : "Apply to all";
  byId.button("apply-cancel").hidden = !isBusy();
  byId.progress("apply-progress").value = applying.phase === "done" ? 1 : applying.progress;
  byId.any("apply-status").textContent = status();
  byId.any("apply-failures").replaceChildren(...applying.failures.map((text) => make("li", {}, sentence(text))));
  const command = overview.commands[applying.tool];
  if (byId.any("command").textContent !== command) byId.any("command").textContent = command;
}

function status() {
  const { phase, written, failed, problem, tool } = store.server.applying;
  const failures = failed ? ` ${count(failed, "image")} failed.` : "";
  const table = tool === "objects" ? ", and their table is objects.csv beside that" : "";
  if (!store.connected) return "The server is gone.";
  switch (phase) {
    case "running":
      return `${written} of ${count(overview.images.length, "image")} done.${failures}`;
    case "done":
      return `Done. The results for ${count(written, "image")} are in ${overview.outputs[tool]}${table}.${failures}`;
    case "cancelled":
      return tool === "boxes" ? "Cancelled." : `Cancelled. The results for ${count(written, "image")} are kept.`;
    case "failed":
      return sentence(problem);
    default:
      return "Finishing the training first…";
  }
}
