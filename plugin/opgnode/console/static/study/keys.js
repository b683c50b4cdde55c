// The study page from the keyboard.

import { h } from "../dom.js";
import { t, toTranslate } from "../language.js";
import { openDialog, openedDialog } from "../widgets.js";
import { ARROWS } from "./chart.js";
import { addFinding, changeKind, moveFinding, renumberTooth } from "./corrections.js";
import { ALL_LAYERS } from "./layers.js";
import { openSignDialog } from "./signing.js";
import { STAMPS, toggleStamp } from "./stamps.js";
import { addBridge, addTooth, mergeTeeth, removeTooth, shiftNumbers, splitTooth } from "./teeth.js";
import { drawBox, drawOutline, measure } from "./tools.js";
import { ZOOM_STEP } from "./viewer.js";

/** @import { Workspace } from "./workspace.js" */

/**
 * @typedef {object} Shortcut One line of the help.
 * @property {string} keys
 * @property {string} help
 * @property {boolean} [edits] It does nothing for a user who may only look.
 * @property {Record<string, (workspace: Workspace) => void>} actions By the name that `keyName` gives.
 */

const PAN_SCREEN_PX = 80;
const NUDGE_SCREEN_PX = 8;
const BRIGHTNESS_STEP = 4;
const CONTRAST_STEP = 10;

/** @type {Shortcut[]} */
const SHORTCUTS = [
  {
    keys: "J  K",
    help: toTranslate("Next or previous finding; also ↓ ↑"),
    actions: {
      j: (workspace) => workspace.stepSelection(1),
      k: (workspace) => workspace.stepSelection(-1),
      ArrowDown: (workspace) => workspace.stepSelection(1),
      ArrowUp: (workspace) => workspace.stepSelection(-1),
    },
  },
  {
    keys: "A  R",
    edits: true,
    help: toTranslate("Accept or reject it, and go on"),
    actions: { a: (workspace) => workspace.decide("accept"), r: (workspace) => workspace.decide("reject") },
  },
  { keys: "M", edits: true, help: toTranslate("Move it to another tooth"), actions: { m: moveFinding } },
  { keys: "Q", edits: true, help: toTranslate("Change its kind or grade"), actions: { q: changeKind } },
  {
    keys: `1 … ${STAMPS.length}`,
    edits: true,
    help: toTranslate("Take a stamp, which adds or rejects a common finding on each tooth that you choose"),
    actions: Object.fromEntries(
      STAMPS.map((stamp, index) => [index + 1, (/** @type {Workspace} */ workspace) => toggleStamp(workspace, stamp)]),
    ),
  },
  {
    keys: "T",
    help: toTranslate("Go to the chart, where the arrows choose a tooth"),
    actions: { t: (workspace) => workspace.focusChart() },
  },
  { keys: "N", edits: true, help: toTranslate("Renumber the tooth"), actions: { n: renumberTooth } },
  {
    keys: ",  .",
    edits: true,
    help: toTranslate("Shift its number, and those that it pushes, to the left or the right of the chart"),
    actions: {
      ",": (workspace) => shiftNumbers(workspace, "right"),
      ".": (workspace) => shiftNumbers(workspace, "left"),
    },
  },
  {
    keys: "Shift + T",
    edits: true,
    help: toTranslate("Add a missed tooth; also Shift + click"),
    actions: { ShiftT: addTooth },
  },
  {
    keys: "Shift + M",
    edits: true,
    help: toTranslate("Merge the tooth with another"),
    actions: { ShiftM: mergeTeeth },
  },
  { keys: "Shift + X", edits: true, help: toTranslate("Split the tooth in two"), actions: { ShiftX: splitTooth } },
  { keys: "Shift + B", edits: true, help: toTranslate("Add a bridge from this tooth"), actions: { ShiftB: addBridge } },
  {
    keys: "Del",
    edits: true,
    help: toTranslate("Remove an outline that is no tooth"),
    actions: { Delete: removeTooth },
  },
  { keys: "F", edits: true, help: toTranslate("Add a finding"), actions: { f: addFinding } },
  { keys: "G", edits: true, help: toTranslate("Draw a box"), actions: { g: drawBox } },
  { keys: "O", edits: true, help: toTranslate("Draw an outline"), actions: { o: drawOutline } },
  {
    keys: "L  V  I",
    edits: true,
    help: toTranslate("Measure a length, an angle or a bone level"),
    actions: {
      l: (workspace) => measure(workspace, "length"),
      v: (workspace) => measure(workspace, "angle"),
      i: (workspace) => measure(workspace, "bone_level"),
    },
  },
  { keys: "E", help: toTranslate("Edit the text"), actions: { e: (workspace) => workspace.editText() } },
  {
    keys: "F2",
    edits: true,
    help: toTranslate("Insert the normal phrase, and go on"),
    actions: { F2: (workspace) => workspace.callNormal() },
  },
  { keys: "P", help: toTranslate("Earlier radiograph"), actions: { p: (workspace) => workspace.toggleEarlier() } },
  {
    keys: "U  Y",
    edits: true,
    help: toTranslate("Undo or redo"),
    actions: { u: (workspace) => workspace.undo(), y: ({ draft }) => draft.redo() },
  },
  { keys: "S", edits: true, help: toTranslate("Sign"), actions: { s: openSignDialog } },
  { keys: "Z", help: toTranslate("Whole screen"), actions: { z: (workspace) => workspace.toggleWholeScreen() } },
  {
    keys: "+  −  0",
    help: toTranslate("Zoom in, out, or reset the view; also the wheel"),
    actions: {
      "+": (workspace) => workspace.zoomIn(),
      "=": (workspace) => workspace.zoomIn(),
      "-": ({ viewer }) => viewer.zoomBy(1 / ZOOM_STEP),
      0: ({ viewer }) => viewer.reset(),
    },
  },
  {
    keys: "Shift + arrows",
    help: toTranslate("Pan; also drag"),
    actions: {
      ShiftArrowLeft: ({ viewer }) => viewer.panBy(-PAN_SCREEN_PX, 0),
      ShiftArrowRight: ({ viewer }) => viewer.panBy(PAN_SCREEN_PX, 0),
      ShiftArrowUp: ({ viewer }) => viewer.panBy(0, -PAN_SCREEN_PX),
      ShiftArrowDown: ({ viewer }) => viewer.panBy(0, PAN_SCREEN_PX),
    },
  },
  {
    keys: "B  D",
    help: toTranslate("Brighter or darker; also drag with the right button"),
    actions: {
      b: ({ viewer }) => viewer.radiograph.adjustWindow({ brightness: BRIGHTNESS_STEP }),
      d: ({ viewer }) => viewer.radiograph.adjustWindow({ brightness: -BRIGHTNESS_STEP }),
    },
  },
  {
    keys: "C  X",
    help: toTranslate("More or less contrast"),
    actions: {
      c: ({ viewer }) => viewer.radiograph.adjustWindow({ contrast: CONTRAST_STEP }),
      x: ({ viewer }) => viewer.radiograph.adjustWindow({ contrast: -CONTRAST_STEP }),
    },
  },
  {
    keys: "H",
    help: toTranslate("Hide or show all marks"),
    actions: { h: (workspace) => workspace.toggleLayer(ALL_LAYERS) },
  },
  {
    keys: "Esc",
    help: toTranslate("Choose nothing, and stop drawing"),
    actions: { Escape: (workspace) => workspace.cancel() },
  },
  { keys: "W", help: toTranslate("Worklist"), actions: { w: () => location.assign("#") } },
  { keys: "?", help: toTranslate("These keys"), actions: { "?": openKeysDialog } },
];

/** List every shortcut. */
export function openKeysDialog() {
  const rows = SHORTCUTS.map(({ keys, help }) => h("tr", {}, h("th", {}, h("kbd", {}, keys)), h("td", {}, t(help))));
  openDialog(t("Keys"), h("table", { class: "keys" }, rows));
}

/**
 * Run the shortcut for a key press, unless the key is meant for a field, a dialog or the browser.
 * @param {KeyboardEvent} event
 * @param {Workspace} workspace
 */
export function runShortcut(event, workspace) {
  if (isMeantForSomethingElse(event)) return;
  if (workspace.viewer.picker.isActive && movesPicker(event, workspace)) {
    event.preventDefault();
    return;
  }
  const name = keyName(event);
  const shortcut = SHORTCUTS.find(({ actions }) => name in actions);
  if (!shortcut || (shortcut.edits && !workspace.editable)) return;
  event.preventDefault();
  shortcut.actions[name](workspace);
}

/**
 * Move the cursor with the arrows, finely with Shift, and place a point with Enter. Say whether the key was one of these.
 * @param {KeyboardEvent} event
 * @param {Workspace} workspace
 */
function movesPicker({ key, shiftKey }, { viewer }) {
  const stepPx = shiftKey ? 1 : NUDGE_SCREEN_PX;
  const direction = ARROWS[key];
  if (direction) viewer.nudgeCursor(direction.right * stepPx, direction.down * stepPx);
  else if (key === "Enter") viewer.picker.place();
  return Boolean(direction) || key === "Enter";
}

/** @param {KeyboardEvent} event */
function isMeantForSomethingElse(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return true;
  if (openedDialog()) return true;
  const { target } = event;
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog")) return false; // It has just been closed, and still has the focus.
  if (target.matches("[data-section]")) return event.key !== "F2" && event.key !== "Escape";
  if (target.matches("input") && event.key === "Escape") return false;
  if (target.matches("input[type=range]")) return event.key.startsWith("Arrow");
  return target.matches("input, select, textarea");
}

/**
 * Return a character in lower case, or a name such as "ArrowUp", "ShiftArrowUp" or "ShiftT".
 * @param {KeyboardEvent} event
 */
function keyName({ key, shiftKey }) {
  if (key.length > 1) return shiftKey ? `Shift${key}` : key;
  const shifted = `Shift${key.toUpperCase()}`;
  return shiftKey && SHORTCUTS.some(({ actions }) => shifted in actions) ? shifted : key.toLowerCase();
}
