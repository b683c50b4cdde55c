// Lay out the workspace: the image, its tools and the chart on the left, and the tabs beside them.

import { h } from "../dom.js";
import { t } from "../language.js";
import { longName } from "../vocabulary.js";
import { button, field, list } from "../widgets.js";
import { chart } from "./chart.js";
import { addFinding, removeTooth, renumberTooth } from "./corrections.js";
import { findingsPanel } from "./findings.js";
import { openKeysDialog } from "./keys.js";
import { layerSwitches } from "./layers.js";
import { changesPanel } from "./panels.js";
import { reportPanel } from "./report.js";
import { openSignDialog, problemsOf, remarkAt } from "./signing.js";
import { MEASURING_TOOLS, measure } from "./tools.js";
import { ZOOM_STEP } from "./viewer.js";

/** @import { Workspace } from "./workspace.js" */
/** @typedef {"findings" | "changes" | "report" | "ask"} TabId */

/**
 * Describe the whole workspace but the overlay, from its state.
 * @param {Workspace} workspace
 */
export function layout(workspace) {
  const views = h("div", { class: "views" }, workspace.viewer.element, workspace.earlierView);
  return [
    h("section", {}, layerSwitches(workspace), views, toolbar(workspace), chart(workspace)),
    sidePanel(workspace),
  ];
}

/** @param {Workspace} workspace */
function toolbar(workspace) {
  const { viewer, editable, selection, selectedTooth, study } = workspace;
  const kinds = /** @type {(keyof typeof MEASURING_TOOLS)[]} */ (Object.keys(MEASURING_TOOLS));
  const editingTools = editable && [
    button(t("Add a finding"), () => addFinding(workspace)),
    button(t("Renumber"), () => renumberTooth(workspace), { disabled: !selectedTooth }),
    button(t("Remove tooth"), () => removeTooth(workspace), { disabled: !selectedTooth }),
    kinds.map((kind) => button(t(MEASURING_TOOLS[kind].label), () => measure(workspace, kind))),
  ];
  const showsEarlier = Boolean(workspace.earlierView);
  return [
    h(
      "div",
      { class: "bar" },
      editingTools,
      h("b", { class: "chosen", "aria-live": "polite" }, selection.location && longName(selection.location)),
    ),
    h(
      "div",
      { class: "bar" },
      field(t("Brightness"), viewer.radiograph.brightness),
      field(t("Contrast"), viewer.radiograph.contrast),
      button("−", () => viewer.zoomBy(1 / ZOOM_STEP), { "aria-label": t("Zoom out") }),
      button("+", () => workspace.zoomIn(), { "aria-label": t("Zoom in") }),
      button(t("Reset"), () => viewer.reset()),
      study.previous_job &&
        button(t("Earlier radiograph"), () => workspace.toggleEarlier(), { "aria-pressed": showsEarlier }),
      button(t("Keys"), openKeysDialog),
    ),
  ];
}

/** @param {Workspace} workspace */
function sidePanel(workspace) {
  const changeCount = workspace.draft.display.comparison?.changes.length;
  const tabs = {
    findings: { title: t("Findings"), panel: workspace.study.report.withheld ? reportPanel : findingsPanel },
    changes: { title: t("Changes") + (changeCount ? ` (${changeCount})` : ""), panel: changesPanel },
    report: { title: t("Report"), panel: reportPanel },
    ask: { title: t("Ask"), panel: () => workspace.questionPanel },
  };
  const buttons = Object.entries(tabs).map(([id, { title }]) =>
    button(title, () => workspace.showTab(/** @type {TabId} */ (id)), { "aria-pressed": id === workspace.tab }),
  );
  return h(
    "div",
    { class: "side-panel" },
    h("div", { class: "bar tabs" }, buttons),
    // With its key, each tab gets an element of its own, and so starts at its top.
    h("div", { key: workspace.tab, class: "panel", tabindex: 0 }, tabs[workspace.tab].panel(workspace)),
    workspace.editable && footer(workspace),
  );
}

/** @param {Workspace} workspace */
function footer(workspace) {
  const { draft, study } = workspace;
  const remarks = [...problemsOf(draft), ...draft.display.side_effects.map(remarkAt)];
  const undecidedCount = draft.undecidedRows.length;
  return h(
    "div",
    { class: "bar footer" },
    remarks.length > 0 && list(remarks, { class: "failure" }),
    h(
      "span",
      { class: "quiet" },
      undecidedCount > 0 ? t("Not yet marked: {count}", { count: undecidedCount }) : t("All are marked"),
    ),
    button(t("Undo"), () => workspace.undo(), { disabled: !draft.isEdited }),
    draft.canRedo && button(t("Redo"), () => draft.redo()),
    button(study.report.review ? t("Amend…") : t("Sign…"), () => openSignDialog(workspace), { class: "primary" }),
  );
}
