// The project remembers the tool and the view, for a reload and for the next run.

import { post } from "./api.js";
import { overview, store, update, watch } from "./store.js";

export function restoreView() {
  const { tool, mode, counting, overlay, opacity, channel } = overview.view;
  const { boxes, painted, classes } = store.server;
  const hasOnlyBoxes = boxes.length > 0 && Object.keys(painted).length === 0;
  const usual = hasOnlyBoxes ? { tool: "box", mode: "boxes" } : { tool: "brush", mode: "strokes" };
  update({ ...(tool ? { tool, mode } : usual), counting, overlay, opacity, channel });
  if (!["brush", "eraser"].includes(store.tool)) update({ label: (classes[1] ?? classes[0]).value });
}

/** @returns {View} */
function view() {
  const { tool, mode, counting, overlay, opacity, channel, image, plane } = store;
  return { tool, mode, counting, overlay, opacity, channel, image: overview.images[image], plane };
}

export function rememberView() {
  let sent = JSON.stringify(view());
  let isSending = false;
  watch(view, async () => {
    if (isSending) return;
    isSending = true;
    while (sent !== JSON.stringify(view())) {
      sent = JSON.stringify(view());
      // A view that cannot be saved is no loss of work.
      await post("view", {}, view()).catch(() => {});
    }
    isSending = false;
  });
}
