// The search box. It steps from the match that is selected, or else from the edge of the view.

import { ask } from "./api.js";
import { goTo } from "./details.js";
import { byId } from "./dom.js";
import { counted } from "./format.js";
import { changed, view } from "./view.js";

/** @type {{text: string, at: number, rank: number | null} | null} */
let last = null;
/** Steps are taken one after another, however fast they are asked for. @type {Promise<unknown>} */
let steps = Promise.resolve();

/** @param {boolean} backwards */
async function step(backwards) {
  const text = view.search;
  if (!text) return;
  const edge = { text, at: backwards ? Math.ceil(view.to) : Math.floor(view.from), rank: -1 };
  const from = last?.text === text && view.event?.place.start === last.at ? last : edge;
  const { count, rank, place } = await ask("search", { ...from, backwards });
  byId("matches").textContent = count ? counted(count, "match", "matches") : "no match";
  last = place && { text, at: place.start, rank };
  if (place) await goTo(place);
}

export function listenToSearch() {
  const box = /** @type {HTMLInputElement} */ (byId("search"));
  /** @param {boolean} backwards */
  const queue = (backwards) => {
    steps = Promise.allSettled([steps]).then(() => step(backwards));
  };
  box.value = view.search;
  box.addEventListener("input", () => {
    view.search = box.value.trim();
    byId("matches").textContent = "";
    changed();
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter") queue(event.shiftKey);
    if (event.key === "Escape") box.blur();
  });
  byId("next").addEventListener("click", () => queue(false));
  byId("previous").addEventListener("click", () => queue(true));
}
