// Applying the model to all images: the dialog, and the last outcome, which stays in view.

import { get, post } from "./api.js";
import { byId, count, make, sentence, toast } from "./dom.js";
import { isCounting, overview, receive, store, watch } from "./store.js";

/** @type {Record<Job, string>} */
const TITLES = {
  counts: "Counts, measures, label images of the objects, and a report",
  labels: "Label images of the classes",
  pages: "Clean pages in black on white, as images (Group 4 TIFF)",
  pdf: "Clean pages in black on white, as a PDF",
  boxes: "A table of the boxes, and their counts",
};
/** @type {Record<string, string>} */
const LINKS = { "counted/report.html": "Open the report" };

/** @type {Job} */
let chosen = "counts";

const isBusy = () => store.server.applying.phase !== "idle";

export function showApplying() {
  byId.button("open-apply").onclick = () => open(isBusy() ? store.server.applying.job : likeliestJob());
  byId.button("outcome").onclick = () => open(store.server.outcomes.at(-1)?.job ?? likeliestJob());
  byId.button("apply-start").onclick = () =>
    post("apply", { job: chosen }).then(receive, (error) => byId.any("apply-status").replaceChildren(error.message));
  byId.button("apply-cancel").onclick = () => post("cancel");
  byId.button("copy").onclick = () => navigator.clipboard.writeText(byId.any("command").textContent ?? "");
  watch(() => [store.server.applying, store.server.outcomes, store.connected, store.imageCount, canApply()], render);
}

function canApply() {
  return (store.mode === "boxes" ? store.server.detector : store.server.model).version > 0;
}

/** @returns {Job[]} Those that the model in use can do. */
function jobs() {
  const { findsObjects, classCount } = store.server.model;
  if (store.mode === "boxes") return ["boxes"];
  if (findsObjects) return ["counts"];
  return classCount === 2 ? ["counts", "labels", "pages", "pdf"] : ["counts", "labels"];
}

function likeliestJob() {
  const earlier = store.server.outcomes.findLast(({ job }) => jobs().includes(job));
  return isCounting() ? "counts" : (earlier?.job ?? jobs()[1] ?? jobs()[0]);
}

/** @param {Job} job */
function open(job) {
  const choices = [...new Set([...jobs(), job])].map((each) => {
    const radio = make("input", { type: "radio", name: "job", checked: each === job, onchange: () => choose(each) });
    return make("label", { className: "switch" }, radio, TITLES[each]);
  });
  byId.any("jobs").replaceChildren(...choices);
  choose(job);
  byId.dialog("apply").showModal();
  post("review").catch((error) => toast(error.message));
}

/** @param {Job} job */
async function choose(job) {
  chosen = job;
  render();
  const command = await get("command", { job }).catch(() => "");
  if (job === chosen) byId.any("command").textContent = command;
}

function render() {
  const { applying, outcomes } = store.server;
  const percent = Math.round(100 * applying.progress);
  byId.button("open-apply").disabled = !store.connected || !(canApply() || isBusy());
  byId.button("open-apply").textContent = isBusy() ? `Applying ${percent}%` : "Apply to all";
  byId.any("jobs").toggleAttribute("disabled", isBusy());
  byId.button("apply-cancel").hidden = !isBusy();
  byId.button("apply-start").disabled = isBusy() || !store.connected;
  byId.progress("apply-progress").value = isBusy() ? applying.progress : 0;

  const places = overview.outputs[chosen].map((name) => (name.includes(".") ? name : `${name}/`)).join(" and ");
  byId.any("apply-plan").textContent = `This writes ${places} in ${overview.folder}.`;
  byId.any("command-title").textContent =
    chosen === "boxes" ? "The command for the detector's own finds, without your boxes" : "The same as a command";

  const outcome = isBusy() ? undefined : outcomes.find(({ job }) => job === chosen);
  byId.any("apply-status").textContent = status(outcome);
  const notes = [applying.problem, ...(outcome?.notes ?? [])].filter(Boolean);
  byId.any("apply-failures").replaceChildren(...notes.map((text) => make("li", {}, sentence(text))));
  const links = (outcome?.files ?? []).map((name) =>
    make("a", { href: `outputs/${name}`, target: "_blank" }, LINKS[name] ?? name.replace(/.*\//, "")),
  );
  byId.any("apply-files").replaceChildren(...links);

  const last = isBusy() ? undefined : outcomes.at(-1);
  byId.button("outcome").hidden = !last;
  byId.button("outcome").textContent = last ? describe(last) : "";
  byId.button("outcome").dataset.isGood = String(last?.phase === "done" && last.isCurrent && !last.failed);
}

/** @param {Outcome | undefined} outcome */
function status(outcome) {
  const { phase, progress } = store.server.applying;
  if (!store.connected) return "The server is gone.";
  if (phase === "waiting") return "Finishing the training first…";
  if (phase === "running") return `${Math.round(100 * progress)}% done. You can close this and go on meanwhile.`;
  return outcome ? describe(outcome) : "";
}

/** @param {Outcome} outcome */
function describe({ phase, written, failed, totals, isCurrent }) {
  const failures = failed ? ` ${count(failed, "image")} failed.` : "";
  if (phase === "cancelled") return "Cancelled, so the results are incomplete. Apply again to go on.";
  if (phase === "failed") return `The run has failed.${failures}`;
  if (!isCurrent) return "The results are older than your changes or your images. Apply again to renew them.";
  const classes = Object.entries(totals).filter(([name]) => name);
  const byClass = classes.map(([name, number]) => `${number.toLocaleString("en")} ${name}`).join(", ");
  const objects = "" in totals ? `, with ${count(totals[""], "object")}${byClass && ` (${byClass})`}` : "";
  return `Done: ${count(written, "image")}${objects}.${failures}`;
}
