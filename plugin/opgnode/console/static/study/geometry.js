// Outlines and boxes on the page, in pixels of the standard view unless a name says otherwise.

/** @import { Display, Outline } from "../types.js" */
/** @import { Point } from "./viewer.js" */
/** @typedef {[number, number, number, number]} Box Left, top, right and bottom. */

/**
 * Return the smallest box that holds the points.
 * @param {Outline} outline
 * @returns {Box}
 */
export function boundsOf(outline) {
  const xs = outline.map(([x]) => x);
  const ys = outline.map(([, y]) => y);
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/**
 * Return a box as an outline, clockwise from its top left corner.
 * @param {Box} box
 * @returns {Outline}
 */
export function cornersOf([left, top, right, bottom]) {
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}

/**
 * Return picked points as an outline.
 * @param {Point[]} points
 * @returns {Outline}
 */
export function outlineOf(points) {
  return points.map(({ x, y }) => [x, y]);
}

/**
 * Move and stretch an outline until it just fills a box.
 * @param {Outline} outline
 * @param {Box} box
 * @returns {Outline}
 */
export function fittedInto(outline, [left, top, right, bottom]) {
  const [x0, y0, x1, y1] = boundsOf(outline);
  return outline.map(([x, y]) => [
    left + ((x - x0) * (right - left)) / (x1 - x0),
    top + ((y - y0) * (bottom - top)) / (y1 - y0),
  ]);
}

/**
 * Convert an outline to source pixels, which steps are in.
 * @param {Outline} outline
 * @param {Display} display
 * @returns {Outline}
 */
export function inSourcePixels(outline, display) {
  const matrix = new DOMMatrix(display.to_source);
  const points = outline.map(([x, y]) => matrix.transformPoint({ x, y }));
  return points.map(({ x, y }) => [Math.round(10 * x) / 10, Math.round(10 * y) / 10]);
}
