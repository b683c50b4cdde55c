// The Findings tab: each finding with its evidence and the reader's decision.

import { h } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { longName, placeName, shortName, termOf } from "../vocabulary.js";
import { button, list } from "../widgets.js";
import { MISSING, changeKind, moveFinding } from "./corrections.js";
import { detailSwitches } from "./details.js";

/** @import { Content, View } from "../dom.js" */
/** @import { Row } from "../types.js" */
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
  const quality = display.caveats.find(({ id }) => id === "quality");
  const hasFaults = Boolean(workspace.study.report.quality?.faults.length);
  return [
    quality && hasFaults && list(quality.lines, { class: "alarm" }),
    display.rows.length === 0 && h("p", {}, t("No disease was detected, which does not rule it out.")),
    Object.entries(GROUP_TITLES).map(([group, title]) => groupList(workspace, group, t(title))),
    otherLists(workspace),
    display.caveats.map(
      ({ id, title, lines }) =>
        id !== "quality" && h("section", { key: id }, h("h2", {}, title), list(lines, { class: "quiet" })),
    ),
  ];
}

/**
 * @param {Workspace} workspace
 * @param {string} group
 * @param {string} title
 */
function groupList(workspace, group, title) {
  const rows = workspace.listedRows.filter((row) => row.group === group);
  const items = rows.map((row) => findingItem(workspace, row));
  if (!FOLDED_GROUPS.includes(group) || rows.length === 0) return titledList(title, items);
  const drafted = new Set(workspace.study.sheet.rows.map(({ id }) => id));
  const isEdited = (/** @type {Row} */ row) => !drafted.has(row.id) || !row.included || row.moved_from;
  const isOpen = workspace.unfolded.has(group) || rows.some((row) => isAt(row, workspace.selection.location));
  const toggle = button(`${title} (${rows.length})`, () => workspace.toggleGroup(group), {
    class: "fold",
    "aria-expanded": isOpen,
  });
  const shown = items.filter((_, index) => isOpen || isEdited(rows[index]));
  return [h("h2", {}, toggle), h("ul", { class: "rows" }, shown)];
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
  const { selection, editable } = workspace;
  const isOpen = row.id === selection.rowId;
  const isOut = !row.included && (row.group !== "uncertain" || row.verdict);
  const attributes = {
    key: row.id,
    class: [
      isOpen && "open",
      isAt(row, selection.location) && "same-location",
      isOut ? "reject" : !row.added && row.verdict,
    ],
    style: { "--colour": termOf(row).colour },
  };
  return h(
    "li",
    attributes,
    button(heading(row), () => workspace.selectRow(row), { class: "heading", "aria-expanded": isOpen }),
    editable && !row.added && decisionButton(workspace, row, "accept", t("Accept")),
    editable && decisionButton(workspace, row, "reject", row.added ? t("Remove") : t("Reject")),
    isOpen && evidence(workspace, row),
  );
}

/** @param {Row} row */
function heading(row) {
  const tags = [
    row.is_new && h("em", {}, t("new")),
    row.added && h("em", {}, t("added")),
    row.moved_from && h("em", {}, t("was {tooth}", { tooth: shortName(row.moved_from) })),
  ];
  return [h("b", {}, placeName(row)), h("span", {}, h("bdi", {}, row.words), tags)];
}

/**
 * Say whether the row is at a location, or spans it.
 * @param {Row} row
 * @param {string | undefined} location
 */
function isAt(row, location) {
  return row.location === location || row.span.some((tooth) => tooth === location);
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
  const canChange = !row.is_bridge && row.value !== MISSING;
  const actions = [
    canChange && button(t("Another kind…"), () => changeKind(workspace)),
    row.can_move && button(t("Move to another tooth"), () => moveFinding(workspace)),
  ];
  return h(
    "div",
    { class: "evidence" },
    workspace.editable && [canChange && detailSwitches(workspace, row), h("div", { class: "bar" }, actions)],
    list(row.evidence, { class: "quiet" }),
  );
}

/**
 * Describe the lists below the findings: what is bound to no tooth, the removed teeth, and the measurements.
 * @param {Workspace} workspace
 */
function otherLists(workspace) {
  const { draft, selection, editable } = workspace;

  /** @type {(label: Content, action: View, show: () => void, classes?: (string | false)[]) => View} */
  const item = (label, action, show, classes) =>
    h("li", { class: classes }, button(label, show, { class: "heading" }), editable && action);

  const unbound = draft.unbound.map(({ label, outline, index }) => {
    const isDismissed = draft.edits.dismissed.includes(index);
    const attributes = { class: "reject", "aria-label": `${t("Reject")} ${label}`, "aria-pressed": isDismissed };
    const dismiss = button("✕", () => workspace.dismiss(index, !isDismissed), attributes);
    const classes = [isDismissed && "reject", index === selection.unboundIndex && "open"];
    return item(label, dismiss, () => workspace.select({ unboundIndex: index }, outline), classes);
  });
  const removed = draft.display.removed_teeth.map(({ id, fdi, outline }) => {
    const attributes = { "aria-label": `${t("Restore")} ${shortName(fdi)}` };
    const restore = button(t("Restore"), () => draft.take({ action: "restore_tooth", id }), attributes);
    return item(longName(fdi), restore, () => workspace.select({}, outline));
  });
  const measured = draft.display.measurements.map(({ label, outline, measurement }, index) => {
    const attributes = { class: "reject", "aria-label": `${t("Remove")} M${index + 1}` };
    const remove = button("✕", () => draft.take({ action: "remove_measurement", measurement }), attributes);
    return item(
      [h("b", {}, `M${index + 1}`), measurement.tooth && `${shortName(measurement.tooth)}: `, label],
      remove,
      () => workspace.select({}, outline),
    );
  });
  return [
    titledList(t("Not bound to a tooth: left out of the report"), unbound),
    titledList(t("Removed teeth"), removed),
    titledList(t("Measurements"), measured),
  ];
}
