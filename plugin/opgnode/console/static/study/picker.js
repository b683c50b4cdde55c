// Ask the reader for points on the image, by pointer or by keys: a box's corners, or the points of a measurement.

import { SVG, create, h, render } from "../dom.js";
import { t } from "../language.js";

/** @import { Point } from "./viewer.js" */

/**
 * @typedef {object} Request
 * @property {string[]} prompts One for each point.
 * @property {boolean} [isBox]
 * @property {(points: Point[]) => void} onDone
 */

const CROSSHAIR_SHARE = 0.012;

export class Picker {
  /** Drawn over the image, in its pixels. */
  shapes = document.createElementNS(SVG, "g");
  prompt = create("p", { class: "prompt", role: "status" });
  /** Where the next point would go. */
  cursor = { x: 0, y: 0 };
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
    const path = request.isBox
      ? [first, { x, y: first.y }, cursor, { x: first.x, y }, first]
      : [...this.#points, cursor];
    render(
      this.shapes,
      h("polyline", { class: "picked", points: path.map((point) => `${point.x},${point.y}`).join(" ") }),
      h("path", { class: "picked", d: `M${x - arm},${y}h${2 * arm}M${x},${y - arm}v${2 * arm}` }),
    );
    render(
      this.prompt,
      `${request.prompts[this.#points.length]}. ${t("Click, or use the arrows and Enter. Esc stops.")}`,
    );
  }

  /** Take the cursor as the next point, unless that would leave a box or a line without a size. */
  place() {
    const request = this.#request;
    const { x, y } = this.cursor;
    if (!request) return;
    const coincides = (/** @type {Point} */ point) => {
      const isNear = [Math.abs(point.x - x) < 1, Math.abs(point.y - y) < 1];
      return request.isBox ? isNear.some(Boolean) : isNear.every(Boolean);
    };
    if (!this.#points.some(coincides)) this.#points.push(this.cursor);
    if (this.#points.length < request.prompts.length) {
      this.moveTo(this.cursor);
      return;
    }
    this.stop();
    request.onDone(this.#points);
  }
}
