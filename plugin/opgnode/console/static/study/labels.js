// Place the labels over the radiograph, so that none covers another at any zoom.

import { create } from "../dom.js";
import { clamp } from "./radiograph.js";

/** @import { Box } from "./geometry.js" */
/** @typedef {{ text: string, x: number, y: number }} Label Its middle, in pixels of the standard view. */

const FONT_REM = 0.85;
const LINE_HEIGHT_EM = 1.3;
const MARGIN_EM = 0.3;
const MOST_TRIES = 60;

const ruler = create("canvas").getContext("2d");

/**
 * Return the labels in turn, each moved up or down to the nearest place in the image that is still free.
 * @template {Label} Placed
 * @param {Placed[]} labels
 * @param {{ width: number, height: number, height_scale: number }} image
 * @param {number} scale Screen pixels per image pixel.
 */
export function withoutOverlaps(labels, { width, height, height_scale: heightScale }, scale) {
  const { fontSize, fontFamily } = getComputedStyle(document.documentElement);
  const em = (FONT_REM * parseFloat(fontSize)) / scale;
  const lineHeight = (LINE_HEIGHT_EM * em) / heightScale;
  if (ruler) ruler.font = `600 ${em}px ${fontFamily}`;
  /** @type {Box[]} */
  const taken = [];

  return labels.map((label) => {
    const halfWidth = ((ruler?.measureText(label.text).width ?? 0) + MARGIN_EM * em) / 2;
    const x = clamp(label.x, halfWidth, width - halfWidth);
    /** @type {(y: number) => Box} */
    const boxAt = (y) => [x - halfWidth, y - lineHeight / 2, x + halfWidth, y + lineHeight / 2];
    const lines = Array.from({ length: MOST_TRIES }, (_, index) => (index % 2 ? -(index + 1) : index) / 4);
    const ys = lines.map((line) => clamp(label.y + line * lineHeight, lineHeight / 2, height - lineHeight / 2));
    const y = ys.find((one) => !taken.some((other) => overlap(boxAt(one), other))) ?? label.y;
    taken.push(boxAt(y));
    return { ...label, x, y };
  });
}

/** @type {(first: Box, second: Box) => boolean} */
function overlap([left, top, right, bottom], [otherLeft, otherTop, otherRight, otherBottom]) {
  return left < otherRight && otherLeft < right && top < otherBottom && otherTop < bottom;
}
