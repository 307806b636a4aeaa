// From a tile's bytes to its colours.

import { store } from "./store.js";

/** Bytes from the server, and their colours for as long as the style stays the same. */
export class Raster {
  /**
   * @param {ArrayBuffer} buffer
   * @param {number} width
   * @param {number} height
   */
  constructor(buffer, width, height) {
    this.bytes = new Uint8Array(buffer);
    this.canvas = new OffscreenCanvas(width, height);
    this.look = "";
  }

  /** @param {string} style "strokes", whose pixels have one byte, or a way to show the result, whose pixels have two. */
  coloured(style) {
    const look = style + store.server.classes.map(({ value, colour }) => value + colour);
    if (look !== this.look) {
      this.look = look;
      const { width, height } = this.canvas;
      const image = new ImageData(width, height);
      STYLES[style](this.bytes, new Uint32Array(image.data.buffer), width);
      this.canvas.getContext("2d")?.putImageData(image, 0, 0);
    }
    return this.canvas;
  }
}

/**
 * The four bytes of a pixel as one number, in this computer's order.
 * @param {number[]} rgba
 */
function packed(rgba) {
  return new Uint32Array(new Uint8Array(rgba).buffer)[0];
}

/**
 * Each value's colour. 0 has none.
 * @param {number} firstOpacity That of the first class, which is usually the background.
 */
function palette(firstOpacity) {
  const colours = new Uint32Array(256);
  store.server.classes.forEach(({ colour, value }, index) => {
    const rgb = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
    colours[value] = packed([...rgb, index ? 255 : firstOpacity]);
  });
  return colours;
}

const DOUBTS = Uint32Array.from({ length: 256 }, (_, doubt) => packed([255, 40, 170, 255 * Math.sqrt(doubt / 255)]));

/** @type {Record<string, (bytes: Uint8Array, pixels: Uint32Array, width: number) => void>} */
const STYLES = {
  strokes(bytes, pixels) {
    const colours = palette(255);
    for (let at = 0; at < pixels.length; at++) pixels[at] = colours[bytes[at]];
  },
  fill(bytes, pixels) {
    const colours = palette(110);
    for (let at = 0; at < pixels.length; at++) pixels[at] = colours[bytes[2 * at]];
  },
  doubt(bytes, pixels) {
    for (let at = 0; at < pixels.length; at++) pixels[at] = DOUBTS[bytes[2 * at + 1]];
  },
  /** Where two classes meet, the later one's pixel is drawn. */
  outlines(bytes, pixels, width) {
    const colours = palette(255);
    for (let at = 0; at < pixels.length; at++) {
      const value = bytes[2 * at];
      const across =
        (at % width > 0 && bytes[2 * at - 2] < value) || ((at + 1) % width > 0 && bytes[2 * at + 2] < value);
      const above = at >= width && bytes[2 * (at - width)] < value;
      const below = at + width < pixels.length && bytes[2 * (at + width)] < value;
      if (across || above || below) pixels[at] = colours[value];
    }
  },
};
