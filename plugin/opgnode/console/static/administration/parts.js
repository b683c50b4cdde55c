// The tables and the search forms of the administrator's page.

import { create, h } from "../dom.js";
import { t } from "../language.js";
import { createForm, field, note } from "../widgets.js";

/** @import { Content } from "../dom.js" */

/**
 * Describe a table, which scrolls sideways on a narrow screen.
 * @param {string} label
 * @param {string[]} headings
 * @param {Content[][]} rows
 */
export function table(label, headings, rows) {
  if (rows.length === 0) return note(t("There is nothing here."));
  /** @type {(tag: "th" | "td", cells: Content[]) => Content} */
  const row = (tag, cells) => h("tr", {}, ...cells.map((cell) => h(tag, {}, cell)));
  const head = row("th", headings);
  const body = rows.map((cells) => row("td", cells));
  const whole = h("table", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div", { class: "wide", tabindex: 0, role: "group", "aria-label": label }, whole);
}

/**
 * Make a form with one field, which calls `search` with its text.
 * @param {string} label
 * @param {(text: string) => Promise<void>} search
 */
export function createSearch(label, search) {
  const input = create("input", { type: "search" });
  return createForm(() => search(input.value), field(label, input), h("button", {}, t("Search")));
}
