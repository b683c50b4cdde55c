// What is drawn over the radiograph: structures, teeth, findings and tooth numbers, in pixels of the standard view.

import { h } from "../dom.js";
import { shortName, termOf, toothAt } from "../vocabulary.js";
import { NUMBERS, STRUCTURES, TEETH, layerOf } from "./layers.js";

/** @import { Attributes } from "../dom.js" */
/** @import { Outline, Row, Display } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

/** The chart's columns from second premolar to second premolar. These teeth stand close, so their numbers alternate. */
const CROWDED_COLUMNS = { first: 3, last: 12 };

/**
 * Describe the overlay, from the bottom layer up. A shape's `data-row` or `data-location` says what a click selects.
 * @param {Workspace} workspace
 */
export function overlay(workspace) {
  const { structures } = workspace.draft.display;
  return [
    !workspace.hiddenLayers.has(STRUCTURES.id) && structures.map((outline) => polygon(outline, { class: "structure" })),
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
  return h("polygon", { points: outline.join(" "), ...attributes });
}

/**
 * @param {Display["measurements"][number]} measurement
 * @param {number} index
 */
function measurementLine({ label, outline }, index) {
  const [[x, y]] = outline;
  return h(
    "g",
    { class: "measurement" },
    h("polyline", { points: outline.join(" ") }),
    h("text", { x, y, dy: "-0.9em" }, `M${index + 1} ${label}`),
  );
}

/**
 * Describe the teeth, which take clicks even while their layer is hidden.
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
 * Describe the findings, the more important on top. The selected one lies above all, even if it is rejected or hidden.
 * @param {Workspace} workspace
 */
function findingOutlines(workspace) {
  const { draft, selectedRow } = workspace;
  const rows = draft.drawnRows.filter((row) => row !== selectedRow && !workspace.hiddenLayers.has(layerOf(row).id));
  rows.reverse();
  if (selectedRow) rows.push(selectedRow);

  /** @param {Row} row */
  function outlinesOf(row) {
    const isTentative = row.value === "missing" || !row.included;
    const attributes = {
      class: [
        "finding",
        row === selectedRow && "selected",
        isTentative && "tentative",
        !toothAt(row.location) && "region",
        termOf(row).is_treatment && "treatment",
      ],
      style: { "--colour": termOf(row).colour },
      "data-row": row.id,
    };
    const polygons = row.outlines.map((outline) => polygon(outline, attributes));
    return h("g", { key: row.id }, polygons);
  }

  return rows.map(outlinesOf);
}

/** @param {Workspace} workspace */
function toothNumbers({ draft, selection }) {
  return Object.entries(draft.display.numbers).map(([fdi, [x, y]]) => {
    const column = toothAt(fdi)?.column ?? 0;
    const isCrowded = column >= CROWDED_COLUMNS.first && column <= CROWDED_COLUMNS.last;
    const offsetEm = isCrowded ? (column % 2) - 0.5 : 0;
    const selected = fdi === selection.location && "selected";
    return h("text", { key: fdi, x, y, dy: `${offsetEm}em`, class: selected, "data-location": fdi }, shortName(fdi));
  });
}
