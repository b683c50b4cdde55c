// The Report tab: the text that would be signed, in which each clinical section can be written anew.

import { download } from "../api.js";
import { h } from "../dom.js";
import { t } from "../language.js";
import { button, list, note } from "../widgets.js";

/** @import { Section, Writable } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

const MAX_SECTION_CHARS = 8000;
const FILES = ["report.pdf", "report.json", "sr.dcm", "seg.dcm", "overlay.dcm", "overlay.png", "fhir.json"];
/** No detector assesses these. */
const READERS_SECTIONS = ["sinuses", "joints", "jaws"];

/**
 * Describe the tab. A signed report stands as it was signed until the reader begins to amend it.
 * @param {Workspace} workspace
 */
export function reportPanel(workspace) {
  const { draft, study, editable } = workspace;
  const showsSigned = study.report.review && !workspace.isAmending && !draft.isEdited;
  const sections = showsSigned ? study.sheet.sections : draft.display.sections;
  return [
    editable && showsSigned && button(t("Edit the text"), () => workspace.editText()),
    editable && !showsSigned && note(t("This is what will be signed. F2 inserts the normal phrase.")),
    sections.map((section) => {
      const writable = draft.display.writable.find(({ id }) => id === section.id);
      return editable && writable && !showsSigned ? editor(workspace, writable) : sectionText(section);
    }),
    study.signers_changes.length > 0 && [
      h("h2", {}, t("The signer's changes")),
      list(study.signers_changes, { class: "quiet" }),
    ],
    files(workspace),
  ];
}

/** @param {Section} section */
export function sectionText({ id, title, lines }) {
  return h(
    "section",
    { key: id },
    h("h2", {}, title),
    lines.map((line) => h("p", { dir: "auto" }, line)),
  );
}

/**
 * Put the site's normal phrase into a section: by default the first that nobody has assessed. Return that section.
 * @param {Workspace} workspace
 * @param {string} [wantedId]
 */
export function insertNormalPhrase({ draft }, wantedId) {
  const isOpen = (/** @type {Writable} */ section) =>
    READERS_SECTIONS.includes(section.id) && draft.writtenIn(section.id) === undefined && !section.has_findings;
  const section = draft.display.writable.find((one) => (wantedId ? one.id === wantedId : isOpen(one)));
  if (section) draft.type(section, section.normal);
  return section;
}

/**
 * @param {Workspace} workspace
 * @param {Writable} section
 */
function editor(workspace, section) {
  const { draft } = workspace;
  const { id, title, outdated } = section;
  const written = draft.writtenIn(id);
  const redraft = () => draft.change((edits) => delete edits.written[id]);

  function insertNormal() {
    insertNormalPhrase(workspace, id);
    workspace.draw();
  }

  const textarea = h("textarea", {
    value: written ?? section.draft,
    maxlength: MAX_SECTION_CHARS,
    dir: "auto",
    class: written !== undefined && "written",
    "aria-label": title,
    "data-section": id,
    on: { input: ({ target }) => target instanceof HTMLTextAreaElement && draft.type(section, target.value) },
  });
  return h(
    "section",
    { key: id, class: "editor" },
    h(
      "div",
      { class: "bar" },
      h("h2", {}, title),
      written !== undefined && button(t("Draft again"), redraft, { class: "link" }),
      button(t("Normal"), insertNormal, { class: "link", tabindex: -1, "aria-label": `${t("Normal")}: ${title}` }),
    ),
    textarea,
    outdated &&
      h(
        "div",
        { class: "alarm" },
        h("p", {}, t("The findings have changed since you wrote this. They now say:"), " ", section.draft),
        button(t("My text is still right"), () => draft.type(section, written ?? "")),
      ),
  );
}

/** @param {Workspace} workspace */
function files({ study: { job, report, signed_revisions: revisions } }) {
  const link = (/** @type {string} */ label, /** @type {string} */ path) =>
    button(label, () => download(job.id, path), { class: "link" });
  const ofRevisions = revisions.toReversed().map((revision) =>
    h(
      "p",
      { class: "bar choices" },
      t("Revision {number}:", { number: revision }),
      FILES.map((file) => link(file, `revisions/${revision}/${file}`)),
    ),
  );
  return [
    h("h2", {}, t("Files")),
    h(
      "p",
      { class: "bar choices" },
      link(t("Revision {number} as PDF", { number: report.revision }), "report.pdf"),
      report.review && link(t("Page for the patient"), "patient.pdf"),
    ),
    ofRevisions,
  ];
}
