// How often readers accept, reject and add each kind of finding, one month at a time.

import { get } from "./api.js";
import { create, h, render } from "./dom.js";
import { t } from "./language.js";
import { termOf } from "./vocabulary.js";
import { field, note, table } from "./widgets.js";

/** @import { Agreement, PageContext } from "./types.js" */

/**
 * Show the page in `root`, for the present month at first.
 * @param {HTMLElement} root
 * @param {PageContext} context
 */
export async function showAgreementPage(root, { signal }) {
  const thisMonth = new Date().toLocaleDateString("sv", { year: "numeric", month: "2-digit" }); // written as in ISO 8601
  const monthField = create("input", { type: "month", required: true, value: thisMonth });
  const results = create("div");

  async function load() {
    const month = monthField.value;
    if (!month) return;
    const rows = await get("/api/agreement", { query: { month }, signal });
    if (month === monthField.value) render(results, sections(rows));
  }

  monthField.addEventListener("change", load);
  root.classList.add("administration");
  const method = t("Automatic readings against signed reports. A finding that was moved counts as rejected and added.");
  render(root, h("h1", {}, t("Agreement")), note(method), field(t("Month"), monthField), results);
  await load();
}

/** @param {Agreement[]} rows */
function sections(rows) {
  if (rows.length === 0) return note(t("There is nothing here."));
  const headings = [t("Finding"), t("Accepted"), t("Rejected"), t("Added"), t("Share accepted")];
  return [...new Set(rows.map(titleOf))].map((title) => {
    const cells = rows.filter((row) => titleOf(row) === title).map(cellsOf);
    return h("section", { key: title }, h("h2", {}, title), table(title, headings, cells));
  });
}

/** @param {Agreement} row */
function titleOf({ site, weights, studies }) {
  return t("Site {site}, weights {weights}, signed studies: {studies}", { site, weights, studies });
}

/** @param {Agreement} row */
function cellsOf({ field: name, value, accepted, rejected, added }) {
  const drafted = accepted + rejected;
  const share = drafted ? `${Math.floor((100 * accepted) / drafted)}%` : "–";
  return [
    name === "tooth" ? t("Tooth number") : termOf({ field: name, value }).words,
    accepted,
    rejected,
    added,
    share,
  ];
}
