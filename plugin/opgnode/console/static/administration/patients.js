// Find what the node holds of a patient, and export, reassign or erase it.

import { post, saveFile } from "../api.js";
import { create, h, render } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { button, checkbox, createForm, input, list, note, openDialog, showNews, table } from "../widgets.js";

/** @import { PatientJob } from "../types.js" */

const FOUND_BY = {
  name_or_id: toTranslate("The name or the ID matches"),
  other_number: toTranslate("Only its accession number, its file's name or an ID that it once had matches"),
  nameless: toTranslate("It names nobody, and came in a study or a file that matches"),
  same_image: toTranslate("It once had the image of a job that matches"),
};

/** Make the section. No job is ticked at first, since a search also finds namesakes. */
export function createPatientsSection() {
  const results = create("div");
  /** @type {Set<PatientJob>} */
  const ticked = new Set();
  /** @type {PatientJob[]} */
  let found = [];
  let search = "";

  async function find(text = search) {
    found = await post("/api/administration/patients", { search: text });
    search = text;
    ticked.clear();
    render(results);
    draw();
  }

  /** @param {PatientJob} patientJob */
  function row(patientJob) {
    function toggle() {
      if (!ticked.delete(patientJob)) ticked.add(patientJob);
      draw();
    }
    return [
      checkbox(String(patientJob.job), { on: { change: toggle } }),
      [
        h("bdi", {}, nameOf(patientJob)),
        h("small", {}, [patientJob.patient_id, patientJob.born, patientJob.site].filter(Boolean).join(" · ")),
        h("small", { class: patientJob.found_by !== "name_or_id" && "alarm" }, t(FOUND_BY[patientJob.found_by])),
      ],
      [patientJob.taken, h("small", {}, patientJob.state)],
      patientJob.sent_to.join(", "),
    ];
  }

  function draw() {
    const chosen = [...ticked];
    const actions = [
      button(t("Export"), () => exportJobs(chosen), { disabled: chosen.length === 0 }),
      button(t("Reassign…"), () => openReassignDialog(chosen[0], find), { disabled: chosen.length !== 1 }),
      button(t("Erase…"), () => openEraseDialog(chosen, find), { disabled: chosen.length === 0 }),
    ];
    const headings = [t("Job"), t("Patient"), t("Taken"), t("Sent to")];
    render(results, table(t("Patient"), headings, found.map(row)), h("div", { class: "bar buttons" }, actions));
  }

  const searchField = input(t("Name, ID or accession number"), "text", { type: "search" });
  const form = createForm(({ text }) => find(text), searchField, h("button", {}, t("Search")));
  return create("section", {}, h("h2", {}, t("Patients' rights")), form, results);
}

/** @param {PatientJob[]} patientJobs */
async function exportJobs(patientJobs) {
  const content = await post("/api/administration/patients/export", { job_ids: patientJobs.map(({ job }) => job) });
  saveFile(new Blob([content]), "export.zip");
}

/**
 * @param {PatientJob} patientJob
 * @param {() => Promise<void>} refresh
 */
function openReassignDialog(patientJob, refresh) {
  const body = [
    h("p", {}, describe(patientJob)),
    input(t("The right patient's ID"), "id", { required: true }),
    input(t("Family name"), "family", { required: true }),
    input(t("Given name"), "given"),
    input(t("Birth date"), "born", { type: "date", required: true }),
    note(t("Its results are taken back, and the new report must be signed anew.")),
  ];

  /** @param {Record<string, string>} values */
  async function run({ id, family, given, born }) {
    const patient = { id, family, given, born, sex: /** @type {const} */ (""), accession: "" };
    showNews(await post("/api/administration/patients/reassignment", { job_id: patientJob.job, patient }));
    await refresh();
  }

  openDialog(t("Reassign"), body, { label: t("Reassign"), run });
}

/**
 * @param {PatientJob[]} patientJobs
 * @param {() => Promise<void>} refresh
 */
function openEraseDialog(patientJobs, refresh) {
  const warning = t("I know that this cannot be undone, and may remove the only copy of an image.");
  const body = [list(patientJobs.map(describe)), checkbox(warning, { required: true })];

  async function run() {
    showNews(await post("/api/administration/patients/erasure", { job_ids: patientJobs.map(({ job }) => job) }));
    await refresh();
  }

  openDialog(t("Erase"), body, { label: t("Erase"), run });
}

/** @param {PatientJob} patientJob */
function describe(patientJob) {
  const details = [patientJob.patient_id, patientJob.born].filter(Boolean).map((detail) => ` · ${detail}`);
  return [`${t("Job")} ${patientJob.job}: `, h("bdi", {}, nameOf(patientJob)), details];
}

/** @param {PatientJob} patientJob */
function nameOf({ name, file_name }) {
  return name || file_name || t("Unnamed patient");
}
