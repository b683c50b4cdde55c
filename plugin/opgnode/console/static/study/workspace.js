// The state of a study under review, and what a reader can do to it. Selecting in the image, the chart or the list
// shows in the other two.

import { get, repeat } from "../api.js";
import { create, find, render } from "../dom.js";
import { Draft } from "./draft.js";
import { createEarlierView } from "./earlier.js";
import { runShortcut } from "./keys.js";
import { ALL_LAYERS, STRUCTURES, TEETH } from "./layers.js";
import { layout } from "./layout.js";
import { overlay } from "./overlay.js";
import { createQuestionPanel } from "./panels.js";
import { insertNormalPhrase } from "./report.js";
import { Viewer, ZOOM_STEP } from "./viewer.js";

/** @import { Outline, PageContext, ReportedStudy, Row } from "../types.js" */
/** @import { TabId } from "./layout.js" */
/** @typedef {{ rowId?: string, location?: string, unboundIndex?: number, named?: string[] }} Selection */

const RESEND_TEXT_S = 3;

export class Workspace {
  /** @type {Selection} */
  selection = {};
  /** @type {TabId} */
  tab = "findings";
  editable = false;
  isAmending = false;
  /** @type {Set<string>} Groups of the findings list that the reader has unfolded. */
  unfolded = new Set();
  /** @type {HTMLElement | undefined} */
  earlierView;
  hiddenLayers = new Set([TEETH.id, STRUCTURES.id]);

  /**
   * @param {ReportedStudy} study
   * @param {PageContext} context
   */
  constructor(study, context) {
    this.study = study;
    this.context = context;
    this.draft = new Draft(study, () => this.#followSelectedRow());
    this.viewer = new Viewer(study.sheet, (target) => this.#selectClicked(target));
    this.questionPanel = createQuestionPanel(this);
    this.element = create("div", { class: ["workspace", study.report.withheld && "withheld"] });
  }

  /** Draw the workspace and load its image. If there is one, nothing can be edited until it is on the screen. */
  async open() {
    const { job, report } = this.study;
    const { signal } = this.context;
    this.draw();
    addEventListener("keydown", (event) => runShortcut(event, this), { signal });
    addEventListener("notation", () => this.draw(), { signal });
    if (job.image === "none") this.viewer.showNoImage();
    else this.viewer.show(await get("/api/jobs/{job_id}/pixels", { jobId: job.id, signal }));
    const mayEdit = job.may_sign && !report.withheld && job.state !== "WITHDRAWN";
    if (mayEdit) await this.draft.open();
    this.editable = mayEdit;
    this.draw();
    const keepUnsavedText = (/** @type {Event} */ event) => this.draft.hasUnsavedText && event.preventDefault();
    addEventListener("beforeunload", keepUnsavedText, { signal });
    addEventListener("beforeleaving", keepUnsavedText, { signal });
    repeat(RESEND_TEXT_S, signal, () => this.draft.saveText());
  }

  /** Bring the page up to date with the state. Only what differs is touched. */
  draw() {
    render(this.element, layout(this));
    this.viewer.drawOverlay(!this.hiddenLayers.has(ALL_LAYERS) && overlay(this));
  }

  /** The selected row of the findings list, if there is one. */
  get selectedRow() {
    return this.draft.row(this.selection.rowId);
  }

  /** The rows of the list, in order. A retainer or a pontic has its own only while its tooth is selected. */
  get listedRows() {
    const openTooth = this.selectedRow?.is_bridge ? undefined : this.selection.location;
    return this.draft.display.rows.filter((row) => !row.in_bridge || row.location === openTooth);
  }

  /** The tooth at the selected location, if one is outlined there. */
  get selectedTooth() {
    return this.draft.tooth(this.selection.location);
  }

  /**
   * Replace the selection.
   * @param {Selection} selection
   * @param {Outline} [outline] What to bring to the middle of the image.
   */
  select(selection, outline) {
    this.selection = selection;
    this.draw();
    if (outline) this.viewer.reveal(outline);
    this.element.querySelector(".rows .open")?.scrollIntoView({ block: "nearest" });
  }

  /**
   * Select a finding and its location.
   * @param {Row} row
   */
  selectRow(row) {
    this.select({ rowId: row.id, location: row.location }, row.outlines[0]);
  }

  /**
   * Select a tooth or a region, and its first finding.
   * @param {string} location
   */
  selectLocation(location) {
    const row = this.#firstRowAt(location);
    const outline = this.draft.tooth(location)?.outline ?? row?.outlines[0];
    this.select({ rowId: row?.id, location }, outline);
  }

  /**
   * Select the next or the previous finding, and give it the focus.
   * @param {1 | -1} step
   */
  stepSelection(step) {
    const { display } = this.draft;
    const rows = this.listedRows;
    const { unboundIndex, rowId: selectedId } = this.selection;
    const rowIndex = rows.findIndex((row) => row.id === selectedId);
    const position = (unboundIndex === undefined ? rowIndex : rows.length + unboundIndex) + step;
    const unbound = display.unbound[position - rows.length];
    this.showTab("findings");
    if (rows[position]) this.selectRow(rows[position]);
    else if (unbound) this.select({ unboundIndex: position - rows.length }, unbound.outline);
    const heading = this.element.querySelector(".open .heading");
    if (heading instanceof HTMLElement) heading.focus();
  }

  /** Stop drawing or typing, or else select nothing. */
  cancel() {
    const focused = document.activeElement;
    if (this.viewer.picker.isActive) this.viewer.picker.stop();
    else if (focused instanceof HTMLElement && focused.matches("input, textarea")) focused.blur();
    else this.select({});
  }

  /** @param {string} group */
  toggleGroup(group) {
    if (!this.unfolded.delete(group)) this.unfolded.add(group);
    this.select({});
  }

  /** Show or hide the patient's previous radiograph. */
  async toggleEarlier() {
    const jobId = this.study.previous_job;
    this.earlierView = this.earlierView || !jobId ? undefined : await createEarlierView(jobId, this.context.signal);
    this.draw();
  }

  /** Give the focus to the selected tooth of the chart, or to its first. */
  focusChart() {
    find('.chart [tabindex="0"]', this.element).focus();
  }

  /** @param {TabId} tab */
  showTab(tab) {
    this.tab = tab;
    this.draw();
  }

  /** @param {string} id Of a layer of the overlay. */
  toggleLayer(id) {
    if (!this.hiddenLayers.delete(id)) this.hiddenLayers.add(id);
    this.draw();
  }

  /** Zoom in, on the selection if there is one. */
  zoomIn() {
    this.viewer.zoomBy(ZOOM_STEP);
    const outline = this.selectedRow?.outlines[0] ?? this.selectedTooth?.outline;
    if (outline) this.viewer.reveal(outline);
  }

  /**
   * Accept or reject the selected finding, and go on to the next.
   * @param {"accept" | "reject"} action
   */
  async decide(action) {
    const { selection, selectedRow } = this;
    const { unboundIndex } = selection;
    this.stepSelection(1);
    try {
      if (selectedRow) await this.draft.decide(selectedRow, action);
      else if (unboundIndex !== undefined) await this.dismiss(unboundIndex, action === "reject");
    } catch (error) {
      this.select(selection);
      throw error;
    }
  }

  /**
   * Dismiss a detection that is bound to no tooth, or take that back.
   * @param {number} index Its position in the display's `unbound`.
   * @param {boolean} isDismissed
   */
  dismiss(index, isDismissed) {
    return this.draft.change((edits) => {
      edits.dismissed = edits.dismissed.filter((other) => other !== index);
      if (isDismissed) edits.dismissed.push(index);
    });
  }

  undo() {
    this.viewer.picker.stop();
    return this.draft.undo();
  }

  /**
   * Open the report's text, with the caret in a section.
   * @param {string} [sectionId] By default the first.
   */
  editText(sectionId) {
    this.isAmending = true;
    this.showTab("report");
    const editor = this.element.querySelector(sectionId ? `[data-section="${sectionId}"]` : "[data-section]");
    if (editor instanceof HTMLElement) editor.focus();
  }

  /** Insert the normal phrase where the caret is, and go on. Without a caret, in the next unassessed section. */
  callNormal() {
    const focused = document.activeElement;
    const focusedId = focused instanceof HTMLElement ? focused.dataset.section : undefined;
    const section = insertNormalPhrase(this, focusedId);
    const ids = this.draft.display.writable.map(({ id }) => id);
    this.showTab("report");
    if (section && focusedId) this.editText(ids[ids.indexOf(section.id) + 1] ?? section.id);
    else this.element.querySelector(`[data-section="${section?.id}"]`)?.scrollIntoView({ block: "nearest" });
  }

  /** After a change, the image and the chart show the tooth on which the open finding now is. */
  #followSelectedRow() {
    const row = this.selectedRow;
    if (row) this.selection = { rowId: row.id, location: row.location };
    this.draw();
  }

  /**
   * Select the shape of the overlay that was clicked, or nothing. The image stays where it is under the pointer.
   * @param {EventTarget | null} target
   */
  #selectClicked(target) {
    const shape = target instanceof SVGElement ? target.dataset : {};
    if (shape.unbound) {
      this.select({ unboundIndex: Number(shape.unbound) });
      return;
    }
    const row = shape.row ? this.draft.row(shape.row) : this.#firstRowAt(shape.location);
    this.select({ rowId: row?.id, location: row?.location ?? shape.location });
  }

  /**
   * Return the first finding at a location, and one that is left out only if there is no other.
   * @param {string | undefined} location
   */
  #firstRowAt(location) {
    const rows = this.draft.display.rows.filter((row) => row.location === location && !row.is_bridge);
    return rows.find((row) => row.included) ?? rows.at(0);
  }
}
