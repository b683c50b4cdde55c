// The tools that take points from the image: the box around a finding, the ruler, the angle and the bone level.

import { t, toTranslate } from "../language.js";

/** @import { Display, Measurement } from "../types.js" */
/** @import { Point } from "./viewer.js" */
/** @import { Workspace } from "./workspace.js" */

/** @type {Record<Measurement["kind"], { label: string, prompts: string[] }>} */
export const MEASURING_TOOLS = {
  length: { label: toTranslate("Ruler"), prompts: [toTranslate("Mark one end"), toTranslate("Mark the other end")] },
  angle: {
    label: toTranslate("Angle"),
    prompts: [toTranslate("Mark one end"), toTranslate("Mark the vertex"), toTranslate("Mark the other end")],
  },
  bone_level: {
    label: toTranslate("Bone level"),
    prompts: [
      toTranslate("Mark the cement-enamel junction"),
      toTranslate("Mark the bone crest"),
      toTranslate("Mark the apex"),
    ],
  },
};

/**
 * Ask for a measurement's points, and add it. It is of the selected tooth, if it begins on or beside that.
 * @param {Workspace} workspace
 * @param {Measurement["kind"]} kind
 */
export function measure(workspace, kind) {
  const { draft, viewer, selectedTooth } = workspace;

  /** @param {Point[]} picked */
  function onDone(picked) {
    const tooth = selectedTooth && isBeside(picked[0], selectedTooth.outline) ? selectedTooth.fdi : null;
    const points = picked.map((point) => inSourcePixels(point, draft.display));
    return draft.take({ action: "measure", measurement: { kind, points, tooth } });
  }

  viewer.pick({ prompts: MEASURING_TOOLS[kind].prompts.map((prompt) => t(prompt)), onDone }, selectedTooth?.outline);
}

/**
 * Ask for a box around the selected finding, if the reader added it.
 * @param {Workspace} workspace
 */
export function drawBox({ draft, viewer, selectedRow }) {
  if (!selectedRow?.added) return;
  const { id, outlines } = selectedRow;

  /** @param {Point[]} picked */
  function onDone(picked) {
    const [[x0, y0], [x1, y1]] = picked.map((point) => inSourcePixels(point, draft.display));
    /** @type {[number, number, number, number]} */
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    if (draft.row(id)) draft.take({ action: "draw_box", id, box });
  }

  const prompts = [t("Mark a corner of the box"), t("Mark the opposite corner")];
  viewer.pick({ prompts, isBox: true, onDone }, outlines[0]);
}

/**
 * @param {Point} point In pixels of the standard view.
 * @param {Display} display
 * @returns {[number, number]}
 */
function inSourcePixels(point, display) {
  const { x, y } = new DOMMatrix(display.to_source).transformPoint(point);
  return [Math.round(10 * x) / 10, Math.round(10 * y) / 10];
}

/**
 * Say whether a point lies within half a tooth's size of its box.
 * @param {Point} point
 * @param {Display["teeth"][number]["outline"]} outline
 */
function isBeside({ x, y }, outline) {
  return [x, y].every((coordinate, axis) => {
    const along = outline.map((point) => point[axis]);
    const low = Math.min(...along);
    const high = Math.max(...along);
    return Math.abs(coordinate - (low + high) / 2) <= high - low;
  });
}
