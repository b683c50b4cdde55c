// Words for a job and its patient, shared by the worklist and the study page.

import { h } from "./dom.js";
import { t, toTranslate } from "./language.js";

/** @import { Job } from "./types.js" */

/** @type {Partial<Record<Job["state"], string>>} */
const STATES = {
  SKIPPED: toTranslate("Not read"),
  QUARANTINED: toTranslate("Quarantined"),
  FAILED: toTranslate("Failed"),
};

/**
 * Return the patient's name, or else the file's name or the job's number.
 * @param {Job} job
 */
export function patientName(job) {
  return (
    job.patient?.name || job.file_name || (job.patient ? t("Unnamed patient") : t("Job {number}", { number: job.id }))
  );
}

/**
 * Return the patient's ID, its issuer, the birth date and the accession number on one line.
 * @param {Job} job
 */
export function patientDetails({ patient, accession }) {
  if (!patient) return "";
  let id = patient.id ? `ID ${patient.id}` : t("No ID");
  if (patient.id && patient.issuer) id += ` (${patient.issuer})`;
  const details = [id, patient.born && `${t("Born")} ${patient.born}`, accession && `${t("Accession")} ${accession}`];
  return details.filter(Boolean).join(" · ");
}

/**
 * Describe the patient for a dialog: the name, and under it the details and the day of the radiograph.
 * @param {Job} job
 */
export function patientLine(job) {
  return h("p", {}, h("b", {}, h("bdi", {}, patientName(job))), h("br"), studyDetails(job));
}

/**
 * Return the patient's details, and the day of the radiograph.
 * @param {Job} job
 */
export function studyDetails(job) {
  const day = job.taken ? `${t("Taken")} ${job.taken}` : t("Date unknown");
  return job.patient ? `${patientDetails(job)} · ${day}` : "";
}

/**
 * Return a destination's name for a reader, such as "PACS" for "north/pacs".
 * @param {{ name: string }} destination
 */
export function destinationName({ name }) {
  const own = name.slice(name.indexOf("/") + 1);
  if (own === "results_folder") return t("Results folder");
  return ["pacs", "fhir", "hl7"].includes(own) ? own.toUpperCase() : own;
}

/**
 * Say whether the workers have yet to finish the job's report.
 * @param {Job} job
 */
export function isBeingRead({ state }) {
  return state === "RECEIVED" || state === "DETECTED" || state === "REPORTED";
}

/**
 * Say whether the job, or one of its deliveries, has a reason with this code.
 * @param {Job} job
 * @param {string} code
 */
export function hasReason({ reasons }, code) {
  return reasons.some((reason) => reason.code === code);
}

/**
 * Say whether the job's image contradicts what the node has, so that a person must have it read or withdraw it.
 * @param {Job} job
 */
export function isConflict({ state, remedies }) {
  return state === "QUARANTINED" && remedies.includes("withdraw");
}

/**
 * Return the job's status as a reader would put it.
 * @param {Job} job
 */
export function statusText(job) {
  if (job.identity_doubt) return t("Patient in doubt");
  if (job.remedies.includes("confirm_removal")) return t("Remove by hand");
  if (hasReason(job, "may_be_stale")) return t("Held");
  if (isConflict(job)) return t("To decide");
  if (job.stuck) return t("Stuck");
  if (job.state === "WITHDRAWN") return t("Withdrawn");
  if (job.signed_by) return t("Signed by {name}", { name: job.signed_by });
  if (isBeingRead(job)) return t("Being read");
  if (job.blind) return t("To read blind");
  if (job.withheld) return t("No reading given");
  return t(STATES[job.state] ?? toTranslate("To review"));
}

/**
 * Return an ISO time as "2026-01-05 10:15", in the zone that it is written in.
 * @param {string} time
 */
export function toTheMinute(time) {
  return time.slice(0, "YYYY-MM-DDThh:mm".length).replace("T", " ");
}
