// Ask the reader for points on the image, by pointer or by keys: a box's corners, an outline or a measurement.

import { SVG, create, h, render } from "../dom.js";
import { t } from "../language.js";

/** @import { Outline } from "../types.js" */
/** @import { Point } from "./viewer.js" */

/**
 * @typedef {object} Request
 * @property {string[]} prompts One for each point. An outline has one for all.
 * @property {"box" | "outline"} [shape]
 * @property {(points: Point[]) => void} onDone
 */

const CROSSHAIR_SHARE = 0.012;
const LEAST_OUTLINE_POINTS = 3;

export class Picker {
  /** Drawn over the image, in its pixels. */
  shapes = document.createElementNS(SVG, "g");
  prompt = create("p", { class: "prompt", role: "status" });
  /** Where the next point would go. */
  cursor = { x: 0, y: 0 };
  /** Two points of an outline that are nearer than this, in image pixels, are the same. */
  nearPx = 1;
  /** @type {Request | null} */
  #request = null;
  /** @type {Point[]} */
  #points = [];
  #armPx;

  /** @param {number} imageWidth */
  constructor(imageWidth) {
    this.#armPx = CROSSHAIR_SHARE * imageWidth;
  }

  get isActive() {
    return this.#request !== null;
  }

  /**
   * @param {Request} request
   * @param {Point} cursor
   */
  start(request, cursor) {
    this.#request = request;
    this.#points = [];
    this.moveTo(cursor);
  }

  stop() {
    this.#request = null;
    render(this.shapes);
    render(this.prompt);
  }

  /** @param {Point} cursor */
  moveTo(cursor) {
    const request = this.#request;
    if (!request) return;
    this.cursor = cursor;
    const { x, y } = cursor;
    const arm = this.#armPx;
    const [first = cursor] = this.#points;
    const path =
      request.shape === "box"
        ? [first, { x, y: first.y }, cursor, { x: first.x, y }, first]
        : [...this.#points, cursor];
    render(
      this.shapes,
      h("polyline", { class: "picked", points: path.map((point) => `${point.x},${point.y}`).join(" ") }),
      h("path", { class: "picked", d: `M${x - arm},${y}h${2 * arm}M${x},${y - arm}v${2 * arm}` }),
    );
    render(
      this.prompt,
      `${request.prompts[this.#points.length] ?? request.prompts[0]}. ${t("Click, or use the arrows and Enter. Esc stops.")}`,
    );
  }

  /**
   * Show an outline that is being dragged, until `stop`.
   * @param {Outline} outline
   */
  sketch(outline) {
    render(this.shapes, h("polygon", { class: "picked", points: outline.join(" ") }));
  }

  /** While the pointer is down, an outline follows it. */
  trace() {
    if (this.#request?.shape === "outline" && !this.#isAt(this.#points.at(-1))) this.#points.push(this.cursor);
  }

  /** Take the cursor as the next point, unless that would leave a box or a line without a size. */
  place() {
    const request = this.#request;
    const { x, y } = this.cursor;
    if (!request) return;
    if (request.shape === "outline") {
      const isClosed = this.#isAt(this.#points.at(0)) || this.#isAt(this.#points.at(-1));
      if (isClosed && this.#points.length >= LEAST_OUTLINE_POINTS) this.#finish(request);
      else this.trace();
      return;
    }
    const coincides = (/** @type {Point} */ point) => {
      const isNear = [Math.abs(point.x - x) < 1, Math.abs(point.y - y) < 1];
      return request.shape === "box" ? isNear.some(Boolean) : isNear.every(Boolean);
    };
    if (!this.#points.some(coincides)) this.#points.push(this.cursor);
    if (this.#points.length < request.prompts.length) this.moveTo(this.cursor);
    else this.#finish(request);
  }

  /** @param {Point | undefined} point */
  #isAt(point) {
    return point !== undefined && Math.hypot(point.x - this.cursor.x, point.y - this.cursor.y) < this.nearPx;
  }

  /** @param {Request} request */
  #finish(request) {
    this.stop();
    request.onDone(this.#points);
  }
}
