// Asks the server, or in an exported page the answers that are stored in it.

/** @import { Answers, Span } from "./types.js" */
import { byId } from "./dom.js";
import { answerFromPage, isExported } from "./stored.js";

const STOPPED =
  "The server has stopped. Run trace view again for a new address. If it had a --port, give that again, and this page goes on.";

let inFlight = 0;

/**
 * @param {string} name
 * @param {object} fields
 */
async function post(name, fields) {
  const response = await fetch(name, { method: "POST", body: JSON.stringify(fields) }).catch(() => null);
  const failure = byId("failure");
  if (!response) [failure.textContent, failure.hidden] = [STOPPED, false];
  else if (failure.textContent === STOPPED) failure.hidden = true;
  if (!response?.ok) throw new Error(response ? await response.text() : STOPPED);
  return response.json();
}

/**
 * The page is marked busy until every request but the routine one for the version has been answered.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} fields
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, fields = {}) {
  /** @param {number} change */
  const count = (change) => name === "version" || (document.body.ariaBusy = String((inFlight += change) > 0));
  count(1);
  try {
    return await (isExported ? answerFromPage(name, fields) : post(name, fields));
  } finally {
    count(-1);
  }
}

/**
 * For work that nothing waits for. If it fails, the reason is shown at the top of the page.
 * @param {Promise<unknown>} work
 */
export function attempt(work) {
  work.catch((error) => {
    [byId("failure").textContent, byId("failure").hidden] = [error.message, false];
    if (error.message !== STOPPED) console.error(error);
  });
}

/**
 * The server takes whole nanoseconds only.
 * @param {Span} span
 * @returns {Span}
 */
export function whole({ from, to }) {
  return { from: Math.max(0, Math.floor(from)), to: Math.max(0, Math.ceil(to)) };
}
