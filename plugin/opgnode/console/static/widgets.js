// The small parts that every page is made of: buttons, fields, tables, forms, dialogs and the alert bar.

import { create, find, h, render } from "./dom.js";
import { t } from "./language.js";
import { holdKeys } from "./typeahead.js";

/** @import { Attributes, Content } from "./dom.js" */
/** @typedef {(values: Record<string, string>) => unknown} Submit It is given a form's fields by their names. */

/**
 * Describe a button that does not submit a form.
 * @param {Content} label
 * @param {() => void} onClick
 * @param {Attributes} [attributes]
 */
export function button(label, onClick, attributes = {}) {
  return h("button", { type: "button", ...attributes, on: { ...attributes.on, click: () => onClick() } }, label);
}

/**
 * Describe a control with its label.
 * @param {string} label
 * @param {Content} control
 */
export function field(label, control) {
  return h("label", {}, h("span", {}, label), control);
}

/**
 * Describe an input with its label. Unless `attributes` say otherwise, the browser offers no earlier entries.
 * @param {string} label
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function input(label, name, attributes = {}) {
  return field(label, h("input", { name, autocomplete: "off", ...attributes }));
}

/**
 * Describe a checkbox, followed by its label.
 * @param {string} label
 * @param {Attributes} attributes
 */
export function checkbox(label, attributes) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), label);
}

/**
 * Describe a bulleted list.
 * @param {Content[]} items
 * @param {Attributes} [attributes]
 */
export function list(items, attributes = {}) {
  const listItems = items.map((item) => h("li", {}, item));
  return h("ul", attributes, listItems);
}

/**
 * Describe a paragraph of secondary text.
 * @param {Content[]} content
 */
export function note(...content) {
  return h("p", { class: "quiet" }, ...content);
}

/**
 * Describe a table, which scrolls sideways on a narrow screen.
 * @param {string} label
 * @param {string[]} headings
 * @param {Content[][]} rows
 * @param {number[]} [keys] One for each row, so that it keeps the focus when the rows change.
 */
export function table(label, headings, rows, keys = []) {
  if (rows.length === 0) return note(t("There is nothing here."));
  const head = h("tr", {}, ...headings.map((heading) => h("th", {}, heading)));
  const body = rows.map((cells, index) => h("tr", { key: keys[index] }, ...cells.map((cell) => h("td", {}, cell))));
  const whole = h("table", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div", { class: "table", tabindex: 0, role: "group", "aria-label": label }, whole);
}

/**
 * Describe a choice of a select.
 * @param {string} value
 * @param {string} label
 * @param {boolean} [selected] Whether it is chosen at first.
 */
export function option(value, label, selected) {
  return h("option", { key: value, value, selected }, label);
}

/**
 * Make a form that runs `submit` once at a time, and shows its failure.
 * @param {Submit} submit
 * @param {Content[]} content
 */
export function createForm(submit, ...content) {
  const failure = create("p", { class: "failure", role: "alert" });

  /** @param {SubmitEvent} event */
  async function onSubmit(event) {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    setBusy(true);
    render(failure);
    try {
      await holdKeys(submit(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)))));
    } catch (error) {
      render(failure, error instanceof Error ? error.message : String(error));
    }
    setBusy(false);
  }

  /** @param {boolean} isBusy */
  function setBusy(isBusy) {
    form.ariaBusy = String(isBusy);
    for (const one of form.querySelectorAll("button")) one.disabled = isBusy;
  }

  const form = create("form", { on: { submit: onSubmit } }, content, failure);
  return form;
}

/** Return the dialog that is open, if one is. A closed one stays in the page until the browser's next frame. */
export function openedDialog() {
  return [...document.querySelectorAll("dialog")].find((dialog) => dialog.open);
}

/**
 * Open a modal dialog. With an `action`, it closes when that succeeds, and stays open to show a failure.
 * @param {string} title
 * @param {Content} body
 * @param {{ label: string, run: Submit }} [action]
 */
export function openDialog(title, body, action) {
  if (openedDialog()) return;
  const dialog = create("dialog", { "aria-label": title });
  dialog.addEventListener("cancel", (event) => dialog.querySelector("[aria-busy=true]") && event.preventDefault());
  dialog.addEventListener("close", () => dialog.remove());

  /** @param {Record<string, string>} values */
  async function submit(values) {
    await action?.run(values);
    dialog.close();
  }

  const buttons = h(
    "div",
    { class: "bar buttons" },
    button(action ? t("Cancel") : t("Close"), () => dialog.close()),
    action && h("button", { class: "primary" }, action.label),
  );
  render(dialog, createForm(submit, h("h2", {}, title), body, buttons));
  find("main").append(dialog);
  dialog.showModal();
}

/**
 * Tell of a success in the bar at the top of the page.
 * @param {Content} message
 */
export function showNews(message) {
  render(find("#alert"), h("span", { class: "news" }, message), button(t("Close"), clearAlert));
}

/**
 * Show an error in the bar at the top of the page.
 * @param {string} message
 */
export function showAlert(message) {
  render(find("#alert"), h("span", {}, message), button(t("Close"), clearAlert));
}

/** Hide the bar at the top of the page. */
export function clearAlert() {
  render(find("#alert"));
}
