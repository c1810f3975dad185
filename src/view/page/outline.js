// The groups, rows and strips that the server has described. With a great many threads, that is only the busiest.

/** @import { Group, Outline, Rank, Row, Strip } from "./types.js" */
import { ask } from "./api.js";
import { redraw, setRecording } from "./view.js";

const FIRST_ROWS = 4000;
/** The server takes no more strips than this. */
const MAX_WANTED = 500;

/** @type {Outline} */
export let outline;
/** By rank, once they have been compared. @type {Map<number | null, Rank>} */
export let ranks = new Map();

/** @type {Map<number, {group: Group, row: Row, strip: Strip}>} */
let byStrip = new Map();
let maxRows = FIRST_ROWS;
/** The strips that are to be described however idle they are. @type {number[]} */
let wanted = [];
let asked = 0;

/** @param {number} strip */
export const homeOf = (strip) => byStrip.get(strip);

/** @param {(strip: Strip) => boolean} test */
export const hasStrip = (test) => [...byStrip.values()].some(({ strip }) => test(strip));

/**
 * Puts what was there before in its old order, so that rows do not jump about as a recording grows.
 * @param {Outline} next
 */
function keepOrder(next) {
  const keys = outline.groups.flatMap((group) => [group.key, ...group.rows.map((row) => row.key)]);
  const places = new Map(keys.map((key, place) => [key, place]));
  for (const list of [next.groups, ...next.groups.map((group) => group.rows)]) {
    const old = list
      .filter(({ key }) => places.has(key))
      .sort((a, b) => Number(places.get(a.key)) - Number(places.get(b.key)));
    for (const [place, { key }] of list.entries())
      if (places.has(key)) list[place] = /** @type {Group & Row} */ (old.shift());
  }
}

export async function loadOutline(keepsOrder = false) {
  const number = ++asked;
  const next = await ask("outline", { rows: maxRows, wanted });
  if (number < asked && outline) return;
  if (keepsOrder) keepOrder(next);
  outline = next;
  byStrip = new Map(
    next.groups.flatMap((group) =>
      group.rows.flatMap((row) => row.strips.map((strip) => [strip.id, { group, row, strip }])),
    ),
  );
  setRecording(next.start, next.duration);
}

export async function loadRanks() {
  if (outline.isJob) ranks = new Map((await ask("ranks")).map((rank) => [rank.rank, rank]));
  redraw();
}

export function showMoreRows() {
  maxRows += FIRST_ROWS;
  return loadOutline();
}

/**
 * Makes sure that the rows of these strips are among those described.
 * @param {number[]} strips
 */
export async function describeStrips(strips) {
  const isPartial = outline.moreGroups > 0 || outline.groups.some((group) => group.more > 0);
  const missing = [...new Set(strips)].filter((strip) => !byStrip.has(strip));
  if (!isPartial || !missing.length) return;
  wanted = [...wanted, ...missing].slice(-MAX_WANTED);
  await loadOutline();
}
