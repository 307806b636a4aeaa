// Drawing objects, so that each stands out from its neighbours. The context's units are the image's pixels.

import { outline } from "./annotations.js";
import { objects } from "./layers.js";
import { classOf, store } from "./store.js";

/** @typedef {import("./annotations.js").Context} Context */

const LEFT_OUT = "#8a8f99";

/**
 * Objects are filled in many colours. Where there are several classes, each has that of its class.
 * @param {Context} context
 * @param {Place[]} blocks
 */
export function drawObjects(context, blocks) {
  const hasClasses = Object.keys(store.tally?.byClass ?? {}).length > 1;
  for (const place of blocks) {
    context.save();
    // An object that reaches into two blocks comes with both.
    context.beginPath();
    context.rect(place.column * place.side, place.row * place.side, place.side, place.side);
    context.clip();
    const groups = objects.contentAt(place) ?? [];
    context.globalAlpha = store.overlay === "fill" ? store.opacity : 0;
    for (const { value, hue, isCounted, path } of groups) {
      context.fillStyle = hasClasses ? colourOf(value) : `hsl(${hue} 85% 58%)`;
      if (isCounted) context.fill(path, "evenodd");
    }
    context.globalAlpha = 1;
    for (const { value, hue, isCounted, isExample, path } of groups) {
      const colour = hasClasses ? colourOf(value) : `hsl(${hue} 95% 72%)`;
      outline(context, path, isCounted || isExample ? colour : LEFT_OUT, isExample ? 3.5 : 1);
    }
    context.restore();
  }
  if (store.pointed) outline(context, new Path2D(store.pointed.path), "#fff", 2);
}

/** @param {number} value */
function colourOf(value) {
  return classOf(value)?.colour ?? LEFT_OUT;
}
