// The blocks of the strips on screen. Only one request is sent at a time. Until it is answered, the last answer is drawn.

/** @import { Label, Strip } from "./api.js" */
import { ask, whole } from "./api.js";
import { changed, view } from "./view.js";

/** @typedef {{start: number, end: number, label: number, count: number, amount: number, open: boolean, hitch: boolean}} Block */

/** Strips that have scrolled away are forgotten past this many. */
const MAX_KEPT = 600;

/** @type {Map<number, {stamp: string, lanes: Block[][]}>} */
const kept = new Map();
/** @type {Map<number, Label>} */
const labels = new Map();
let isAsking = false;

/** @param {number} strip */
export const lanesOf = (strip) => kept.get(strip)?.lanes ?? [];

/** @param {number} label */
export const labelOf = (label) => labels.get(label) ?? { name: "", class: "" };

/**
 * @param {number[]} numbers
 * @returns {Block[]}
 */
function blocksOf(numbers) {
  const blocks = [];
  for (let at = 0; at < numbers.length; at += 6) {
    const [start, flags] = [numbers[at], numbers[at + 5]];
    const [label, count, amount] = [numbers[at + 2], numbers[at + 3], numbers[at + 4]];
    blocks.push({
      start,
      end: start + numbers[at + 1],
      label,
      count,
      amount,
      open: (flags & 1) > 0,
      hitch: (flags & 2) > 0,
    });
  }
  return blocks;
}

/**
 * Fetches whichever of the strips are out of date, and marks the page busy until none is.
 * @param {Strip[]} strips
 * @param {number} width
 */
export async function refresh(strips, width) {
  const [span, pixels] = [whole(view), Math.min(Math.round(width), 16384)];
  const stamp = `${span.from} ${span.to} ${pixels}`;
  const stale = strips.filter((strip) => kept.get(strip.id)?.stamp !== stamp).slice(0, 512);
  document.body.ariaBusy = String(stale.length > 0);
  if (isAsking || !stale.length) return;
  isAsking = true;
  try {
    const tile = await ask("tile", { ...span, pixels, strips: stale.map((strip) => strip.id) });
    for (const [id, label] of Object.entries(tile.labels)) labels.set(Number(id), label);
    for (const strip of stale) {
      const isPending = tile.pending && strip.kind === "projection";
      kept.delete(strip.id);
      kept.set(strip.id, { stamp, lanes: tile.strips[strip.id].map(blocksOf) });
      // A strip never shrinks, so that the rows below it keep still.
      strip.lanes = Math.max(strip.lanes, tile.strips[strip.id].length);
      if (isPending) setTimeout(() => kept.delete(strip.id) && changed(), 300);
    }
    for (const id of [...kept.keys()].slice(0, -MAX_KEPT)) kept.delete(id);
    changed();
  } finally {
    isAsking = false;
  }
}
