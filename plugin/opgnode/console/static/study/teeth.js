// Correct which teeth there are and how they are numbered: add, remove, shift, merge and split them, and span a bridge.

import { post } from "../api.js";
import { t } from "../language.js";
import { holdKeys } from "../typeahead.js";
import { toothAt } from "../vocabulary.js";
import { newId } from "./draft.js";
import { boundsOf, cornersOf, inSourcePixels, outlineOf } from "./geometry.js";

/** @import { Outline } from "../types.js" */
/** @import { Point } from "./viewer.js" */
/** @import { Workspace } from "./workspace.js" */

/**
 * Ask where a tooth was missed, and add it.
 * @param {Workspace} workspace
 */
export function addTooth(workspace) {
  const onDone = (/** @type {Point[]} */ [point]) => addToothAt(workspace, point);
  workspace.pick({ prompts: [t("Mark the tooth")], onDone }, workspace.selectedRow?.outlines[0]);
}

/**
 * Add the tooth that the network outlined around a point. If it outlined none, ask for a box.
 * @param {Workspace} workspace
 * @param {Point} point
 */
export function addToothAt(workspace, point) {
  const { draft, study } = workspace;

  /** @param {Outline} outline In source pixels. */
  async function add(outline) {
    const id = newId("t");
    await draft.take({ action: "add_tooth", id, outline, fdi: null });
    workspace.selectTooth(id);
  }

  /** @param {Point[]} picked */
  function addBox(picked) {
    return add(inSourcePixels(cornersOf(boundsOf(outlineOf(picked))), draft.display));
  }

  async function lookUp() {
    const [inSource] = inSourcePixels(outlineOf([point]), draft.display);
    const body = { point: inSource, edits: draft.edits };
    const outline = await post("/api/jobs/{job_id}/missed-tooth", body, { jobId: study.job.id });
    const prompts = [t("No further tooth was seen there. Mark a corner of its box"), t("Mark the opposite corner")];
    if (outline) await add(outline);
    else workspace.pick({ prompts, shape: "box", onDone: addBox }, outlineOf([point]));
  }

  return holdKeys(lookUp());
}

/**
 * Say that the selected outline is no tooth.
 * @param {Workspace} workspace
 */
export async function removeTooth({ draft, selectedTooth: tooth }) {
  if (tooth) await draft.take({ action: "remove_tooth", id: tooth.id });
}

/**
 * Give the selected tooth the next number towards one of the patient's sides. It pushes its neighbours on.
 * @param {Workspace} workspace
 * @param {"left" | "right"} towards
 */
export async function shiftNumbers(workspace, towards) {
  const tooth = workspace.selectedTooth;
  if (!tooth) return;
  await workspace.draft.take({ action: "shift", id: tooth.id, towards });
  workspace.selectTooth(tooth.id);
}

/**
 * Ask for the other piece of the selected tooth, and merge the two.
 * @param {Workspace} workspace
 */
export function mergeTeeth(workspace) {
  const { draft, selectedTooth: tooth } = workspace;
  if (!tooth) return;

  /** @param {string} location */
  async function merge(location) {
    const other = draft.tooth(location);
    if (!tooth || !other) return;
    workspace.putToolDown();
    await draft.take({ action: "merge_teeth", id: tooth.id, other: other.id });
    workspace.selectTooth(tooth.id);
  }

  workspace.takeTool({ prompt: t("Choose the other piece of this tooth"), use: merge });
  workspace.focusChart();
}

/**
 * Ask for the line between two teeth that were outlined as the selected one, and cut it there.
 * @param {Workspace} workspace
 */
export function splitTooth(workspace) {
  const { draft, selectedTooth: tooth } = workspace;
  if (!tooth) return;
  const { id, outline } = tooth;

  /** @param {Point[]} picked */
  async function onDone(picked) {
    const [start, end] = inSourcePixels(outlineOf(picked), draft.display);
    await draft.take({ action: "split_tooth", id, new_id: newId("t"), line: [start, end] });
    workspace.selectTooth(id);
  }

  workspace.pick({ prompts: [t("Mark a point between the two teeth"), t("Mark another")], onDone }, outline);
}

/**
 * Ask for the other end of a bridge that begins at the selected place, and add it.
 * @param {Workspace} workspace
 */
export function addBridge(workspace) {
  const first = toothAt(workspace.selection.location)?.fdi;
  if (!first) return;

  /** @type {(last: string) => Promise<void>} */
  const span = (last) => {
    workspace.putToolDown();
    return workspace.draft.take({ action: "add_bridge", id: newId("f"), first, last });
  };

  workspace.takeTool({ prompt: t("Choose the other end of the bridge"), use: span });
  workspace.focusChart();
}
