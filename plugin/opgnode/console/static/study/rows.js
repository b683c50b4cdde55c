// A row is one finding of the display, or something uncertain. These name, group and order the rows.

import { shortName, termOf, toothAt, vocabulary } from "../vocabulary.js";

/** @import { Row, Step } from "../types.js" */

/** The groups of the findings list, from the top. */
export const GROUPS = /** @type {const} */ (["attention", "note", "uncertain", "missing", "treatment"]);

/**
 * Return the row's entry in the vocabulary.
 * @param {Row} row
 */
export function termOfRow({ key: [, field, value] }) {
  return termOf(field, value);
}

/**
 * Return the row's tooth or region, or a bridge's span such as "35–37".
 * @param {Row} row
 */
export function placeName({ location, span }) {
  return span.length > 1 ? `${shortName(span[0])}–${shortName(span[span.length - 1])}` : shortName(location);
}

/**
 * Say whether the row is at a location, or spans it.
 * @param {Row} row
 * @param {string | undefined} location
 */
export function isAt(row, location) {
  return row.location === location || row.span.some((tooth) => tooth === location);
}

/**
 * Say whether the row can be moved to another tooth. A bridge moves with its parts.
 * @param {Row} row
 */
export function canMove(row) {
  return Boolean(toothAt(row.location)) && row.parts.length === 0;
}

/**
 * Return the steps that accept or reject a row. Those of a bridge are on its retainers and pontics.
 * @param {Row} row
 * @param {"accept" | "reject"} action
 * @returns {Step[]}
 */
export function verdictSteps({ id, parts }, action) {
  return (parts.length > 0 ? parts : [id]).map((one) => ({ action, id: one }));
}

/**
 * Return the rows without the retainers and pontics that a bridge's row stands for.
 * @param {Row[]} rows
 */
export function withoutParts(rows) {
  const bridges = rows.filter((row) => row.included || row.verdict === "reject");
  const parts = bridges.flatMap((row) => row.parts);
  return rows.filter((row) => !parts.includes(row.id));
}

/**
 * Say whether the row reports a tooth as not seen.
 * @param {Row} row
 */
export function isMissingTooth(row) {
  return termOfRow(row).value === "missing";
}

/**
 * Say whether a move or a renumbering has put the row at another location.
 * @param {Row} row
 */
export function hasMoved(row) {
  return row.location !== row.key[0];
}

/**
 * Return the group of the findings list that the row is in.
 * @param {Row} row
 */
export function groupOf(row) {
  if (row.uncertain) return "uncertain";
  if (isMissingTooth(row)) return "missing";
  const term = termOfRow(row);
  if (term.is_treatment) return "treatment";
  return term.needs_attention ? "attention" : "note";
}

/**
 * Compare two rows for sorting, with the more important kind of finding first.
 * @param {Row} first
 * @param {Row} second
 */
export function byImportance(first, second) {
  return vocabulary.terms.indexOf(termOfRow(first)) - vocabulary.terms.indexOf(termOfRow(second));
}

/**
 * Return the rows as the list shows them: by group, then by location, then by importance.
 * @param {Row[]} rows
 */
export function inListOrder(rows) {
  return [...rows].sort(
    (first, second) =>
      GROUPS.indexOf(groupOf(first)) - GROUPS.indexOf(groupOf(second)) ||
      first.location.localeCompare(second.location) ||
      byImportance(first, second),
  );
}
