// What a user can do to a job besides signing it: have it read again, assign its patient, release or withdraw it.

import { post } from "../api.js";
import { h } from "../dom.js";
import { capitalised, t, toTranslate } from "../language.js";
import { hasReason, isBeingRead, isConflict, patientLine } from "../text.js";
import { button, checkbox, input, note, openDialog } from "../widgets.js";
import { openPatientDialog } from "./assignment.js";

/** @import { Job, PageContext, Progress } from "../types.js" */
/** @typedef {Job["remedies"][number]} Remedy */

/** @type {{ label: string, steps: ("flip" | "turn")[], remedy: Remedy, degrees?: number }[]} */
const ORIENTATIONS = [
  { label: toTranslate("Swap left and right"), steps: ["flip"], remedy: "flip_left_right" },
  { label: toTranslate("Swap top and bottom"), steps: ["flip", "turn", "turn"], remedy: "flip_top_bottom" },
  { label: toTranslate("Turn it half round"), steps: ["turn", "turn"], remedy: "turn", degrees: 180 },
  { label: toTranslate("Turn it a quarter clockwise"), steps: ["turn"], remedy: "turn", degrees: 90 },
  {
    label: toTranslate("Turn it a quarter anticlockwise"),
    steps: ["turn", "turn", "turn"],
    remedy: "turn",
    degrees: 270,
  },
];

/** @type {Partial<Record<Remedy, string>>} The remedies that take more than a button. */
const ADVICE = {
  send_again: toTranslate("Send the image again."),
  check_settings: toTranslate("Ask whoever runs the node to check its settings."),
  move_to_site: toTranslate("They can also move the job to another site."),
  amend: toTranslate("Amend the report."),
  reassign: toTranslate("An administrator can reassign the study."),
};

/** @type {WeakSet<Job>} So that a double click asks once. */
const asked = new WeakSet();

/**
 * Say whether the job has a report that one of its site's destinations was never offered.
 * @param {Progress} job
 */
export function isUnsent(job) {
  return job.state === "SEALED" && job.destinations.some(({ state }) => state === "not_sent");
}

/**
 * Say whether `release` lets the report go to one of those destinations.
 * @param {Progress} job
 */
function canBeSent(job) {
  const holds = job.reasons.filter(({ code }) => code === "release_is_off" || code === "held_until_signed");
  const heldFrom = holds.flatMap(({ parameters }) => parameters.places);
  return isUnsent(job) && job.destinations.some(({ name, state }) => state === "not_sent" && !heldFrom.includes(name));
}

/**
 * Describe a button or a sentence for each remedy that the job's reasons name.
 * @param {Progress} job
 * @param {PageContext} context
 */
export function remedies(job, { reload }) {
  const advice = job.remedies.map((remedy) => ADVICE[remedy] && `${t(ADVICE[remedy])} `);
  if (!job.may_settle) return advice;

  /** @param {() => Promise<unknown>} request */
  async function once(request) {
    if (asked.has(job)) return;
    asked.add(job);
    await request().finally(() => asked.delete(job));
    reload();
  }

  const offers = (/** @type {Remedy} */ remedy) => job.remedies.includes(remedy);
  const retry = (force = false) => once(() => post("/api/jobs/{job_id}/retry", { force }, { jobId: job.id }));
  const reread = () => once(() => post("/api/jobs/{job_id}/orientation", { steps: [] }, { jobId: job.id }));
  const isWithdrawn = job.state === "WITHDRAWN";

  function readAnyway() {
    return isConflict(job) ? openConflictDialog(job, () => retry(true)) : retry(true);
  }

  function sendingButton() {
    if (hasReason(job, "may_be_stale")) return button(t("Release…"), () => openReleaseDialog(job, reload));
    const waitsForRequest = hasReason(job, "from_history") || hasReason(job, "held_by_earlier_rule");
    if (offers("retry") && !waitsForRequest) return button(t("Try again"), retry);
    return (offers("retry") || canBeSent(job)) && button(t("Send it"), retry);
  }

  return [
    advice,
    offers("confirm_removal") && button(t("Confirm removal…"), () => openRemovalDialog(job, reload)),
    offers("assign_patient") && button(t("Assign patient…"), () => openPatientDialog(job, reload)),
    job.may_sign && likelyOrientation(job) && button(t("Flip or turn…"), () => openOrientationDialog(job, reload)),
    sendingButton(),
    offers("read_anyway") && !isWithdrawn && button(t("Read it anyway"), readAnyway),
    job.may_sign && offers("read_again") && button(t("Read it again"), reread),
    offers("withdraw") && button(t("Withdraw…"), () => openWithdrawalDialog(job, reload)),
    isWithdrawn && job.has_pixels && button(t("Read it again, as a new job"), () => retry(true)),
  ];
}

/**
 * Describe the buttons that a job has whatever its reasons, unless they stand among its remedies already.
 * @param {Progress} job
 * @param {PageContext} context
 */
export function jobButtons(job, { reload }) {
  if (!job.may_settle || job.state === "WITHDRAWN") return null;
  const wasDecoded = job.has_report || job.state === "SKIPPED";
  const mayOrient = wasDecoded && job.has_pixels && !job.signed_by && !isBeingRead(job) && !likelyOrientation(job);
  return [
    job.may_sign && mayOrient && button(t("Flip or turn…"), () => openOrientationDialog(job, reload)),
    !job.remedies.includes("withdraw") && button(t("Withdraw…"), () => openWithdrawalDialog(job, reload)),
  ];
}

/**
 * Return the correction that the job's reasons name first, if they name one.
 * @param {Job} job
 */
function likelyOrientation(job) {
  const degrees = job.reasons.find((reason) => reason.remedies.includes("turn"))?.parameters.degrees;
  const fitting = ORIENTATIONS.filter((one) => one.remedy !== "turn" || one.degrees === degrees);
  return job.remedies.flatMap((remedy) => fitting.filter((one) => one.remedy === remedy)).at(0);
}

/**
 * @param {Job} job
 * @param {() => void} reload
 */
function openOrientationDialog(job, reload) {
  const likely = likelyOrientation(job) ?? ORIENTATIONS[0];

  /** @param {Record<string, string>} values */
  async function orient({ chosen }) {
    const { steps } = ORIENTATIONS[Number(chosen)];
    await post("/api/jobs/{job_id}/orientation", { steps }, { jobId: job.id });
    reload();
  }

  const body = [
    ORIENTATIONS.map((one, index) =>
      checkbox(t(one.label), { type: "radio", name: "chosen", value: index, checked: one === likely }),
    ),
    note(t("It is then read again, as a new revision. Of your edits, only the text carries over.")),
  ];
  openDialog(t("Flip or turn the image"), body, { label: t("Read it that way"), run: orient });
}

/**
 * @param {Job} job
 * @param {() => void} reload
 */
function openWithdrawalDialog(job, reload) {
  /** @param {Record<string, string>} values */
  async function withdraw({ reason }) {
    await post("/api/jobs/{job_id}/withdrawal", { reason }, { jobId: job.id });
    reload();
  }

  const body = [
    patientLine(job),
    note(t("It leaves the worklist and the patient's history. Its results are taken back from the PACS and the EHR.")),
    job.signed_by &&
      h("p", { class: "alarm" }, t("That includes the report that {name} signed.", { name: job.signed_by })),
    input(t("Reason"), "reason", { required: true, maxlength: 200 }),
  ];
  openDialog(t("Withdraw this study"), body, { label: t("Withdraw"), run: withdraw });
}

/**
 * @param {Job} job
 * @param {() => Promise<void>} read
 */
function openConflictDialog(job, read) {
  const body = [patientLine(job), h("p", { class: "alarm" }, `${capitalised(job.notes.join("; "))}.`)];
  openDialog(t("Is this the right patient?"), body, { label: t("Read it anyway"), run: read });
}

/**
 * @param {Job} job
 * @param {() => void} reload
 */
function openReleaseDialog(job, reload) {
  async function release() {
    await post("/api/jobs/{job_id}/retry", { force: false }, { jobId: job.id });
    reload();
  }

  const body = [
    patientLine(job),
    note(t("The node may have lost what happened to this study. If so, releasing it replaces or doubles a report.")),
    checkbox(t("I have checked that no destination has a later report of this study, or its withdrawal"), {
      required: true,
    }),
  ];
  openDialog(t("Release the results"), body, { label: t("Release"), run: release });
}

/**
 * @param {Job} job
 * @param {() => void} reload
 */
function openRemovalDialog(job, reload) {
  async function confirm() {
    await post("/api/jobs/{job_id}/removal", {}, { jobId: job.id });
    reload();
  }

  const tasks = job.reasons.filter(({ remedies: named }) => named.includes("confirm_removal"));
  const body = [patientLine(job), tasks.map(({ words }) => checkbox(words, { required: true }))];
  openDialog(t("Tick what you have done"), body, { label: t("Confirm"), run: confirm });
}
