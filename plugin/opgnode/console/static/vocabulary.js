// The node's vocabulary, and tooth names in the reader's notation. Everything else holds FDI numbers.

import { get } from "./api.js";

/** @import { Row, User, Vocabulary } from "./types.js" */

export const NOTATIONS = { fdi: "FDI", universal: "Universal", palmer: "Palmer" };

/** @type {Vocabulary} Its terms are in order of importance. */
export let vocabulary = { terms: [], teeth: [], regions: {} };

/** @type {User["notation"]} */
let siteNotation = "fdi";

/**
 * Fetch the vocabulary in the user's language. Everything below needs it.
 * @param {User} user
 */
export async function loadVocabulary({ language, notation: theirNotation }) {
  siteNotation = theirNotation;
  vocabulary = await get("/api/vocabulary", { query: { language } });
}

/** Return the notation that the reader has chosen in this browser, or else their site's. */
export function notation() {
  const stored = localStorage.getItem("notation");
  return stored === "fdi" || stored === "universal" || stored === "palmer" ? stored : siteNotation;
}

/**
 * Store the reader's notation, and tell the open page by a "notation" event.
 * @param {string} name
 */
export function setNotation(name) {
  localStorage.setItem("notation", name);
  dispatchEvent(new Event("notation"));
}

/**
 * Return the tooth with this FDI number, or undefined if the location is a region.
 * @param {string | undefined} location
 */
export function toothAt(location) {
  return vocabulary.teeth.find((tooth) => tooth.fdi === location);
}

/**
 * Return the words, colour and symbol of a finding. Throws if the node's vocabulary lacks it.
 * @param {{ field: string, value: string }} finding
 */
export function termOf({ field, value }) {
  const term = vocabulary.terms.find((entry) => entry.field === field && entry.value === value);
  if (!term) throw new Error(`The vocabulary has no ${field} ${value}`);
  return term;
}

/**
 * Return a tooth's number in the reader's notation, or a region's name.
 * @param {string} location
 */
export function shortName(location) {
  return nameIn(location, notation());
}

/**
 * Universal 14 is FDI 26, so it is written #14.
 * @param {string} location
 * @param {User["notation"]} written
 */
function nameIn(location, written) {
  const tooth = toothAt(location);
  if (!tooth) return vocabulary.regions[location];
  return written === "universal" ? `#${tooth.universal}` : tooth[written];
}

/**
 * Return a tooth's number with its anatomical name, or a region's name.
 * @param {string} location
 * @param {User["notation"]} [written]
 */
export function longName(location, written = notation()) {
  const tooth = toothAt(location);
  return tooth ? `${nameIn(location, written)}, ${tooth.name}` : shortName(location);
}

/**
 * Return a finding's tooth or region, or a bridge's span such as "35–37".
 * @param {Row} row
 * @param {User["notation"]} [written]
 */
export function placeName({ location, span }, written = notation()) {
  const ends = span.length > 1 ? [span[0], span[span.length - 1]] : [location];
  return ends.map((end) => nameIn(end, written)).join("–");
}

/**
 * Return the tooth or region that a reader has typed, in their notation. Undefined if it is none, or not only one.
 * @param {string} typed
 * @param {string[]} regions Those that may be meant.
 */
export function locationTyped(typed, regions) {
  const text = typed.split(",")[0].trim().toLowerCase();
  const number = text.replaceAll(/[#\s]/g, "");
  const tooth = vocabulary.teeth.find((entry) => entry[notation()].toLowerCase() === number);
  const words = text.split(/\s+/);
  const fitting = regions.filter((region) => words.every((word) => shortName(region).toLowerCase().includes(word)));
  const exact = fitting.find((region) => shortName(region).toLowerCase() === text);
  return tooth?.fdi ?? exact ?? (fitting.length === 1 ? fitting[0] : undefined);
}
