// Moving among the lanes, and among a lane's events, with the keyboard.

/** @import { Block } from "./tiles.js" */
/** @import { Cursor } from "./view.js" */
import { attempt } from "./api.js";
import { selectInSight } from "./navigation.js";
import { arrangement, findStrip, laneOf, yOf } from "./screen.js";
import { lanesOf } from "./tiles.js";
import { moveCursor, pan, view } from "./view.js";

/** Every lane, and every heading that has none, from the top. @returns {Cursor[]} */
const stops = () =>
  arrangement.entries.flatMap(({ key, bands }) => {
    /** @type {Cursor[]} */
    const lanes = bands.flatMap(({ strip, lanes }) =>
      Array.from({ length: lanes }, (_, lane) => ({ key, strip: strip.id, lane })),
    );
    return lanes.length ? lanes : [{ key, strip: null, lane: 0 }];
  });

/** Where the cursor is or, before it has been moved, the selected event's lane. @returns {Cursor | null} */
function current() {
  const place = view.event?.place;
  const found = place && findStrip(place.strip);
  if (view.cursor || !found) return view.cursor;
  return { key: found.entry.key, strip: place.strip, lane: Math.max(laneOf(place), 0) };
}

/** The entry that the keys act on. */
export const currentEntry = () => arrangement.entries.find(({ key }) => key === current()?.key);

/** @param {Cursor} cursor */
const blocksAt = ({ strip, lane }) =>
  (lanesOf(strip ?? -1)[lane] ?? []).filter(
    (block) => !block.unread && block.end >= view.from && block.start <= view.to,
  );

/**
 * @param {Cursor} cursor
 * @param {Block | undefined} block
 */
function go(cursor, block) {
  moveCursor(cursor);
  if (block && cursor.strip !== null) attempt(selectInSight({ strip: cursor.strip, ...block }));
}

/**
 * If an event is selected, the one that is nearest to it in the new lane is selected instead.
 * @param {number} step 1 for down, or -1 for up.
 */
export function moveDown(step) {
  const [all, here] = [stops(), current()];
  const exact = all.findIndex(
    ({ key, strip, lane }) => key === here?.key && strip === here.strip && lane === here.lane,
  );
  const place = exact >= 0 ? exact : all.findIndex(({ key }) => key === here?.key);
  const first = arrangement.entries.find((entry) => yOf(entry) >= arrangement.fixedHeight);
  const next = place < 0 ? all.find(({ key }) => key === first?.key) : all[place + step];
  if (!next) return;
  const time =
    view.event && (Math.max(view.event.place.start, view.from) + Math.min(view.event.place.end, view.to)) / 2;
  /** @param {Block} block */
  const distance = (block) => Math.max(block.start - (time ?? 0), (time ?? 0) - block.end, 0);
  go(next, time === null ? undefined : blocksAt(next).sort((a, b) => distance(a) - distance(b))[0]);
}

/**
 * Selects the next or the previous event in the lane. With none left in view, it pans that way.
 * @param {number} step
 */
export function moveAlong(step) {
  const cursor = current() ?? stops().find((stop) => blocksAt(stop).length);
  if (!cursor) return;
  const [blocks, place] = [blocksAt(cursor), view.event?.place.strip === cursor.strip ? view.event.place : null];
  /** @param {Block} block */
  const isBeyond = ({ start, end }) =>
    !place || (step > 0 ? start > place.start && end > place.end : end < place.end && start < place.start);
  const block = step > 0 ? blocks.find(isBeyond) : blocks.findLast(isBeyond);
  if (!block) pan(step * 0.5);
  go(cursor, block);
}
