// The layers of the overlay, and the row of switches that shows and hides them.

import { h } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { termOf } from "../vocabulary.js";
import { button } from "../widgets.js";

/** @import { Row } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */
/** @typedef {{ id: string, label: string, colour?: string, symbol?: string }} Layer */

export const ALL_LAYERS = "all";
export const NUMBERS = { id: "numbers", label: toTranslate("Numbers") };
export const TEETH = { id: "teeth", label: toTranslate("Teeth") };
export const STRUCTURES = { id: "structures", label: toTranslate("Sinus and canal") };

const IMPACTED = { field: "status", value: "impacted" };
const NEUTRAL_COLOUR = "#c9d1dc";

/**
 * Return the layer that a row is drawn in: that of its kind, whatever its grade. A qualifier is in the impaction's.
 * @param {Row} row
 * @returns {Layer}
 */
export function layerOf(row) {
  const term = termOf(row);
  const { kind, kind_words: label, colour, symbol } = term.qualifies ? termOf(IMPACTED) : term;
  return { id: `kind ${kind}`, label, colour, symbol };
}

/**
 * Describe a switch for each layer that holds something, and one for the whole overlay.
 * @param {Workspace} workspace
 */
export function layerSwitches(workspace) {
  const { draft, hiddenLayers } = workspace;
  const findingLayers = draft.drawnRows.map(layerOf);
  /** @type {Map<string, Layer>} */
  const layersById = new Map([...findingLayers, NUMBERS, TEETH, STRUCTURES].map((layer) => [layer.id, layer]));
  const switches = [...layersById.values()].map(({ id, label, symbol, colour }) =>
    button([h("i", { "aria-hidden": true }, symbol || "•"), t(label)], () => workspace.toggleLayer(id), {
      key: id,
      class: "layer",
      style: { "--colour": colour ?? NEUTRAL_COLOUR },
      "aria-pressed": !hiddenLayers.has(id),
    }),
  );
  const attributes = { "aria-pressed": hiddenLayers.has(ALL_LAYERS) };
  const hideAll = button(t("Hide all"), () => workspace.toggleLayer(ALL_LAYERS), attributes);
  return h("div", { class: "bar layers" }, switches, hideAll);
}
