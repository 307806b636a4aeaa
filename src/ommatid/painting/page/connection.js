// Following the server's state, and noticing when it is gone.

import { get, pause } from "./api.js";
import { overview, receive, store, update } from "./store.js";

export async function followServer() {
  for (;;) {
    // A browser has few connections to one server, so hidden tabs give theirs up.
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    try {
      receive(await get("state", { after: store.connected ? store.server.serial : -1 }));
      if (store.server.imageCount > store.imageCount) {
        overview.images = (await get("overview")).images;
        update({ imageCount: overview.images.length });
      }
    } catch {
      update({ connected: false });
      await pause(1000);
    }
  }
}
