// Due dates of signed recommendations: the dialog that sets one, and the list of those that are open.

import { get, post } from "./api.js";
import { h, render } from "./dom.js";
import { t } from "./language.js";
import { patientLine } from "./text.js";
import { button, field, input, note, openDialog, option, showNews, table } from "./widgets.js";

/** @import { GetAnswer, PageContext, Study } from "./types.js" */
/** @typedef {GetAnswer<"/api/follow-ups">["follow_ups"][number]} FollowUp */

/**
 * Describe the button that gives a recommendation a due date, if the study is signed and the user is its site's reader.
 * @param {Study} study
 */
export function followUpButton({ job, report, sheet }) {
  const lines = sheet?.sections.find(({ id }) => id === "recommendations")?.lines;
  if (!report?.review || !lines || !job.may_sign || job.state === "WITHDRAWN") return null;

  /** @param {Record<string, string>} values */
  async function save({ recommendation, due }) {
    await post("/api/jobs/{job_id}/follow-ups", { recommendation, due }, { jobId: job.id });
    showNews(h("a", { href: "#follow-up" }, t("The follow-up is due on {day}.", { day: due })));
  }

  const choices = lines.map((line) => option(line, line));
  const body = [
    patientLine(job),
    field(t("Recommendation"), h("select", { name: "recommendation" }, choices)),
    input(t("Due"), "due", { type: "date", required: true }),
  ];
  return button(t("Follow-up…"), () => openDialog(t("Follow-up"), body, { label: t("Set the date"), run: save }));
}

/**
 * Show the list in `root`.
 * @param {HTMLElement} root
 * @param {PageContext} context
 */
export async function showFollowUpPage(root, { signal }) {
  /** @param {number} page */
  async function load(page) {
    const { follow_ups: followUps, more } = await get("/api/follow-ups", { query: { page: String(page) }, signal });
    const headings = [t("Due"), t("Patient"), t("Taken"), t("Site"), t("Recommendation"), t("Action")];
    const rows = followUps.map((followUp) => cellsOf(followUp, () => load(page)));
    const keys = followUps.map(({ id }) => id);
    render(
      root,
      h("h1", {}, t("Follow-up")),
      note(t("A recommendation stays here until somebody closes it, or the patient's next radiograph comes.")),
      table(t("Follow-up"), headings, rows, keys),
      h(
        "div",
        { class: "bar buttons" },
        page > 0 && button(t("Previous page"), () => load(page - 1)),
        more && button(t("Next page"), () => load(page + 1)),
      ),
    );
  }

  root.classList.add("administration");
  await load(0);
}

/**
 * @param {FollowUp} followUp
 * @param {() => Promise<void>} reload
 */
function cellsOf(followUp, reload) {
  const { id, job, recommendation } = followUp;
  const name = h("bdi", {}, followUp.patient_name || t("Job {number}", { number: job }));

  async function close() {
    await post("/api/jobs/{job_id}/follow-ups/closure", { id }, { jobId: job });
    await reload();
  }

  const question = [h("p", {}, h("b", {}, name)), h("p", {}, recommendation)];
  const confirm = () => openDialog(t("Follow-up"), question, { label: t("Take it off the list"), run: close });
  return [
    [followUp.due, followUp.overdue && h("small", { class: "alarm" }, t("overdue"))],
    [h("a", { href: `#job/${job}` }, name), h("small", {}, followUp.patient_id && `ID ${followUp.patient_id}`)],
    followUp.study_date || t("Date unknown"),
    followUp.site,
    [recommendation, followUp.amended && h("small", { class: "alarm" }, t("The report has been amended since."))],
    followUp.may_close && button(t("Close…"), confirm),
  ];
}
