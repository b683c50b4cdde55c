// A site's acceptance test: its figures, the studies that wait for a blind read, and the drawing of more.

import { get, post, saveFile } from "../api.js";
import { create, h, render } from "../dom.js";
import { t } from "../language.js";
import { button, field, input, note, openDialog, option, table } from "../widgets.js";

/** @import { PageContext } from "../types.js" */

/** It outlasts the page, so that a reader comes back from a study to the same site. */
let chosenSite = "";

/**
 * Show the page in `root`.
 * @param {HTMLElement} root
 * @param {PageContext} context
 */
export async function showAcceptancePage(root, { user, signal }) {
  const sites = await get("/api/sites", { signal });
  const choices = sites.map((site) => option(site, site, site === chosenSite));
  const siteField = create("select", { on: { change: load } }, choices);
  const sinceField = create("input", { type: "date", on: { change: load } });
  const results = create("div");

  /** @returns {Record<string, string>} */
  function query() {
    return sinceField.value ? { site: siteField.value, since: sinceField.value } : { site: siteField.value };
  }

  async function load() {
    chosenSite = siteField.value;
    const asked = query();
    const { figures, text } = await get("/api/acceptance", { query: asked, signal });
    if (JSON.stringify(asked) !== JSON.stringify(query())) return;
    const [next] = figures.waiting_jobs;
    render(
      results,
      text.paragraphs.map((paragraph) => note(paragraph)),
      next && h("p", {}, h("a", { href: `#job/${next}` }, t("Read the next study blind"))),
      text.tables.map(({ title, rows }) => h("section", {}, h("h2", {}, title), table(title, text.headings, rows))),
    );
  }

  async function download() {
    const content = await get("/api/acceptance.pdf", { query: query() });
    saveFile(new Blob([content], { type: "application/pdf" }), `acceptance-${siteField.value}.pdf`);
  }

  /** @param {Record<string, string>} values */
  async function draw({ count, since }) {
    await post("/api/acceptance/sample", { site: siteField.value, count: Number(count), since: since || null });
    await load();
  }

  function openSampleDialog() {
    const fields = [
      input(t("Studies"), "count", { type: "number", min: 1, value: 50, required: true }),
      input(t("Taken since"), "since", { type: "date" }),
    ];
    openDialog(t("Draw a sample"), fields, { label: t("Draw a sample"), run: draw });
  }

  root.classList.add("administration");
  const controls = [
    field(t("Site"), siteField),
    field(t("Read since"), sinceField),
    button("PDF", download),
    user.administers && button(`${t("Draw a sample")}…`, openSampleDialog),
  ];
  render(root, h("h1", {}, t("Acceptance test")), h("p", { class: "bar" }, controls), results);
  if (sites.length > 0) await load();
}
