// The dialog that shows the report as it will be signed, and signs it.

import { create, h } from "../dom.js";
import { t } from "../language.js";
import { destinationName, patientLine, patientName } from "../text.js";
import { longName, placeName } from "../vocabulary.js";
import { checkbox, field, input, list, note, openDialog } from "../widgets.js";
import { nextToRead } from "../worklist.js";
import { sectionText } from "./report.js";

/** @import { Progress } from "../types.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Workspace } from "./workspace.js" */

const MAX_COMMENT_CHARS = 2000;
const MAX_ORGANISATION_CHARS = 64;

/**
 * Open the dialog once the node has answered every edit, or list what must be settled first.
 * @param {Workspace} workspace
 */
export async function openSignDialog(workspace) {
  const { draft, study, context } = workspace;
  await draft.saveText();
  const { job, report } = study;
  const { sections, digest } = draft.display;
  const problems = problemsOf(draft);
  if (problems.length > 0) {
    openDialog(t("Settle these first"), list(problems));
    return;
  }

  const statements = confirmations(workspace);
  const comment = create("textarea", { rows: 2, maxlength: MAX_COMMENT_CHARS, dir: "auto", value: draft.comment });
  comment.addEventListener("input", () => draft.setComment(comment.value));
  const text = sections.filter(({ id }) => id !== "comment" && id !== "warnings").map(sectionText);
  const body = [
    patientLine(job),
    sections.find(({ id }) => id === "warnings")?.lines.map((warning) => h("p", { class: "alarm" }, warning)),
    draft.display.side_effects.map((effect) => h("p", { class: "alarm" }, remarkAt(effect))),
    job.image === "none" && h("p", { class: "alarm" }, t("The image has been purged, so you sign without it.")),
    h("div", { class: "preview", tabindex: 0, role: "document", "aria-label": t("Report") }, editSummary(draft), text),
    !study.organisation &&
      input(t("Your practice's name, for this site's signed reports"), "organisation", {
        required: true,
        maxlength: MAX_ORGANISATION_CHARS,
      }),
    field(t("Comment"), comment),
    statements.length > 0 && checkbox(statements.join(" "), { required: true, autofocus: true }),
    note(whereItGoes(job)),
  ];

  /** @param {Record<string, string | undefined>} values */
  async function sign({ organisation }) {
    await draft.sign(digest ?? "", organisation?.trim() || null);
    const next = await nextToRead(job.id).catch(() => undefined);
    const signed = h("a", { href: `#job/${job.id}` }, h("bdi", {}, patientName(job)));
    context.goTo(next?.id, [t("Signed"), ": ", signed, next && `. ${t("This is the next patient.")}`]);
  }

  const title = report.review ? t("Amend the report") : t("Sign the report");
  openDialog(title, body, { label: t("Sign as {name}", { name: context.user.full_name }), run: sign });
  if (statements.length === 0) comment.focus();
}

/**
 * Return what stands in the way of signing, in words.
 * @param {Draft} draft
 */
export function problemsOf({ display }) {
  const outdated = display.writable.filter((section) => section.outdated);
  return [
    ...display.problems.map(remarkAt),
    ...outdated.map(({ title }) => `${title}: ${t("the findings have changed since this was written")}.`),
  ];
}

/**
 * Return a remark on a tooth or a region as a sentence.
 * @param {[string, string]} remark
 */
export function remarkAt([location, words]) {
  return `${longName(location)}: ${words}.`;
}

/** @param {Workspace} workspace */
function confirmations({ draft, study }) {
  const count = draft.undecidedRows.length;
  const statements = [];
  if (count > 0) statements.push(t("I accept the findings that I have not marked ({count}).", { count }));
  if (study.report.sides === "assumed")
    statements.push(t("No marker shows the sides: I have checked that the patient's right is on my left."));
  return statements;
}

/** @param {Progress} job */
function whereItGoes({ destinations }) {
  if (destinations.length === 0) return t("The report stays here: it is sent nowhere.");
  return t("It goes to: {names}.", { names: destinations.map(destinationName).join(", ") });
}

/** @param {Draft} draft */
function editSummary({ edits, display }) {
  const undecided = display.rows.filter((row) => row.group === "uncertain" && !row.verdict && !row.included);
  const unbound = display.unbound.filter((_, index) => !edits.dismissed.includes(index));
  const leftOut = [...undecided.map((row) => `${placeName(row)} ${row.words}`), ...unbound.map(({ label }) => label)];
  return [
    display.edited.map((line) => note(line)),
    leftOut.length > 0 && note(`${t("Left out")}: ${leftOut.join("; ")}`),
  ];
}
