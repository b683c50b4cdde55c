// Correct the selected tooth or finding: move, renumber, change and add.

import { create, h, render } from "../dom.js";
import { t } from "../language.js";
import { locationTyped, longName, placeName, shortName, termOf, vocabulary } from "../vocabulary.js";
import { button, checkbox, field, note, openDialog, option } from "../widgets.js";
import { newId } from "./draft.js";
import { drawBox } from "./tools.js";

/** @import { Row, Term } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

const FREE_TEXT = "other present";
export const MISSING = "missing";
const MAX_TEXT_CHARS = 500;

/**
 * Ask which tooth the selected finding belongs to, and move it there.
 * @param {Workspace} workspace
 */
export function moveFinding({ draft, selectedRow: row }) {
  if (!row?.can_move) return;
  const place = createLocationField(t("It belongs to"), row.location);
  const run = () =>
    place.value() !== row.location && draft.take({ action: "move", id: row.id, location: place.value() });
  openDialog(`${t("Move")}: ${row.words}`, place.content, { label: t("Move"), run });
}

/**
 * Ask for the selected tooth's right number, and renumber it. If that is taken, the two teeth swap.
 * @param {Workspace} workspace
 */
export function renumberTooth(workspace) {
  const { draft, selectedTooth: tooth } = workspace;
  if (!tooth) return;
  const place = createLocationField(t("It really is"), tooth.fdi);
  const hint = note(t("Its outline and findings go with it. If the number is taken, the teeth swap."));

  const run = async () => {
    const fdi = place.value();
    const other = draft.tooth(fdi);
    const numbers = { [tooth.id]: fdi, ...(other && { [other.id]: tooth.fdi }) };
    workspace.putToolDown();
    if (fdi !== tooth.fdi) await draft.take({ action: "renumber", numbers });
    workspace.selectLocation(fdi);
  };

  openDialog(`${t("Renumber")} ${longName(tooth.fdi)}`, [place.content, hint], { label: t("Renumber"), run });
}

/**
 * Change a finding's kind, grade or details. What is not given stays, as far as the new kind can have it.
 * @param {Workspace} workspace
 * @param {string} id
 * @param {(row: Row) => Partial<Pick<Row, "field" | "value" | "surfaces" | "depth" | "text">>} changesTo
 */
export function changeFinding({ draft }, id, changesTo) {
  return draft.change(({ steps }) => {
    const row = draft.row(id);
    if (!row) return;
    const changed = { ...row, ...changesTo(row) };
    const { field: termField, value, has_surfaces, depths } = termOf(changed);
    const surfaces = has_surfaces ? changed.surfaces : [];
    const depth = depths.find((one) => one === changed.depth) ?? null;
    steps.push({ action: "change", id, field: termField, value, surfaces, depth, text: changed.text });
  });
}

/**
 * Ask what the selected finding really is, and change it.
 * @param {Workspace} workspace
 */
export function changeKind(workspace) {
  const row = workspace.selectedRow;
  if (!row || row.is_bridge || row.value === MISSING) return;
  const term = createTermField(t("It really is"), row);
  term.offerFor(row.location, (one) => one.value !== MISSING);
  const run = () => changeFinding(workspace, row.id, term.value);
  openDialog(`${t("Change")}: ${placeName(row)} ${row.words}`, term.content, { label: t("Change"), run });
}

/**
 * Ask for a location and a term, and add that finding.
 * @param {Workspace} workspace
 */
export function addFinding(workspace) {
  const { location } = workspace.selection;
  const term = createTermField(t("What"));
  const place = createLocationField(t("Where"), location, Object.keys(vocabulary.regions), term.offerFor);

  /** @param {Record<string, string>} values */
  async function add({ wantsBox }) {
    const finding = { id: newId("f"), location: place.value(), ...term.value() };
    await workspace.draft.take({ action: "add", ...finding });
    workspace.tab = "findings";
    workspace.select({ rowId: finding.id, location: finding.location });
    if (wantsBox) drawBox(workspace);
  }

  term.offerFor(location);
  const body = [place.content, term.content, checkbox(t("Then draw a box around it"), { name: "wantsBox" })];
  openDialog(t("Add a finding"), body, { label: t("Add"), run: add });
}

/**
 * Make a field in which a kind and a grade are chosen. It asks for the reader's own words where they are needed.
 * @param {string} label
 * @param {Row} [initial]
 */
function createTermField(label, initial) {
  const select = create("select", { required: true, on: { change: askForWords } });
  const words = create("input", { maxlength: MAX_TEXT_CHARS, autocomplete: "off", dir: "auto", value: initial?.text });
  const wordsField = create("div", {}, field(t("In your own words"), words));

  /**
   * @param {string | undefined} location The chosen term stays, if it can be there.
   * @param {(term: Term) => boolean} [isWanted]
   */
  function offerFor(location, isWanted = () => true) {
    const place = location && location in vocabulary.regions ? location : "teeth";
    const terms = vocabulary.terms.filter((term) => term.can_be_added && term.places.includes(place) && isWanted(term));
    const chosen = select.value || `${initial?.field} ${initial?.value}`;
    render(
      select,
      terms.map((term) => option(`${term.field} ${term.value}`, term.words)),
    );
    select.value = chosen;
    if (!select.value) select.selectedIndex = 0;
    askForWords();
  }

  function askForWords() {
    words.required = select.value === FREE_TEXT;
    wordsField.hidden = !words.required;
  }

  function value() {
    const [termField, termValue] = select.value.split(" ");
    return { field: termField, value: termValue, text: words.required ? words.value : "" };
  }

  return { content: [field(label, select), wordsField], offerFor, value };
}

/**
 * Make a field in which a tooth's number or a region's name is typed. It shows what it has understood.
 * @param {string} label
 * @param {string | undefined} initial
 * @param {string[]} [regions]
 * @param {(location: string | undefined) => void} [onChange]
 */
function createLocationField(label, initial, regions = [], onChange = () => {}) {
  const input = create("input", { required: true, autocomplete: "off", value: initial && shortName(initial) });
  const understood = create("p", { class: "quiet", "aria-live": "polite" });
  const choices = regions.map((region) =>
    button(shortName(region), () => choose(region), { class: "link", tabindex: -1 }),
  );

  /** @param {string} region */
  function choose(region) {
    input.value = shortName(region);
    onChange(show());
  }

  function show() {
    const location = locationTyped(input.value, regions);
    render(
      understood,
      location ? longName(location) : t("Type a tooth's number, such as {example}.", { example: shortName("36") }),
    );
    return location;
  }

  function value() {
    const location = show();
    if (!location) throw new Error(t("There is no such tooth or region."));
    return location;
  }

  input.addEventListener("input", () => onChange(show()));
  input.addEventListener("focus", () => input.select());
  show();
  return { content: [field(label, input), understood, h("div", { class: "bar choices" }, choices)], value };
}
