// The Findings tab: each finding with its evidence and the reader's decision.

import { h } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { longName, shortName } from "../vocabulary.js";
import { button, list } from "../widgets.js";
import { GROUPS, canMove, groupOf, hasMoved, isAt, placeName, termOfRow } from "./rows.js";

/** @import { View } from "../dom.js" */
/** @import { Row, Display } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

const GROUP_TITLES = {
  attention: toTranslate("Needs attention"),
  note: toTranslate("Also noted"),
  uncertain: toTranslate("Uncertain: left out unless accepted"),
  missing: toTranslate("Not seen"),
  treatment: toTranslate("Earlier treatment"),
};
/** The chart shows these at a glance, so their rows are folded until one is wanted. */
const FOLDED_GROUPS = ["missing", "treatment"];

/**
 * Describe the tab: the image's faults, the findings by group, what is bound to no tooth, and the detectors' limits.
 * @param {Workspace} workspace
 */
export function findingsPanel(workspace) {
  const { display } = workspace.draft;
  const rows = workspace.listedRows;
  const quality = display.caveats.find(({ id }) => id === "quality");
  const hasFaults = Boolean(workspace.study.report.quality?.faults.length);
  const unboundItems = display.unbound.map((detection, index) => unboundItem(workspace, detection, index));
  const measurementItems = display.measurements.map((measurement, index) =>
    measurementItem(workspace, measurement, index),
  );
  const removedItems = display.removed_teeth.map((tooth) => removedToothItem(workspace, tooth));
  return [
    quality && hasFaults && list(quality.lines, { class: "alarm" }),
    rows.length === 0 && h("p", {}, t("No disease was detected, which does not rule it out.")),
    GROUPS.map((group) =>
      groupList(
        workspace,
        group,
        rows.filter((row) => groupOf(row) === group),
      ),
    ),
    titledList(t("Not bound to a tooth: left out of the report"), unboundItems),
    titledList(t("Removed teeth"), removedItems),
    titledList(t("Measurements"), measurementItems),
    display.caveats.map(
      ({ id, title, lines }) =>
        id !== "quality" && h("section", { key: id }, h("h2", {}, title), list(lines, { class: "quiet" })),
    ),
  ];
}

/**
 * @param {Workspace} workspace
 * @param {(typeof GROUPS)[number]} group
 * @param {Row[]} rows
 */
function groupList(workspace, group, rows) {
  const title = t(GROUP_TITLES[group]);
  const items = rows.map((row) => findingItem(workspace, row));
  if (!FOLDED_GROUPS.includes(group) || rows.length === 0) return titledList(title, items);
  const isEdited = (/** @type {Row} */ row) => row.added || !row.included || hasMoved(row);
  const isOpen = workspace.unfolded.has(group) || rows.some((row) => isAt(row, workspace.selection.location));
  const toggle = button(`${title} (${rows.length})`, () => workspace.toggleGroup(group), {
    class: "fold",
    "aria-expanded": isOpen,
  });
  return [
    h("h2", {}, toggle),
    h(
      "ul",
      { class: "rows" },
      items.filter((_, index) => isOpen || isEdited(rows[index])),
    ),
  ];
}

/**
 * @param {string} title
 * @param {View[]} items
 */
function titledList(title, items) {
  return items.length > 0 && [h("h2", {}, title), h("ul", { class: "rows" }, items)];
}

/**
 * @param {Workspace} workspace
 * @param {Row} row
 */
function findingItem(workspace, row) {
  const { draft, selection, editable } = workspace;
  const isOpen = row.id === selection.rowId;
  const isOut = !row.included && (!row.uncertain || row.verdict);
  const attributes = {
    key: row.id,
    class: [
      isOpen && "open",
      isAt(row, selection.location) && "same-location",
      isOut ? "reject" : !row.added && row.verdict,
    ],
    style: { "--colour": termOfRow(row).colour },
  };
  return h(
    "li",
    attributes,
    button(heading(draft.display, row), () => workspace.selectRow(row), { class: "heading", "aria-expanded": isOpen }),
    editable && !row.added && decisionButton(workspace, row, "accept", t("Accept")),
    editable && decisionButton(workspace, row, "reject", row.added ? t("Remove") : t("Reject")),
    isOpen && evidence(workspace, row),
  );
}

/**
 * @param {Display} display
 * @param {Row} row
 */
function heading(display, row) {
  const tags = [];
  if (isNewSinceLastStudy(display, row)) tags.push(h("em", {}, t("new")));
  if (row.added) tags.push(h("em", {}, t("added")));
  if (hasMoved(row)) tags.push(h("em", {}, t("was {tooth}", { tooth: shortName(row.key[0]) })));
  return [
    h("b", {}, placeName(row)),
    h("span", {}, h("bdi", {}, row.words), tags),
    row.confidence !== null && h("small", { title: t("Confidence") }, percent(row.confidence)),
  ];
}

/**
 * @param {Display} display
 * @param {Row} row
 */
function isNewSinceLastStudy({ comparison }, row) {
  const { field, value } = termOfRow(row);
  const newFindings = comparison?.changes.filter((change) => change.kind === "new") ?? [];
  return newFindings.some(
    (change) => change.location === row.location && change.field === field && change.value === value,
  );
}

/**
 * @param {Workspace} workspace
 * @param {Row} row
 * @param {"accept" | "reject"} action
 * @param {string} verb
 */
function decisionButton({ draft, selection }, row, action, verb) {
  return button(action === "accept" ? "✓" : "✕", () => draft.decide(row, action), {
    class: action,
    title: verb,
    "aria-label": `${verb} ${placeName(row)} ${row.words}`,
    "aria-pressed": row.verdict === action,
    tabindex: row.id === selection.rowId ? 0 : -1,
  });
}

/**
 * @param {Workspace} workspace
 * @param {Row} row
 */
function evidence(workspace, row) {
  const { editable } = workspace;
  return h(
    "div",
    { class: "evidence" },
    list([...row.evidence, ...row.votes]),
    editable && canMove(row) && button(t("Move to another tooth"), () => workspace.moveFinding()),
    editable && row.added && button(t("Draw a box"), () => workspace.drawBox()),
  );
}

/**
 * @param {Workspace} workspace
 * @param {Display["unbound"][number]} detection
 * @param {number} index
 */
function unboundItem(workspace, { label, outline }, index) {
  const { draft, selection, editable } = workspace;
  const isDismissed = draft.edits.dismissed.includes(index);
  const dismissButton = button("✕", () => workspace.dismiss(index, !isDismissed), {
    class: "reject",
    "aria-label": `${t("Reject")} ${label}`,
    "aria-pressed": isDismissed,
  });
  return h(
    "li",
    { class: [isDismissed && "reject", index === selection.unboundIndex && "open"], style: { "--colour": "#fff" } },
    button(h("span", {}, label), () => workspace.select({ unboundIndex: index }, outline), { class: "heading" }),
    editable && dismissButton,
  );
}

/**
 * @param {Workspace} workspace
 * @param {Display["removed_teeth"][number]} tooth
 */
function removedToothItem({ draft, editable }, { id, fdi }) {
  const restore = () => draft.take({ action: "restore_tooth", id });
  return h(
    "li",
    { key: id, class: "removed" },
    h("span", {}, longName(fdi)),
    editable && button(t("Restore"), restore, { "aria-label": `${t("Restore")} ${shortName(fdi)}` }),
  );
}

/**
 * @param {Workspace} workspace
 * @param {Display["measurements"][number]} measurement
 * @param {number} index
 */
function measurementItem(workspace, { label, outline, measurement }, index) {
  const name = `M${index + 1}`;
  const remove = () => workspace.draft.take({ action: "remove_measurement", measurement });
  return h(
    "li",
    { style: { "--colour": "var(--alarm)" } },
    button([h("b", {}, name), h("span", {}, label)], () => workspace.select({}, outline), { class: "heading" }),
    workspace.editable && button("✕", remove, { class: "reject", "aria-label": `${t("Remove")} ${name}` }),
  );
}

/**
 * Rounding must not turn a detector's confidence into certainty.
 * @param {number} confidence
 */
function percent(confidence) {
  return `${Math.min(Math.round(confidence * 100), 99)}%`;
}
