// The search box. It steps from the match that is selected, or else from the edge of the view.

import { ask, attempt } from "./api.js";
import { byId, render } from "./dom.js";
import { count } from "./format.js";
import { goTo } from "./navigation.js";
import { foundBySearch, selectEvent, typeSearch, view } from "./view.js";

const box = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {{text: string, at: number, rank: number | null} | null} */
let last = null;
/** Steps are taken one after another, however fast they are asked for. @type {Promise<unknown>} */
let steps = Promise.resolve();

/** @param {boolean} backwards */
async function takeStep(backwards) {
  const text = view.search;
  if (!text) return;
  const edge = { text, at: backwards ? Math.ceil(view.to) : Math.floor(view.from), rank: -1 };
  const from = last?.text === text && view.event?.place.start === last.at ? last : edge;
  const found = await ask("search", { ...from, backwards });
  if (text !== view.search) return;
  foundBySearch(found.place ? `${count(found.number ?? 0)} of ${count(found.count)}` : "no match", found);
  last = found.place && { text, at: found.place.start, rank: found.rank };
  if (found.place) await goTo(found.place);
  else selectEvent(null, true);
}

/** @param {number} step 1 for the next match, or -1 for the previous. */
export function stepSearch(step) {
  steps = Promise.allSettled([steps]).then(() => takeStep(step < 0));
  attempt(steps);
}

export function focusSearch() {
  box.focus();
  box.select();
}

export function drawSearch() {
  if (box.value.trim() !== view.search) box.value = view.search;
  render(byId("matches"), [view.matches], () => [view.matches]);
}

export function listenToSearch() {
  box.addEventListener("input", () => typeSearch(box.value.trim()));
  box.addEventListener("keydown", (event) => event.key === "Enter" && stepSearch(event.shiftKey ? -1 : 1));
  byId("next").addEventListener("click", () => stepSearch(1));
  byId("previous").addEventListener("click", () => stepSearch(-1));
}
