// The blocks of the strips on screen. Only one request is sent at a time. Until it is answered, the last answer is drawn.

/** @import { Label, Strip } from "./types.js" */
import { ask, attempt, whole } from "./api.js";
import { redraw, view } from "./view.js";

/** @typedef {{start: number, end: number, label: number, count: number, amount: number, open: boolean, hitch: boolean, unread: boolean}} Block */

/** Strips that have scrolled away are forgotten past this many, and names past this many. */
const MAX_KEPT = 600;
const MAX_LABELS = 200_000;
/** How long to wait before asking again for what was not ready, or after a failure. */
const RETRY_MS = 400;

/** @type {Map<number, {stamp: string, lanes: Block[][]}>} */
const kept = new Map();
/** @type {Map<number, Label>} */
const labels = new Map();
/** The most lanes that each strip has had. It never shrinks, so that the rows below keep still. @type {Map<string, number>} */
const depths = new Map();
let [isAsking, edition] = [false, 0];

/** @param {number} strip */
export const lanesOf = (strip) => kept.get(strip)?.lanes ?? [];

/** @param {number} label */
export const labelOf = (label) => labels.get(label) ?? { name: "", class: "" };

/** @type {(strip: Strip, isFull: boolean) => string} */
const depthKey = (strip, isFull) => `${strip.id}${isFull && strip.kind === "code" ? " full" : ""}`;

/**
 * A thread may have no stacks at all, so its code takes no room until it has arrived.
 * @param {Strip} strip
 * @param {boolean} isFull
 */
export const laneCount = (strip, isFull) =>
  Math.max(strip.kind === "code" ? 0 : strip.lanes, depths.get(depthKey(strip, isFull)) ?? 0);

/** Has every strip asked for again, since the trace has changed. */
export function forgetTiles() {
  edition++;
  redraw();
}

/**
 * @param {number[]} numbers
 * @returns {Block[]}
 */
function blocksOf(numbers) {
  const blocks = [];
  for (let at = 0; at < numbers.length; at += 6) {
    const [start, flags] = [numbers[at], numbers[at + 5]];
    const [label, count, amount] = [numbers[at + 2], numbers[at + 3], numbers[at + 4]];
    const [open, hitch, unread] = [(flags & 1) > 0, (flags & 2) > 0, (flags & 4) > 0];
    blocks.push({ start, end: start + numbers[at + 1], label, count, amount, open, hitch, unread });
  }
  return blocks;
}

/** The functions that are lit, which brief code must not leave out. */
function wantedFunctions() {
  const all = [...(view.lit?.labels ?? [])];
  return all.filter((label) => label % 2 ** 32 >= 2 ** 31).slice(0, 500);
}

/**
 * @param {{strip: Strip, isFull: boolean, stamp: string}[]} stale
 * @param {object} fields
 */
async function fetchTiles(stale, fields) {
  const full = stale.filter(({ isFull }) => isFull).map(({ strip }) => strip.id);
  const tile = await ask("tile", { ...fields, full, strips: stale.map(({ strip }) => strip.id) });
  if (labels.size > MAX_LABELS) [labels, kept].forEach((map) => map.clear());
  for (const [id, label] of Object.entries(tile.labels)) labels.set(Number(id), label);
  for (const { strip, isFull, stamp } of stale) {
    const isPending = tile.pending && strip.kind === "projection";
    const fresh = { stamp, lanes: isPending ? lanesOf(strip.id) : tile.strips[strip.id].map(blocksOf) };
    kept.delete(strip.id);
    kept.set(strip.id, fresh);
    depths.set(depthKey(strip, isFull), Math.max(laneCount(strip, isFull), fresh.lanes.length));
    if (!isPending) continue;
    setTimeout(() => {
      fresh.stamp = "";
      redraw();
    }, RETRY_MS);
  }
  for (const id of [...kept.keys()].slice(0, -MAX_KEPT)) kept.delete(id);
}

/**
 * Fetches whichever of the strips are out of date.
 * @param {{strip: Strip, isFull: boolean}[]} bands
 * @param {number} width
 * @returns {boolean} Whether none was.
 */
export function refresh(bands, width) {
  const fields = { ...whole(view), pixels: Math.min(Math.round(width), 16384), kept: wantedFunctions() };
  const [ofEvents, ofCode] = [`${edition} ${fields.from} ${fields.to} ${fields.pixels}`, fields.kept.join()];
  const stamped = bands.map(({ strip, isFull }) => ({
    strip,
    isFull,
    stamp: strip.kind === "code" ? `${ofEvents} ${isFull} ${ofCode}` : ofEvents,
  }));
  const stale = stamped.filter(({ strip, stamp }) => kept.get(strip.id)?.stamp !== stamp).slice(0, 512);
  if (isAsking || !stale.length) return !stale.length;
  isAsking = true;
  const done = () => {
    isAsking = false;
    redraw();
  };
  const fetched = fetchTiles(stale, fields);
  attempt(fetched);
  fetched.then(done, () => setTimeout(done, 5 * RETRY_MS));
  return false;
}
