// What is drawn over the radiograph: structures, teeth, findings and tooth numbers, in pixels of the standard view.

import { svg } from "../dom.js";
import { shortName, toothAt } from "../vocabulary.js";
import { NUMBERS, STRUCTURES, TEETH, layerOf } from "./layers.js";
import { byImportance, isMissingTooth, termOfRow } from "./rows.js";

/** @import { Attributes } from "../dom.js" */
/** @import { Outline, Row, Display } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

/** A number stands on the root, where it hides neither crown nor apex: this share of the tooth's height from the apex. */
const NUMBER_DEPTH = 0.4;
/** The chart's columns from second premolar to second premolar. These teeth stand close, so their numbers alternate. */
const CROWDED_COLUMNS = { first: 3, last: 12 };

/**
 * Describe the overlay, from the bottom layer up. A shape's `data-row` or `data-location` says what a click selects.
 * @param {Workspace} workspace
 */
export function overlay(workspace) {
  const { structures } = workspace.draft.display;
  return [
    !workspace.hiddenLayers.has(STRUCTURES.id) &&
      structures.map(({ outline }) => polygon(outline, { class: "structure" })),
    toothOutlines(workspace),
    unboundOutlines(workspace),
    findingOutlines(workspace),
    !workspace.hiddenLayers.has(NUMBERS.id) && toothNumbers(workspace),
    workspace.draft.display.measurements.map(measurementLine),
  ];
}

/**
 * @param {Outline} outline
 * @param {Attributes} attributes
 */
function polygon(outline, attributes) {
  return svg("polygon", { points: outline.join(" "), ...attributes });
}

/**
 * @param {Display["measurements"][number]} measurement
 * @param {number} index
 */
function measurementLine({ label, outline }, index) {
  const [[x, y]] = outline;
  return svg(
    "g",
    { class: "measurement" },
    svg("polyline", { points: outline.join(" ") }),
    svg("text", { x, y, dy: "-0.9em" }, `M${index + 1} ${label}`),
  );
}

/**
 * Teeth take clicks even while their layer is hidden.
 * @param {Workspace} workspace
 */
function toothOutlines(workspace) {
  return workspace.draft.display.teeth.map(({ fdi, outline }) =>
    polygon(outline, {
      key: fdi,
      class: [
        "tooth",
        !workspace.hiddenLayers.has(TEETH.id) && "drawn",
        fdi === workspace.selection.location && "selected",
        workspace.selection.named?.includes(fdi) && "named",
      ],
      "data-location": fdi,
    }),
  );
}

/** @param {Workspace} workspace */
function unboundOutlines({ draft, selection }) {
  return draft.display.unbound.map(({ outline }, index) => {
    if (draft.edits.dismissed.includes(index)) return null;
    return polygon(outline, {
      class: ["unbound", index === selection.unboundIndex && "selected"],
      "data-unbound": index,
    });
  });
}

/**
 * The more important lie on top, and the selected one above all, even if it is rejected or its layer is hidden.
 * @param {Workspace} workspace
 */
function findingOutlines(workspace) {
  const { draft, selectedRow } = workspace;
  const rows = draft.drawnRows.filter((row) => row !== selectedRow && !workspace.hiddenLayers.has(layerOf(row).id));
  rows.sort((first, second) => byImportance(second, first));
  if (selectedRow) rows.push(selectedRow);

  /** @param {Row} row */
  function outlinesOf(row) {
    const isTentative = isMissingTooth(row) || !row.included;
    const attributes = {
      class: [
        "finding",
        row === selectedRow && "selected",
        isTentative && "tentative",
        !toothAt(row.location) && "region",
        termOfRow(row).is_treatment && "treatment",
      ],
      style: { "--colour": termOfRow(row).colour },
      "data-row": row.id,
    };
    const polygons = row.outlines.map((outline) => polygon(outline, attributes));
    return svg("g", { key: row.id }, polygons);
  }

  return rows.map(outlinesOf);
}

/**
 * Every tooth has a number, and so has every gap whose place is known.
 * @param {Workspace} workspace
 */
function toothNumbers({ draft, selection }) {
  const gaps = draft.drawnRows
    .filter((row) => isMissingTooth(row) && row.outlines.length > 0)
    .map((row) => ({ fdi: row.location, outline: row.outlines[0] }));
  return [...draft.display.teeth, ...gaps].map(({ fdi, outline }) => {
    const tooth = toothAt(fdi);
    if (!tooth) return null;
    const y = heightAt(outline, tooth.upper ? NUMBER_DEPTH : 1 - NUMBER_DEPTH);
    const x = middleAtHeight(outline, y);
    const isCrowded = tooth.column >= CROWDED_COLUMNS.first && tooth.column <= CROWDED_COLUMNS.last;
    const offsetEm = isCrowded ? (tooth.column % 2) - 0.5 : 0;
    const selected = fdi === selection.location && "selected";
    return svg("text", { key: fdi, x, y, dy: `${offsetEm}em`, class: selected, "data-location": fdi }, shortName(fdi));
  });
}

/**
 * Return the y that lies this share of the way from the outline's top to its bottom.
 * @param {Outline} outline
 * @param {number} share
 */
function heightAt(outline, share) {
  const ys = outline.map(([, y]) => y);
  const top = Math.min(...ys);
  const bottom = Math.max(...ys);
  return top + (bottom - top) * share;
}

/**
 * Return the x halfway between the outermost points at which the outline crosses the height y.
 * @param {Outline} outline
 * @param {number} y
 */
function middleAtHeight(outline, y) {
  const crossings = [];
  for (const [index, [x0, y0]] of outline.entries()) {
    const [x1, y1] = outline[(index + 1) % outline.length];
    const crosses = Math.min(y0, y1) <= y && y < Math.max(y0, y1);
    if (crosses) crossings.push(x0 + ((y - y0) * (x1 - x0)) / (y1 - y0));
  }
  return (Math.min(...crossings) + Math.max(...crossings)) / 2;
}
