// The dialogs that move a finding, renumber a tooth and add a finding.

import { create, h, render } from "../dom.js";
import { t } from "../language.js";
import { locationTyped, longName, shortName, vocabulary } from "../vocabulary.js";
import { checkbox, field, note, openDialog, option } from "../widgets.js";

/** @import { Display, Row } from "../types.js" */
/** @import { Workspace } from "./workspace.js" */

const FREE_TEXT = "other present";
const MAX_TEXT_CHARS = 500;

/**
 * Ask which tooth a finding belongs to, and move it there.
 * @param {Workspace} workspace
 * @param {Row} row
 */
export function openMoveDialog(workspace, row) {
  const place = createLocationField(t("It belongs to"), row.location);
  openDialog(`${t("Move")}: ${row.words}`, place.content, {
    label: t("Move"),
    run: () => workspace.moveRow(row, place.value()),
  });
}

/**
 * Ask for a tooth's right number, and renumber it.
 * @param {Workspace} workspace
 * @param {Display["teeth"][number]} tooth
 */
export function openRenumberDialog(workspace, tooth) {
  const place = createLocationField(t("It really is"), tooth.fdi);
  const hint = note(t("Its outline and findings go with it. If the number is taken, the teeth swap."));
  const action = { label: t("Renumber"), run: () => workspace.renumber(tooth, place.value()) };
  openDialog(`${t("Renumber")} ${longName(tooth.fdi)}`, [place.content, hint], action);
}

/**
 * Ask for a location and a term, and add that finding. The reader may then draw its box.
 * @param {Workspace} workspace
 */
export function openAddDialog(workspace) {
  const { location } = workspace.selection;
  const termSelect = create("select", { required: true });
  const words = create("input", { maxlength: MAX_TEXT_CHARS, autocomplete: "off", dir: "auto" });
  const wordsField = create("div", {}, field(t("In your own words"), words));
  const drawBox = create("input", { type: "checkbox" });
  const place = createLocationField(t("Where"), location, Object.keys(vocabulary.regions), offerTerms);

  /** @param {string | undefined} chosenLocation The chosen term stays, if it can be there. */
  function offerTerms(chosenLocation) {
    const kind = chosenLocation && chosenLocation in vocabulary.regions ? chosenLocation : "teeth";
    const terms = vocabulary.terms.filter((term) => term.can_be_added && term.places.includes(kind));
    const chosen = termSelect.value;
    render(
      termSelect,
      terms.map((term) => option(`${term.field} ${term.value}`, term.words)),
    );
    termSelect.value = chosen;
    if (!termSelect.value) termSelect.selectedIndex = 0;
    askForWords();
  }

  function askForWords() {
    words.required = termSelect.value === FREE_TEXT;
    wordsField.hidden = !words.required;
  }

  function add() {
    const [termField, termValue] = termSelect.value.split(" ");
    const text = words.required ? words.value : "";
    return workspace.add({ location: place.value(), field: termField, value: termValue, text }, drawBox.checked);
  }

  termSelect.addEventListener("change", askForWords);
  offerTerms(location);
  const body = [
    place.content,
    field(t("What"), termSelect),
    wordsField,
    checkbox(t("Then draw a box around it"), drawBox),
  ];
  openDialog(t("Add a finding"), body, { label: t("Add"), run: add });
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
  const choices = regions.map((region) => regionButton(region));

  /** @param {string} region */
  function regionButton(region) {
    const choose = () => {
      input.value = shortName(region);
      onInput();
    };
    return h("button", { type: "button", class: "link", tabindex: -1, on: { click: choose } }, shortName(region));
  }

  function show() {
    const location = locationTyped(input.value, regions);
    render(
      understood,
      location ? longName(location) : t("Type a tooth's number, such as {example}.", { example: shortName("36") }),
    );
    return location;
  }

  function onInput() {
    onChange(show());
  }

  function value() {
    const location = show();
    if (!location) throw new Error(t("There is no such tooth or region."));
    return location;
  }

  input.addEventListener("input", onInput);
  input.addEventListener("focus", () => input.select());
  show();
  return { content: [field(label, input), understood, h("div", { class: "choices" }, choices)], value };
}
