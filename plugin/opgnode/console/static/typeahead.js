// Keys that are pressed while the page waits for the node are held, and then take effect in their order.
//
// A browser does nothing for a key that a script dispatches, so `actOn` does what it would have done.

const HELD_KEYS = /^(.|Enter|Tab|Escape|Backspace|Delete|Arrow\w+|F2)$/u;
const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=radio], [type=range])";
const TAB_STOPS = "a[href], button, input, select, textarea, summary, [tabindex]";

/** @type {{ key: string, shiftKey: boolean }[]} */
const held = [];
let waits = 0;
let typedIntoSelect = "";

/**
 * Hold keys until `work` is done. If it fails they are forgotten, since they took its success for granted.
 * @template Result
 * @param {Result | Promise<Result>} work
 * @returns {Promise<Result>}
 */
export async function holdKeys(work) {
  waits += 1;
  try {
    return await work;
  } catch (error) {
    held.length = 0;
    throw error;
  } finally {
    waits -= 1;
    setTimeout(replay); // once the callers have drawn the result
  }
}

/**
 * Forget the held keys that follow this one.
 * @param {string} last In lower case.
 */
export function forgetKeysAfter(last) {
  const index = held.findIndex(({ key }) => key.toLowerCase() === last);
  if (index >= 0) held.length = index + 1;
}

/** @param {KeyboardEvent} event */
function hold(event) {
  const { key, shiftKey, target } = event;
  if (!event.isTrusted || event.ctrlKey || event.metaKey || event.altKey || !HELD_KEYS.test(key)) return;
  const isWriting = target instanceof Element && target.matches(TEXT_FIELDS) && !target.closest("dialog");
  if (held.length === 0 && (waits === 0 || isWriting)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  if (!event.repeat) held.push({ key, shiftKey });
}

function replay() {
  while (waits === 0 && held.length > 0) pressNext();
}

/** A click may select something else, so the keys before it cannot wait any longer. */
function replayAtOnce() {
  while (held.length > 0) pressNext();
}

function pressNext() {
  const [pressed] = held.splice(0, 1);
  const target = document.activeElement ?? document.body;
  const isUnhandled = target.dispatchEvent(
    new KeyboardEvent("keydown", { ...pressed, bubbles: true, cancelable: true }),
  );
  if (isUnhandled && target instanceof HTMLElement) actOn(target, pressed);
}

/**
 * @param {HTMLElement} target
 * @param {{ key: string, shiftKey: boolean }} pressed
 */
function actOn(target, { key, shiftKey }) {
  const isField = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  if (!(target instanceof HTMLSelectElement)) typedIntoSelect = "";
  if (key === "Tab") moveFocus(target, shiftKey ? -1 : 1);
  else if (key === "Escape") target.closest("dialog")?.close();
  else if (key === "Enter" && isField) target.form?.requestSubmit();
  else if (target instanceof HTMLSelectElement) choose(target, key);
  else if (target.matches(TEXT_FIELDS)) write(key);
  else if (key === "Enter" || key === " ") target.click();
}

/** @param {string} key */
function write(key) {
  const commands = { Backspace: "delete", Delete: "forwardDelete", Enter: "insertLineBreak" };
  const command = Reflect.get(commands, key);
  if (command) document.execCommand(command);
  else if ([...key].length === 1) document.execCommand("insertText", false, key);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} key
 */
function choose(select, key) {
  const step = Reflect.get({ ArrowUp: -1, ArrowDown: 1 }, key);
  typedIntoSelect = step ? "" : typedIntoSelect + key.toLowerCase();
  const options = [...select.options];
  const chosen = step
    ? options[select.selectedIndex + step]
    : options.find(({ text }) => text.toLowerCase().startsWith(typedIntoSelect));
  if (!chosen) return;
  chosen.selected = true;
  select.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * @param {HTMLElement} from
 * @param {number} step
 */
function moveFocus(from, step) {
  const all = [...(from.closest("dialog") ?? document).querySelectorAll(TAB_STOPS)];
  const controls = all.filter((one) => one instanceof HTMLElement);
  const stops = controls.filter(
    (one) => one === from || (one.tabIndex >= 0 && one.matches(":not(:disabled)") && one.checkVisibility()),
  );
  stops.at((stops.indexOf(from) + step) % stops.length)?.focus();
}

addEventListener("keydown", hold, { capture: true });
addEventListener("pointerdown", replayAtOnce, { capture: true });
addEventListener("hashchange", () => held.splice(0)); // what was meant for one patient never reaches the next
