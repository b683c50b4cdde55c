// The state of a study under review, and what a reader can do to it. Selecting in the image, the chart or the list
// shows in the other two.

import { get, repeat } from "../api.js";
import { create, find, render } from "../dom.js";
import { openAddDialog, openMoveDialog, openRenumberDialog } from "./dialogs.js";
import { Draft } from "./draft.js";
import { createEarlierView } from "./earlier.js";
import { runShortcut } from "./keys.js";
import { STRUCTURES, TEETH } from "./layers.js";
import { layout } from "./layout.js";
import { overlay } from "./overlay.js";
import { createQuestionPanel } from "./panels.js";
import { insertNormalPhrase } from "./report.js";
import { canMove, inListOrder, withoutParts } from "./rows.js";
import { openSignDialog } from "./signing.js";
import { askForBox, measure } from "./tools.js";
import { Viewer, ZOOM_STEP } from "./viewer.js";

/** @import { Display, Measurement, Outline, PageContext, ReportedStudy, Row } from "../types.js" */
/** @import { Layer } from "./layers.js" */
/** @import { TabId } from "./layout.js" */
/** @typedef {{ rowId?: string, location?: string, partsAt?: string, unboundIndex?: number, named?: string[] }} Selection */

const RESEND_TEXT_S = 3;
const ID_BYTES = 5;

/** Return an ID for a new finding. `crypto.randomUUID` is missing on a page that is served without TLS. */
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(ID_BYTES));
  return `f${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export class Workspace {
  /** @type {Selection} */
  selection = {};
  /** @type {TabId} */
  tab = "findings";
  overlayHidden = false;
  editable = false;
  isAmending = false;
  /** @type {Set<string>} Groups of the findings list that the reader has unfolded. */
  unfolded = new Set();
  /** @type {HTMLElement | undefined} */
  earlierView;
  #hiddenLayerIds = new Set([TEETH.id, STRUCTURES.id]);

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
    const { user, signal } = this.context;
    this.draw();
    addEventListener("keydown", (event) => runShortcut(event, this), { signal });
    addEventListener("notation", () => this.draw(), { signal });
    if (job.image === "none") this.viewer.showNoImage();
    else this.viewer.show(await get("/api/jobs/{job_id}/pixels", { jobId: job.id, signal }));
    const mayEdit = user.may_sign && !report.withheld && job.state !== "WITHDRAWN";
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
    this.viewer.drawOverlay(!this.overlayHidden && overlay(this));
  }

  /** The selected row of the findings list, if there is one. */
  get selectedRow() {
    return this.#rowWithId(this.selection.rowId);
  }

  /** The rows of the list, in order. A bridge's retainers and pontics have their own only while their tooth is selected. */
  get listedRows() {
    const { rows } = this.draft.display;
    const whole = withoutParts(rows);
    return inListOrder(rows.filter((row) => whole.includes(row) || row.location === this.selection.partsAt));
  }

  /** The tooth at the selected location, if one is outlined there. */
  get selectedTooth() {
    return this.#outlinedTooth(this.selection.location);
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
    const partsAt = row.location === this.selection.partsAt ? row.location : undefined;
    this.select({ rowId: row.id, location: row.location, partsAt }, row.outlines[0]);
  }

  /**
   * Select a tooth or a region, and its first finding.
   * @param {string} location
   */
  selectLocation(location) {
    const row = this.#firstRowAt(location);
    const outline = this.#outlinedTooth(location)?.outline ?? row?.outlines[0];
    this.select({ rowId: row?.id, location, partsAt: location }, outline);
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

  /** @param {Layer} layer */
  showsLayer(layer) {
    return !this.#hiddenLayerIds.has(layer.id);
  }

  /** @param {Layer} layer */
  toggleLayer(layer) {
    if (this.showsLayer(layer)) this.#hiddenLayerIds.add(layer.id);
    else this.#hiddenLayerIds.delete(layer.id);
    this.draw();
  }

  toggleOverlay() {
    this.overlayHidden = !this.overlayHidden;
    this.draw();
  }

  /** Zoom in, on the selection if there is one. */
  zoomIn() {
    this.viewer.zoomBy(ZOOM_STEP);
    const outline = this.selectedRow?.outlines[0] ?? this.selectedTooth?.outline;
    if (outline) this.viewer.reveal(outline);
  }

  zoomOut() {
    this.viewer.zoomBy(1 / ZOOM_STEP);
  }

  /**
   * Accept or reject the selected finding, and go on to the next.
   * @param {"accept" | "reject"} action
   */
  async decide(action) {
    if (!this.editable) return;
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
    if (this.editable) this.draft.undo().then(() => this.draw());
  }

  redo() {
    if (this.editable) this.draft.redo().then(() => this.draw());
  }

  /** Ask where the selected finding belongs, if it is on a tooth. */
  moveFinding() {
    const row = this.selectedRow;
    if (this.editable && row && canMove(row)) openMoveDialog(this, row);
  }

  /**
   * @param {Row} row
   * @param {string} location
   */
  async moveRow(row, location) {
    if (location === row.location) return;
    await this.draft.take({ action: "move", id: row.id, location });
    this.select({ rowId: row.id, location, partsAt: location });
  }

  /**
   * Give a tooth another number. If that is taken, the two teeth swap.
   * @param {Display["teeth"][number]} tooth
   * @param {string} fdi
   */
  async renumber(tooth, fdi) {
    this.viewer.picker.stop();
    const other = this.#outlinedTooth(fdi);
    const numbers = { [tooth.id]: fdi, ...(other && { [other.id]: tooth.fdi }) };
    if (fdi !== tooth.fdi) await this.draft.take({ action: "renumber", numbers });
    this.selectLocation(fdi);
  }

  /**
   * Add a finding. To call an outlined tooth missing removes it.
   * @param {{ location: string, field: string, value: string, text: string }} finding
   * @param {boolean} drawBox Whether to ask for its box next.
   */
  async add(finding, drawBox) {
    const { location } = finding;
    const falseTooth = finding.value === "missing" && this.#outlinedTooth(location);
    const id = newId();
    await this.draft.take(
      falseTooth ? { action: "remove_tooth", id: falseTooth.id } : { action: "add", id, ...finding },
    );
    this.tab = "findings";
    this.select({ rowId: id, location, partsAt: location });
    if (drawBox) this.drawBox();
  }

  /** Ask for a box around the selected finding, if the reader added it. */
  drawBox() {
    if (this.editable && this.selectedRow?.added) askForBox(this, this.selectedRow);
  }

  /** @param {Measurement["kind"]} kind */
  measure(kind) {
    if (this.editable) measure(this, kind);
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
    if (!this.editable) return;
    const focused = document.activeElement;
    const focusedId = focused instanceof HTMLElement ? focused.dataset.section : undefined;
    const section = insertNormalPhrase(this, focusedId);
    const ids = this.draft.display.writable.map(({ id }) => id);
    this.showTab("report");
    if (section && focusedId) this.editText(ids[ids.indexOf(section.id) + 1] ?? section.id);
    else this.element.querySelector(`[data-section="${section?.id}"]`)?.scrollIntoView({ block: "nearest" });
  }

  /** Ask for the selected tooth's right number. */
  renumberTooth() {
    const tooth = this.selectedTooth;
    if (this.editable && tooth) openRenumberDialog(this, tooth);
  }

  /** Say that the selected outline is no tooth. */
  async removeTooth() {
    const tooth = this.selectedTooth;
    if (!this.editable || !tooth) return;
    await this.draft.take({ action: "remove_tooth", id: tooth.id });
    this.tab = "findings";
    this.select({ location: tooth.fdi });
  }

  /** Ask what to add, starting from the selected location. */
  addFinding() {
    if (this.editable) openAddDialog(this);
  }

  /** Open the sign dialog, once the node has answered every edit. */
  async sign() {
    if (!this.editable) return;
    await this.draft.saveText();
    openSignDialog(this);
  }

  /** After a change, the image and the chart show the tooth on which the open finding now is. */
  #followSelectedRow() {
    const row = this.selectedRow;
    if (row) this.selection = { ...this.selection, rowId: row.id, location: row.location };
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
    const row = shape.row ? this.#rowWithId(shape.row) : this.#firstRowAt(shape.location);
    const location = row?.location ?? shape.location;
    this.select({ rowId: row?.id, location, partsAt: location });
  }

  /** @param {string | undefined} id */
  #rowWithId(id) {
    return this.draft.display.rows.find((row) => row.id === id);
  }

  /** @param {string | undefined} location */
  #firstRowAt(location) {
    return inListOrder(this.draft.display.rows).find((row) => row.location === location && row.parts.length === 0);
  }

  /** @param {string | undefined} location */
  #outlinedTooth(location) {
    return this.draft.display.teeth.find((tooth) => tooth.fdi === location);
  }
}
