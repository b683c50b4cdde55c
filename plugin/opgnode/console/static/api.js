// Requests to the node. Paths, bodies and answers are typed from its OpenAPI document.

import { capitalised, t } from "./language.js";
import { notation } from "./vocabulary.js";

/** @import { GetAnswer, GetPath, PostAnswer, PostBody, PostPath } from "./types.js" */

/**
 * @typedef {object} RequestOptions
 * @property {number | string} [jobId] Fills `{job_id}` in the path.
 * @property {boolean} [poll] The page is refreshing itself, which does not keep the user logged in.
 * @property {Record<string, string>} [query]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

export const UNAUTHORIZED = 401;
const NO_ANSWER = 0;

/** Whose page this is. Another tab may log somebody else in, and the node then refuses this page's requests. */
let pageUser = "";

/** @param {string} name Empty while nobody is logged in. */
export function setPageUser(name) {
  pageUser = name;
}

/** The node refused a request or did not answer. The message is fit to show to the reader. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   * @param {string} [code] Of a refusal's reason.
   */
  constructor(status, detail, code) {
    super(capitalised(detail));
    this.status = status;
    this.code = code;
  }
}

/**
 * Send a GET, and return the answer as JSON or as bytes. Throws ApiError.
 * @template {GetPath} Path
 * @param {Path} path
 * @param {RequestOptions} [options]
 */
export function get(path, options = {}) {
  return /** @type {Promise<GetAnswer<Path>>} */ (request("GET", path, undefined, options).then(contentOf));
}

/**
 * Send a POST with a file, or with anything else as JSON. Throws ApiError.
 * @template {PostPath} Path
 * @param {Path} path
 * @param {PostBody<Path>} body
 * @param {RequestOptions} [options]
 */
export function post(path, body, options = {}) {
  const content = body instanceof Blob ? body : JSON.stringify(body);
  return /** @type {Promise<PostAnswer<Path>>} */ (request("POST", path, content, options).then(contentOf));
}

/**
 * Save one of a job's files. Unlike a link, this shows a failure on the page. Throws ApiError.
 * @param {number} jobId
 * @param {string} file Its path below the job's.
 */
export async function download(jobId, file) {
  const path = /** @type {GetPath} */ (`/api/jobs/{job_id}/${file}`);
  const response = await request("GET", path, undefined, { jobId });
  saveFile(await response.blob(), response.headers.get("Content-Disposition")?.split('"')[1] ?? "");
}

/**
 * Have the browser save a file.
 * @param {Blob} content
 * @param {string} name
 */
export function saveFile(content, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Run `action` again and again, with a pause before each run, until `signal` aborts. A failure waits for the next run.
 * @param {number} pauseSeconds
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} action
 */
export async function repeat(pauseSeconds, signal, action) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pauseSeconds * 1000));
    if (signal.aborted) return;
    await action().catch(() => {});
  }
}

/** @type {(response: Response) => Promise<unknown>} */
const contentOf = (response) => (isJson(response) ? response.json() : response.arrayBuffer());

/**
 * @param {"GET" | "POST"} method
 * @param {GetPath | PostPath} path
 * @param {Blob | string | undefined} body
 * @param {RequestOptions} options
 */
async function request(method, path, body, { jobId, poll, signal, query, headers: ownHeaders }) {
  const headers = new Headers({ "X-Requested-With": poll ? "poll" : "console", ...ownHeaders });
  headers.set("X-Page-Language", document.documentElement.lang);
  headers.set("X-Page-Notation", notation());
  if (pageUser) headers.set("X-Page-User", encodeURIComponent(pageUser));
  if (body) headers.set("Content-Type", body instanceof Blob ? "application/octet-stream" : "application/json");
  // The URL is relative, since a proxy may serve the console under a prefix.
  const url = `.${path.replace("{job_id}", String(jobId))}` + (query ? `?${new URLSearchParams(query)}` : "");

  let response;
  try {
    response = await fetch(url, { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError(NO_ANSWER, t("The node does not answer"));
  }

  if (response.ok) return response;
  if (response.status === UNAUTHORIZED && path !== "/api/login") dispatchEvent(new Event("loggedout"));
  const { detail, code } = isJson(response)
    ? await response.json()
    : { detail: t("The node answered with status {status}", { status: response.status }) };
  throw new ApiError(response.status, detail, code);
}

/** @param {Response} response */
function isJson(response) {
  return response.headers.get("Content-Type") === "application/json";
}
