// Views that update in place. `h` describes an element, and `render` makes the page match the description.
//
// An element that is described again is kept, and only what differs is written. So the focus, the caret, typed text
// and scroll positions outlast a redraw. A child is known again by its `key`, or else by its position, in which a
// child left out with `condition && ...` still counts. Give a key to the items of a list that can change.
//
// Elements are built from nodes and text, never from markup, so no value can become part of a page.

/** @import { Nested } from "./types.js" */

/**
 * @typedef {string | number | boolean | null | undefined} Value
 * @typedef {{ [Type in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Type]) => void }} Listeners
 * @typedef {{ key?: string | number, class?: Value | Value[], style?: Record<string, string>, on?: Listeners }} Special
 * @typedef {Special & Record<string, Special[keyof Special]>} Attributes
 * @typedef {{ tag: string, attributes: Attributes, children: Content[] }} View
 * @typedef {Nested<View | Element | Value>} Content An Element is put in as it is, and never changed.
 * @typedef {{ node: ChildNode, view?: View }} Rendered
 */

export const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Element, Map<string, Rendered>>} */
const renderedChildren = new WeakMap();

/**
 * Describe an element. Inside an `svg`, it is one of SVG.
 * @param {keyof HTMLElementTagNameMap | keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 * @returns {View}
 */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children };
}

/**
 * Make a real HTML element at once, for code that needs to hold it.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 */
export function create(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  updateAttributes(element, {}, attributes);
  render(element, ...children);
  return element;
}

/**
 * Make the children of `parent` match `content`, and touch nothing that already does.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function render(parent, ...content) {
  const before = renderedChildren.get(parent);
  /** @type {Map<string, Rendered>} */
  const after = new Map();
  for (const { slot, child } of flatten(content, "")) {
    let freeSlot = slot;
    while (after.has(freeSlot)) freeSlot += "+"; // a repeated key must not hide a finding
    after.set(freeSlot, update(parent, before?.get(freeSlot), child));
  }
  renderedChildren.set(parent, after);
  const nodes = [...after.values()].map(({ node }) => node);
  arrange(parent, nodes);
}

/**
 * Return the HTML element that a selector finds. Throws if there is none.
 * @param {string} selector
 * @param {ParentNode} [root]
 */
export function find(selector, root = document) {
  const element = root.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`The page has no ${selector}`);
  return element;
}

/**
 * Yield each child that is present, with the slot by which the next rendering knows it again.
 * @param {Content[]} content
 * @param {string} path
 * @returns {Generator<{ slot: string, child: View | Element | string }>}
 */
function* flatten(content, path) {
  for (const [index, child] of content.entries()) {
    const slot = `${path}/${index}`;
    if (Array.isArray(child)) {
      yield* flatten(child, slot);
    } else if (child instanceof Element) {
      yield { slot, child };
    } else if (child && typeof child === "object") {
      const { key } = child.attributes;
      yield { slot: key === undefined ? slot : `${path}/key ${key}`, child };
    } else if (child || child === 0) {
      yield { slot, child: String(child) };
    }
  }
}

/**
 * Bring a slot's node up to date, or make a new one if the old is of another kind.
 * @param {Element} parent
 * @param {Rendered | undefined} old
 * @param {View | Element | string} child
 * @returns {Rendered}
 */
function update(parent, old, child) {
  if (child instanceof Element) return { node: child };
  if (typeof child === "string") {
    if (!(old?.node instanceof Text)) return { node: new Text(child) };
    if (old.node.data !== child) old.node.data = child;
    return old;
  }
  const kept = old?.view?.tag === child.tag ? old : undefined;
  const namespace = child.tag === "svg" ? SVG : parent.namespaceURI;
  const node = /** @type {HTMLElement | SVGElement} */ (kept?.node ?? document.createElementNS(namespace, child.tag));
  updateAttributes(node, kept?.view?.attributes ?? {}, child.attributes);
  render(node, ...child.children);
  return { node, view: child };
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Attributes} before
 * @param {Attributes} after
 */
function updateAttributes(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    if (name === "key" || name === "style" || name === "on") continue;
    if (name === "value" && element instanceof HTMLTextAreaElement) {
      if (element.value !== after.value) element.value = String(after.value); // writing it moves the caret
      continue;
    }
    const text = attributeText(name, after[name]);
    if (text === null) element.removeAttribute(name);
    else if (text !== element.getAttribute(name)) element.setAttribute(name, text);
  }
  // The content security policy forbids the style attribute, and allows this.
  for (const name of Object.keys({ ...before.style, ...after.style })) {
    const value = after.style?.[name] ?? "";
    if (value !== before.style?.[name]) element.style.setProperty(name, value);
  }
  for (const type of Object.keys(before.on ?? {})) Reflect.set(element, `on${type}`, null);
  for (const [type, listener] of Object.entries(after.on ?? {})) Reflect.set(element, `on${type}`, listener);
}

/**
 * Return an attribute's text, or null if it is to be absent. ARIA spells out true and false, and HTML does not.
 * @param {string} name
 * @param {Attributes[string]} value
 */
function attributeText(name, value) {
  if (value === null || value === undefined) return null;
  if (Array.isArray(value)) return value.filter(Boolean).join(" ");
  if (typeof value === "boolean" && !name.startsWith("aria-")) return value ? "" : null;
  return String(value);
}

/**
 * Make `nodes` the children of `parent`. Moving a node takes its focus, so the others move around the one that has it.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.childNodes]) {
    if (!wanted.has(child)) child.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays = node === next || (node.parentNode === parent && node.contains(document.activeElement));
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
