// The pages' words in the site's language. The English text is the key.

import { get } from "./api.js";

/** @type {Record<string, string | undefined>} */
let messages = {};

/**
 * Fetch a language's catalogue, by default the node's.
 * @param {string} [language]
 */
export async function loadLanguage(language) {
  const catalogue = await get("/api/messages", { query: language ? { language } : {} });
  messages = catalogue.messages;
  document.documentElement.lang = catalogue.language;
}

/**
 * Translate a text, and fill in its {places}.
 * @param {string} text
 * @param {Record<string, string | number>} [values]
 */
export function t(text, values = {}) {
  const translated = (Object.hasOwn(messages, text) && messages[text]) || text;
  return translated.replace(/\{(\w+)\}/g, (place, name) => String(values[name] ?? place));
}

/**
 * Mark a text for the catalogues where it is translated only later.
 * @param {string} text
 */
export function toTranslate(text) {
  return text;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
