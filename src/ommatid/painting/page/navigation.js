// Going to an image and a plane. The address remembers them for a reload.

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
    update({ image, plane: 0, description: null, unreadable: "", overlayProblem: "", found: null });
    try {
      const description = await get("describe", { image });
      if (visit !== visits) return;
      update({ description });
    } catch (error) {
      if (visit === visits) update(error instanceof Refusal ? { unreadable: error.message } : { connected: false });
    }
  }
  const planes = store.description?.sizes.length ?? 1;
  update({ plane: Math.max(0, Math.min(plane, planes - 1)) });
  history.replaceState(null, "", `#${store.image}/${store.plane}`);
}

export function goToStart() {
  const [image, plane] = location.hash.slice(1).split("/").map(Number);
  return goTo(location.hash && image in overview.images ? image : (store.server.painted[0] ?? 0), plane || 0);
}
