// Which entries are on screen and where, and what is at a point. It keeps the scrollbar and the view's scroll in step.

/** @import { Arrangement, Band, Entry } from "./layout.js" */
/** @import { Block } from "./tiles.js" */
/** @import { Cursor, Target } from "./view.js" */
import { byId } from "./dom.js";
import { arrange, TITLE } from "./layout.js";
import { homeOf } from "./outline.js";
import { edges } from "./paint.js";
import { lanesOf } from "./tiles.js";
import { scrollTo, view } from "./view.js";

/** How far from a small event the pointer may be, in pixels. */
const REACH = 4;

/** @type {Arrangement} */
export let arrangement = { entries: [], fixedHeight: 0, height: 0 };
/** Fixed entries come last, since they are drawn over the rest. @type {{entry: Entry, y: number}[]} */
export let visible = [];
/** In pixels. */
export let scrolled = 0;

/** @param {Entry} entry */
export const yOf = (entry) => entry.top - (entry.isFixed ? 0 : scrolled);

const room = () => byId("scroller").clientHeight;

/** @param {number} pixels */
const clamped = (pixels) => Math.round(Math.max(0, Math.min(pixels, arrangement.height - room())));

/** @param {number} pixels */
export function scrollToPixel(pixels, isRevealing = false) {
  scrolled = clamped(pixels);
  // The end stays the end when the rows there turn out to be taller.
  const y = pixels === Infinity ? arrangement.height : scrolled + arrangement.fixedHeight;
  const entry = arrangement.entries.findLast(({ top }) => top <= y);
  scrollTo(entry && scrolled > 0 ? { key: entry.key, offset: y - entry.top } : null, isRevealing);
}

/** Where the scrollbar was last seen or put. Any other place is the user's doing. */
let lastScrollTop = 0;

export function noteScrollbar() {
  const { scrollTop } = byId("scroller");
  // The browser also moves it when the window or the content shrinks, and that must not lose the view's place.
  const isForced =
    scrollTop < lastScrollTop &&
    lastScrollTop > byId("scroller").scrollHeight - room() &&
    scrollTop >= byId("scroller").scrollHeight - room() - 1;
  if (scrollTop !== lastScrollTop && !isForced) scrollToPixel(scrollTop);
  lastScrollTop = scrollTop;
}

/**
 * The entry that shows a strip, or else the one that hides it.
 * @param {number} strip
 * @returns {{entry: Entry, band?: Band} | undefined}
 */
export function findStrip(strip) {
  const [home, { entries }] = [homeOf(strip), arrangement];
  const entry =
    entries.find(({ key }) => key === String(home?.row.key)) ?? entries.find(({ key }) => key === home?.group.key);
  return entry && { entry, band: entry.bands.find((band) => band.strip.id === strip) };
}

/**
 * The lane that holds an event: as itself, or else in a block with its name, or else in any block. It is -1 if none does.
 * @param {Target} target
 */
export function laneOf({ strip, label, start = 0, end = 0 }) {
  const middle = (start + end) / 2;
  /** @type {((block: Block) => boolean)[]} */
  const tests = [
    (block) => block.label === label && block.start === start && block.end === end,
    (block) => block.label === label && block.start <= middle && middle <= block.end && block.count > 1,
    (block) => block.start <= start && end <= block.end && block.count > 1 && homeOf(strip)?.strip.kind !== "code",
    (block) => block.label === label && block.start <= end && start <= block.end,
  ];
  return tests.map((test) => lanesOf(strip).findIndex((blocks) => blocks.some(test))).find((lane) => lane >= 0) ?? -1;
}

/**
 * Where an event, a strip or the cursor is on the canvas, even if that is outside the visible part.
 * @param {Target | Cursor} target
 * @returns {{entry: Entry, top: number, height: number} | undefined}
 */
export function locate(target) {
  const entry =
    "key" in target ? arrangement.entries.find(({ key }) => key === target.key) : findStrip(target.strip)?.entry;
  if (!entry) return undefined;
  const band = entry.bands.find(({ strip }) => strip.id === target.strip);
  // With no label, it is the whole row that is meant.
  if (!band || !("key" in target || (target.label ?? 0) % 2 ** 32))
    return { entry, top: yOf(entry), height: entry.height - 1 };
  const lane = Math.min(Math.max("key" in target ? target.lane : laneOf(target), 0), Math.max(band.lanes - 1, 0));
  return { entry, top: yOf(entry) + band.top + lane * band.laneHeight, height: band.laneHeight - 1 };
}

/** Scrolls as little as will show what is to be revealed, with the rest of its row if there is room. */
function reveal() {
  const found = view.revealing && locate(view.revealing);
  if (!found || found.entry.isFixed) return;
  const [top, bottom] = [arrangement.fixedHeight, room()];
  const isRow = found.top === yOf(found.entry);
  if (
    found.top >= top + (isRow || found.entry.bands.length < 2 ? 0 : Math.min(TITLE, found.top - yOf(found.entry))) &&
    found.top + found.height <= bottom
  )
    return;
  const [rowTop, rowBottom] = [yOf(found.entry), yOf(found.entry) + found.entry.height];
  const step =
    found.entry.height <= bottom - top
      ? rowTop < top
        ? rowTop - top
        : rowBottom - bottom
      : isRow
        ? rowTop - top
        : found.top - (top + bottom) / 2;
  if (clamped(scrolled + step) !== scrolled) scrollToPixel(scrolled + step, true);
}

/** Works out where everything is. Call it once a frame, before drawing the tracks. */
export function place() {
  noteScrollbar();
  arrangement = arrange(room());
  const { entries, fixedHeight, height } = arrangement;
  const anchor = entries.find(({ key }) => key === view.scroll?.key);
  // An anchor that has been folded away leaves the scroll where it is.
  if (anchor || !view.scroll) scrolled = anchor && view.scroll ? anchor.top - fixedHeight + view.scroll.offset : 0;
  scrolled = clamped(scrolled);
  reveal();
  byId("spacer").style.height = `${Math.max(0, height - room())}px`;
  // Setting it at any other time would stop a smooth scroll.
  if (Math.abs(byId("scroller").scrollTop - scrolled) >= 1) byId("scroller").scrollTop = scrolled;
  lastScrollTop = byId("scroller").scrollTop;
  const moving = entries.filter(
    (entry) => !entry.isFixed && yOf(entry) + entry.height > fixedHeight && yOf(entry) < room(),
  );
  visible = [...moving, ...entries.filter((entry) => entry.isFixed)].map((entry) => ({ entry, y: yOf(entry) }));
}

/** @param {number} y */
export const entryAt = (y) => visible.findLast(({ entry, y: top }) => top <= y && y < top + entry.height);

/**
 * @param {number} x
 * @param {number} y
 * @returns {{band: Band, block: Block} | null}
 */
export function blockAt(x, y) {
  const row = entryAt(y);
  const band = row?.entry.bands.findLast(({ top, lanes }) => lanes > 0 && row.y + top - 1 <= y);
  if (!row || !band) return null;
  const lane = Math.min(Math.floor(Math.max(0, y - row.y - band.top) / band.laneHeight), band.lanes - 1);
  let [nearest, least] = [/** @type {Block | null} */ (null), REACH];
  const width = byId("tracks").clientWidth;
  for (const block of lanesOf(band.strip.id)[lane] ?? []) {
    if (block.end < view.from || block.start > view.to) continue;
    const [left, right] = edges(block, width);
    const distance = Math.max(left - x, x - right, 0);
    if (distance <= least) [nearest, least] = [block, distance];
  }
  return nearest && { band, block: nearest };
}
