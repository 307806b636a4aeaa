// Drawing lines and boxes. The context's units are the image's pixels.

import { findsInView, isRejection, marksInView } from "./boxes.js";
import { camera } from "./camera.js";
import { sketch } from "./sketch.js";
import { classOf, isCounting, store } from "./store.js";

/** @typedef {CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D} Context */

const REJECTED = "#ff5a4d";
const REGION = "#ff7bf2";

const chosenColour = () => classOf(store.label)?.colour ?? "#fff";

/**
 * @param {Context} context
 * @param {Stroke} stroke
 */
export function drawStroke(context, stroke) {
  if (stroke.image !== store.image || stroke.plane !== store.plane) return;
  context.globalCompositeOperation = stroke.label ? "source-over" : "destination-out";
  context.strokeStyle = classOf(stroke.label)?.colour ?? "#000";
  context.lineWidth = Math.max(stroke.size, 1 / camera.zoom);
  context.lineCap = context.lineJoin = "round";
  context.beginPath();
  // A line of no length would not be drawn.
  context.moveTo(stroke.points[0][0] - 0.01, stroke.points[0][1]);
  for (const [x, y] of stroke.points) context.lineTo(x, y);
  context.stroke();
  context.globalCompositeOperation = "source-over";
}

/**
 * With a dark rim, which shows on any image.
 * @param {Context} context
 * @param {Path2D} path
 * @param {string} colour
 * @param {number} width In screen pixels.
 */
export function outline(context, path, colour, width) {
  context.strokeStyle = "#0009";
  context.lineWidth = (width + 2) / camera.zoom;
  context.stroke(path);
  context.strokeStyle = colour;
  context.lineWidth = width / camera.zoom;
  context.stroke(path);
}

/** @param {Rectangle} box */
function rectangle(box) {
  const path = new Path2D();
  path.rect(...box);
  return path;
}

/** @param {LabelledBox} box */
function colourOf({ label }) {
  return store.server.classes.find((each) => each.name === label)?.colour ?? "#fff";
}

/**
 * @param {Point[]} points
 * @param {boolean} isClosed
 */
function line(points, isClosed) {
  return new Path2D(`M${points.flat().join(" ")}${isClosed ? "Z" : ""}`);
}

/** @param {Context} context */
export function drawBoxes(context) {
  for (const find of findsInView()) outline(context, rectangle(find.box), colourOf(find), 1.5);
  for (const mark of marksInView()) {
    const path = rectangle(mark.box);
    const [x, y, width, height] = mark.box;
    if (isRejection(mark)) {
      path.addPath(new Path2D(`M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`));
      outline(context, path, REJECTED, 1.5);
    } else {
      context.fillStyle = `${colourOf(mark).padEnd(7, "f")}50`;
      context.fill(path);
      outline(context, path, colourOf(mark), 3);
    }
  }
  if (sketch.box) outline(context, rectangle(sketch.box), chosenColour(), 2);
}

/**
 * @param {Point} centre
 * @param {number} radius
 */
function circle([x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

/** @param {Context} context */
export function drawCursor(context) {
  if (sketch.target) outline(context, circle(sketch.target, 36 / camera.zoom), "#fff", 2.5);
  if (isCounting()) for (const ring of store.server.objects.region) outline(context, line(ring, true), REGION, 2);
  if (sketch.path) outline(context, line(sketch.path, ["add", "region"].includes(store.tool)), "#fff", 2);
  if (!sketch.pointer || store.isSpaceDown || !["brush", "eraser"].includes(store.tool)) return;
  const colour = store.tool === "brush" ? chosenColour() : "#fff";
  outline(context, circle(sketch.pointer, store.size / 2), colour, 1.5);
}
