// The handles by which the selected tooth or finding is moved and resized.

import { h } from "../dom.js";
import { boundsOf, cornersOf, fittedInto } from "./geometry.js";
import { clamp } from "./radiograph.js";
import { reshape } from "./tools.js";

/** @import { Outline } from "../types.js" */
/** @import { Drag, Point } from "./viewer.js" */
/** @import { Workspace } from "./workspace.js" */

const SIZE_SCREEN_PX = 7;
const MOVER_ABOVE_SCREEN_PX = 11;

/**
 * Describe a square at each corner of each selected outline, and above it a disc that moves it.
 * @param {Workspace} workspace
 */
export function handles({ editable, selectedShape, viewer, toothTool }) {
  if (!editable || !selectedShape || toothTool) return null;
  const size = SIZE_SCREEN_PX / viewer.scale;
  return selectedShape.outlines.map((outline, part) => {
    const box = boundsOf(outline);
    const [left, top, right] = box;
    const mover = { cx: (left + right) / 2, cy: top - MOVER_ABOVE_SCREEN_PX / viewer.scale, r: 0.7 * size };
    const corners = cornersOf(box).map(([x, y], corner) => {
      const square = { x: x < right ? x - size : x, y: y > top ? y : y - size, width: size, height: size };
      return h("rect", { ...square, class: "handle", "data-part": part, "data-corner": corner });
    });
    return [corners, h("circle", { ...mover, class: "handle", "data-part": part })];
  });
}

/**
 * Return what dragging an element does, if it is a handle.
 * @param {Workspace} workspace
 * @param {EventTarget | null} target
 * @param {Point} start
 * @returns {Drag | undefined}
 */
export function dragOfHandle(workspace, target, start) {
  const { selectedShape: shape, draft, viewer } = workspace;
  if (!shape || !(target instanceof SVGElement) || !target.dataset.part) return undefined;
  const part = Number(target.dataset.part);
  const corner = target.dataset.corner;
  const outline = shape.outlines[part];
  const [left, top, right, bottom] = boundsOf(outline);
  const { width, height } = draft.display;

  /** @type {(point: Point) => Outline} */
  function dragged({ x, y }) {
    if (corner === undefined) {
      const across = clamp(x - start.x, -left, width - right);
      const down = clamp(y - start.y, -top, height - bottom);
      return fittedInto(outline, [left + across, top + down, right + across, bottom + down]);
    }
    const corners = cornersOf([left, top, right, bottom]);
    const [heldX, heldY] = corners[Number(corner)];
    const opposite = corners[(Number(corner) + 2) % corners.length];
    const box = boundsOf([opposite, [clamp(heldX + x - start.x, 0, width), clamp(heldY + y - start.y, 0, height)]]);
    return fittedInto(outline, box);
  }

  return {
    move: (point) => viewer.picker.sketch(dragged(point)),
    end: (point) => reshape(workspace, shape.id, dragged(point), part),
  };
}
