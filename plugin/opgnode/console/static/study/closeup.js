// The selected tooth or finding enlarged, beside the same place in the patient's previous radiograph.

import { create, h } from "../dom.js";
import { t } from "../language.js";
import { termOf, toothAt } from "../vocabulary.js";
import { boundsOf } from "./geometry.js";

/** @import { Display, Outline } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */
/** @typedef {{ x: number, y: number, side: number, rows: number }} Square Its middle, width and height in image pixels. */

const SIDE_PX = 400;
const LINE_PX = 2;
const ROOM_AROUND = 1.25;
/** A small lesion is shown with at least this share of the image's height. */
const LEAST_SIDE_SHARE = 0.14;

export class CloseUp {
  #now = createCanvas(t("Close-up"));
  #earlier = createCanvas(t("Earlier radiograph"));

  /**
   * Paint the close-ups, and describe them. There are none of what has no outline.
   * @param {Workspace} workspace
   */
  view({ draft: { display }, viewer, selectedShape, selectedRow, selection, earlier, study }) {
    const outlines = selectedShape?.outlines ?? selectedRow?.outlines ?? [];
    if (outlines.length === 0 || study.job.image === "none") return null;
    const square = squareAround(outlines.flat(), display);
    const isOfFinding = selectedRow && selectedShape?.id === selectedRow.id;
    paint(this.#now, viewer.radiograph.canvas, square);
    if (isOfFinding) stroke(this.#now, outlines, square, termOf(selectedRow).colour);
    const before = earlier && samePlace(square, selection.location, display, earlier.display);
    if (earlier && before) paint(this.#earlier, earlier.canvas, before);
    return h(
      "div",
      { class: "close-ups" },
      h("figure", {}, this.#now),
      earlier && h("figure", {}, before ? this.#earlier : t("Not outlined then."), h("figcaption", {}, earlier.title)),
    );
  }
}

/** @param {string} label */
function createCanvas(label) {
  return create("canvas", { width: SIDE_PX, height: SIDE_PX, role: "img", "aria-label": label });
}

/** @type {(points: Outline, display: Display) => Square} */
function squareAround(points, { height, height_scale: heightScale }) {
  const [left, top, right, bottom] = boundsOf(points);
  const rows = Math.max(ROOM_AROUND * Math.max((right - left) / heightScale, bottom - top), LEAST_SIDE_SHARE * height);
  return { x: (left + right) / 2, y: (top + bottom) / 2, side: rows * heightScale, rows };
}

/**
 * Return the square in the earlier image: at the same part of the same tooth, or for a region of the image.
 * @param {Square} square
 * @param {string | undefined} location
 * @param {Display} now
 * @param {Display} before
 */
function samePlace({ x, y, side, rows }, location, now, before) {
  const [from, to] = [now, before].map((display) => anchor(location, display));
  if (!from || !to) return undefined;
  const scale = before.width / now.width;
  const rowScale = (scale * now.height_scale) / before.height_scale;
  return {
    x: to.x + (x - from.x) * scale,
    y: to.y + (y - from.y) * rowScale,
    side: side * scale,
    rows: rows * rowScale,
  };
}

/**
 * Return the middle of a tooth or its gap, or for a region that of the image.
 * @param {string | undefined} location
 * @param {Display} display
 */
function anchor(location, display) {
  if (!toothAt(location)) return { x: display.width / 2, y: display.height / 2 };
  const row = display.rows.find((one) => one.location === location && one.outlines.length > 0);
  const outline = display.teeth.find(({ fdi }) => fdi === location)?.outline ?? row?.outlines[0];
  return outline && squareAround(outline, display);
}

/** @type {(canvas: HTMLCanvasElement, radiograph: HTMLCanvasElement, square: Square) => void} */
function paint(canvas, radiograph, { x, y, side, rows }) {
  const context = canvas.getContext("2d");
  context?.reset();
  context?.drawImage(radiograph, x - side / 2, y - rows / 2, side, rows, 0, 0, SIDE_PX, SIDE_PX);
}

/** @type {(canvas: HTMLCanvasElement, outlines: Outline[], square: Square, colour: string) => void} */
function stroke(canvas, outlines, { x, y, side, rows }, colour) {
  const context = canvas.getContext("2d");
  if (!context) return;
  context.scale(SIDE_PX / side, SIDE_PX / rows);
  context.translate(side / 2 - x, rows / 2 - y);
  context.lineWidth = (LINE_PX * side) / SIDE_PX;
  context.strokeStyle = colour;
  for (const outline of outlines) context.stroke(new Path2D(`M${outline.join(" ")}Z`));
}
