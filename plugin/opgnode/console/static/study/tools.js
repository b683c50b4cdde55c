// The tools that take points from the image: a box, an outline, the ruler, the angle and the bone level.

import { t, toTranslate } from "../language.js";
import { boundsOf, cornersOf, fittedInto, inSourcePixels, outlineOf } from "./geometry.js";

/** @import { Measurement, Outline } from "../types.js" */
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
 * Ask for a measurement's points, and add it. It is of the selected tooth, if it begins on or beside that. The node
 * gives a bone level to the tooth under it.
 * @param {Workspace} workspace
 * @param {Measurement["kind"]} kind
 */
export function measure(workspace, kind) {
  const { draft, selectedTooth } = workspace;

  /** @param {Point[]} picked */
  function onDone(picked) {
    const tooth = selectedTooth && isBeside(picked[0], selectedTooth.outline) ? selectedTooth.fdi : null;
    const points = inSourcePixels(outlineOf(picked), draft.display);
    return draft.take({ action: "measure", measurement: { kind, points, tooth } });
  }

  workspace.pick({ prompts: MEASURING_TOOLS[kind].prompts.map((prompt) => t(prompt)), onDone }, selectedTooth?.outline);
}

/**
 * Ask for a box. A tooth is fitted into it. An added finding gets it as one more, and any other in place of its own.
 * @param {Workspace} workspace
 */
export function drawBox(workspace) {
  const { draft, selectedShape: shape } = workspace;
  if (!shape) return;
  const { id, outlines } = shape;

  /** @param {Point[]} picked */
  function onDone(picked) {
    const box = boundsOf(outlineOf(picked));
    const row = draft.row(id);
    if (row?.added)
      draft.take({ action: "draw_box", id, box: boundsOf(inSourcePixels(cornersOf(box), draft.display)) });
    else reshape(workspace, id, row ? cornersOf(box) : fittedInto(outlines[0], box));
  }

  const prompts = [t("Mark a corner of the box"), t("Mark the opposite corner")];
  workspace.pick({ prompts, shape: "box", onDone }, outlines[0]);
}

/**
 * Ask for a new outline of the selected tooth or finding.
 * @param {Workspace} workspace
 */
export function drawOutline(workspace) {
  const shape = workspace.selectedShape;
  if (!shape) return;
  const onDone = (/** @type {Point[]} */ picked) => reshape(workspace, shape.id, outlineOf(picked));
  const prompts = [t("Drag around it, or mark its points and the last one twice")];
  workspace.pick({ prompts, shape: "outline", onDone }, shape.outlines[0]);
}

/**
 * Give a tooth or a finding another outline.
 * @param {Workspace} workspace
 * @param {string} id
 * @param {Outline} outline
 * @param {number | null} [part] Which of a finding's outlines it replaces. By default all.
 */
export function reshape({ draft }, id, outline, part = null) {
  return draft.take({ action: "reshape", id, outline: inSourcePixels(outline, draft.display), part });
}

/**
 * Say whether a point lies within half a tooth's size of its box.
 * @param {Point} point
 * @param {Outline} outline
 */
function isBeside({ x, y }, outline) {
  const [left, top, right, bottom] = boundsOf(outline);
  return Math.abs(x - (left + right) / 2) <= right - left && Math.abs(y - (top + bottom) / 2) <= bottom - top;
}
