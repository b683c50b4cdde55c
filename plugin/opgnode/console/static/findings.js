// Findings across patients: a form of filters, and one page of what they find.

import { get, post } from "./api.js";
import { create, h, render } from "./dom.js";
import { t } from "./language.js";
import { locationTyped, shortName, vocabulary } from "./vocabulary.js";
import { button, createForm, field, input, note, option, table } from "./widgets.js";

/** @import { PageContext, PostAnswer, PostBody } from "./types.js" */
/** @typedef {PostBody<"/api/findings">} Query */
/** @typedef {PostAnswer<"/api/findings">["findings"][number]} Found */

/**
 * Show the page in `root`. It lists nothing until the user searches, since each search is audited.
 * @param {HTMLElement} root
 * @param {PageContext} context
 */
export async function showFindingsPage(root, { signal }) {
  const sites = await get("/api/sites", { signal });
  const results = create("div");
  let draw = () => render(results);

  /**
   * @param {Query} query
   * @param {Query[]} earlier Those of the pages before.
   */
  async function show(query, earlier) {
    const { findings, next } = await post("/api/findings", query, { signal });
    const previous = earlier.at(-1);
    const buttons = [
      previous && button(t("Previous page"), () => show(previous, earlier.slice(0, -1))),
      next && button(t("Next page"), () => show({ ...query, after: next }, [...earlier, query])),
    ];
    draw = () => render(results, findingsTable(findings), h("div", { class: "bar buttons" }, buttons));
    draw();
    root.scrollTop = 0;
  }

  /** @param {Record<string, string>} values */
  function search(values) {
    draw = () => render(results);
    draw();
    return show(queryOf(values), []);
  }

  root.classList.add("administration");
  addEventListener("notation", () => draw(), { signal });
  const scope = note(t("The latest report of each study. A draft misses findings, and some of its own are wrong."));
  render(root, h("h1", {}, t("Findings")), scope, createForm(search, filterFields(sites)), results);
}

/** @param {string[]} sites */
function filterFields(sites) {
  const kinds = new Map(vocabulary.terms.map((term) => [term.kind, term.kind_words]));
  /** @type {(label: string, name: string, choices: string[][]) => ReturnType<typeof field>} */
  const select = (label, name, choices) =>
    field(label, h("select", { name }, option("", t("All")), ...choices.map(([value, words]) => option(value, words))));
  return [
    select(t("Finding"), "kind", [...kinds]),
    input(t("Tooth or region"), "tooth", { size: 12 }),
    select(
      t("Site"),
      "site",
      sites.map((site) => [site, site]),
    ),
    input(t("From"), "since", { type: "date" }),
    input(t("To"), "until", { type: "date" }),
    select(t("Status"), "signed", [
      ["true", t("Signed")],
      ["false", t("Unsigned")],
    ]),
    h("button", { class: "primary" }, t("Search")),
  ];
}

/**
 * Return the query for a form's values. Throws for a tooth that is not understood.
 * @param {Record<string, string>} values
 * @returns {Query}
 */
function queryOf({ kind, tooth, site, since, until, signed }) {
  const location = tooth.trim() ? locationTyped(tooth, Object.keys(vocabulary.regions)) : null;
  if (location === undefined) throw new Error(t("{name} is no tooth or region in your notation.", { name: tooth }));
  return {
    kind: kind || null,
    tooth: location,
    site: site || null,
    since: since || null,
    until: until || null,
    signed: signed ? signed === "true" : null,
  };
}

/** @param {Found[]} findings */
function findingsTable(findings) {
  const headings = [t("Patient"), t("Taken"), t("Site"), t("Tooth or region"), t("Finding"), t("Status")];
  return table(t("Findings"), headings, findings.map(cellsOf));
}

/** @param {Found} found */
function cellsOf(found) {
  // A site may have removed a kind that it once added.
  const term = vocabulary.terms.find((one) => one.field === found.field && one.value === found.value);
  const name = found.patient_name || t("Job {number}", { number: found.job });
  const link = h("a", { href: `#job/${found.job}` }, h("bdi", {}, name));
  return [
    [link, h("small", {}, found.patient_id && `ID ${found.patient_id}`)],
    found.study_date || t("Date unknown"),
    found.site,
    (found.span || found.location).split(" ").map(shortName).join(", "),
    [term?.words ?? `${found.field} ${found.value}`, found.possible && h("small", {}, t("only possible"))],
    [found.signed ? t("Signed") : t("Unsigned"), !found.trusted && h("small", { class: "alarm" }, t("sides in doubt"))],
  ];
}
