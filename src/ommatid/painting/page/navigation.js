// Going to an image and a plane. The address remembers them for this tab's reload.

import { get, Refusal } from "./api.js";
import { overview, store, update } from "./store.js";

let visits = 0;

/**
 * @param {number} image
 * @param {number} [plane]
 */
export async function goTo(image, plane = 0) {
  if (!(image in overview.images)) return;
  if (image !== store.image || !store.description) {
    const visit = ++visits;
    update({ image, plane: 0, description: null, unreadable: "", overlayProblem: "", found: null, tally: null });
    try {
      const description = await get("describe", { image });
      if (visit !== visits) return;
      update({ description });
    } catch (error) {
      if (visit === visits) update(error instanceof Refusal ? { unreadable: error.message } : { connected: false });
    }
  }
  const planes = store.description?.sizes.length ?? 1;
  update({ plane: Math.max(0, Math.min(plane, planes - 1)), isAtDoubt: false });
  history.replaceState(null, "", `#${store.image}/${store.plane}`);
}

export function goToStart() {
  const [image, plane] = location.hash.slice(1).split("/").map(Number);
  if (location.hash && image in overview.images) return goTo(image, plane || 0);
  const remembered = overview.images.indexOf(overview.view.image);
  if (remembered >= 0) return goTo(remembered, overview.view.plane);
  const { painted, boxes } = store.server;
  return goTo(Number(Object.keys(painted)[0] ?? Math.max(0, overview.images.indexOf(boxes[0]?.image))));
}
