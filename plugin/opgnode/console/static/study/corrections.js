// Correct the selected tooth or finding: move, renumber, remove and add.

import { create, h, render } from "../dom.js";
import { t } from "../language.js";
import { locationTyped, longName, shortName, vocabulary } from "../vocabulary.js";
import { button, checkbox, field, note, openDialog, option } from "../widgets.js";
import { drawBox } from "./tools.js";

/** @import { Workspace } from "./workspace.js" */

const FREE_TEXT = "other present";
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
    workspace.viewer.picker.stop();
    if (fdi !== tooth.fdi) await draft.take({ action: "renumber", numbers });
    workspace.selectLocation(fdi);
  };

  openDialog(`${t("Renumber")} ${longName(tooth.fdi)}`, [place.content, hint], { label: t("Renumber"), run });
}

/**
 * Say that the selected outline is no tooth.
 * @param {Workspace} workspace
 */
export async function removeTooth({ draft, selectedTooth: tooth }) {
  if (tooth) await draft.take({ action: "remove_tooth", id: tooth.id });
}

/**
 * Ask for a location and a term, and add that finding.
 * @param {Workspace} workspace
 */
export function addFinding(workspace) {
  const { location } = workspace.selection;
  const termSelect = create("select", { required: true });
  const words = create("input", { maxlength: MAX_TEXT_CHARS, autocomplete: "off", dir: "auto" });
  const wordsField = create("div", {}, field(t("In your own words"), words));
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

  /** @param {Record<string, string>} values */
  async function add({ wantsBox }) {
    const [termField, value] = termSelect.value.split(" ");
    // `crypto.randomUUID` is missing on a page that is served without TLS.
    const id = `f${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
    const finding = { id, location: place.value(), field: termField, value, text: words.required ? words.value : "" };
    await workspace.draft.take({ action: "add", ...finding });
    workspace.tab = "findings";
    workspace.select({ rowId: id, location: finding.location });
    if (wantsBox) drawBox(workspace);
  }

  termSelect.addEventListener("change", askForWords);
  offerTerms(location);
  const body = [
    place.content,
    field(t("What"), termSelect),
    wordsField,
    checkbox(t("Then draw a box around it"), { name: "wantsBox" }),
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
