// The study's other tabs: what changed, and questions.

import { post } from "../api.js";
import { create, h, render } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { longName, notation, shortName, termOf } from "../vocabulary.js";
import { button, field, list, note } from "../widgets.js";

/** @import { Change } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

const NO_COMPARISON = {
  upload: toTranslate("An upload is compared with nothing."),
  untrusted: toTranslate("This reading or the earlier one is withheld or in doubt, so they are not compared."),
  no_patient: toTranslate("It is not known whose image this is, so it is compared with nothing."),
  none_known: toTranslate(
    "No earlier radiograph at this site is known to be this patient's. IDs from different units are matched only if the site has an issuer.",
  ),
};

/**
 * Describe the Changes tab: what is new or gone since the patient's previous radiograph.
 * @param {Workspace} workspace
 */
export function changesPanel(workspace) {
  const { study, draft } = workspace;
  const { comparison } = draft.display;
  if (!comparison) return note(t(NO_COMPARISON[study.no_comparison ?? "none_known"]));

  const locations = [...new Set(comparison.changes.map((change) => change.location))];
  const items = locations.map((location) => {
    const link = button(longName(location), () => workspace.selectLocation(location), { class: "link" });
    const changes = comparison.changes.filter((change) => change.location === location);
    const chips = changes.map((change) => [changeChip(change), rejectButton(workspace, change)]);
    return h(
      "li",
      { key: location },
      link,
      chips.map((chip) => h("div", { class: "bar spread" }, chip)),
    );
  });
  const title = t("Compared with the radiograph of {day}.", { day: comparison.taken });
  return [
    study.newer_comparison &&
      h("p", { class: "alarm" }, t("The history has changed since this was signed. An amendment would compare anew.")),
    h("p", {}, h("a", { href: `#job/${study.previous_job}` }, title)),
    items.length === 0 && h("p", {}, t("No change is clear.")),
    h("ul", { class: "changes" }, items),
    comparison.unclear.length > 0 && unclearDifferences(workspace, comparison.unclear),
    !comparison.reviewed &&
      note(t("Where a reading is unreviewed, only clear differences are listed, so changes may have been missed.")),
  ];
}

/**
 * Describe, folded away, the differences that are no changes unless the reader says so.
 * @param {Workspace} workspace
 * @param {Change[]} differences
 */
function unclearDifferences(workspace, differences) {
  const items = differences.map((one) => {
    const { location, field: changedField, value } = one;
    const confirm = () =>
      workspace.draft.change((edits) => edits.confirmed_changes.push([location, changedField, value]));
    const link = button(shortName(location), () => workspace.selectLocation(location), { class: "link" });
    const subject = h("span", {}, link, " ", changeChip(one));
    return h("li", { class: "bar spread" }, subject, workspace.editable && button(t("A real change"), confirm));
  });
  const title = t("Differences that may be chance, and are left out ({count})", { count: differences.length });
  return h("details", {}, h("summary", {}, title), h("ul", { class: "changes" }, items));
}

/**
 * @param {Workspace} workspace
 * @param {Change} change
 */
function rejectButton({ editable, draft }, { location, field: changedField, value }) {
  const reject = () => draft.change((edits) => edits.rejected_changes.push([location, changedField, value]));
  return editable && button(t("No real change"), reject);
}

/** @param {Change} change */
function changeChip(change) {
  const term = termOf(change);
  const isNew = change.kind === "new";
  let text = isNew ? t("new: {finding}", { finding: term.words }) : t("gone: {finding}", { finding: term.words });
  if (change.value === "missing") text = isNew ? t("newly not seen") : t("not seen before, and no longer a gap");
  return h("span", { class: ["chip", change.kind], style: { "--colour": term.colour } }, text);
}

/**
 * Make the Ask tab. It is one lasting element, so its answers are still there when the reader comes back to it.
 * @param {Workspace} workspace
 */
export function createQuestionPanel(workspace) {
  const answers = create("div", { "aria-live": "polite" });
  const input = create("input", { required: true, autocomplete: "off", placeholder: t("Which teeth are missing?") });

  /** @param {SubmitEvent} event Several questions may be under way at once. */
  async function ask(event) {
    event.preventDefault();
    const { draft, study } = workspace;
    const question = input.value;
    input.value = "";
    const heading = h("h2", {}, question);
    const entry = create("article", {}, heading, note(t("Looking…")));
    answers.prepend(entry);
    try {
      await draft.enqueue(() => {});
      const body = { question, notation: notation(), edits: draft.isEdited ? draft.edits : null };
      const answer = await post("/api/jobs/{job_id}/question", body, { jobId: study.job.id });
      const text = h("p", { class: "answer" }, answer.text);
      render(
        entry,
        heading,
        answer.understood && note(answer.understood),
        text,
        list(answer.notes, { class: "quiet" }),
      );
      workspace.select({ named: answer.teeth });
    } catch (error) {
      const message = error instanceof Error ? error.message : String(error);
      render(entry, heading, h("p", { class: "failure answer" }, message));
    }
  }

  const form = h("form", { on: { submit: ask } }, field(t("Question"), input), h("button", {}, t("Send")));
  return create("div", {}, form, answers);
}
