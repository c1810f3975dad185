// The tracks: draws those on screen, and says what is at a point.

/** @import { Place } from "./api.js" */
/** @import { Band, Entry } from "./layout.js" */
/** @import { Block } from "./tiles.js" */
import { shadeSelection, ticks } from "./axis.js";
import { themed } from "./colors.js";
import { byId, freshCanvas } from "./dom.js";
import { arrange, unfold } from "./layout.js";
import { drawNames } from "./names.js";
import { edges, paint } from "./paint.js";
import { lanesOf, refresh } from "./tiles.js";
import { changed, view, xOf } from "./view.js";

/** How far from a small event the pointer may be, in pixels. */
const REACH = 4;

/** Pinned entries come last, since they are drawn over the rest. @type {{entry: Entry, y: number}[]} */
let visible = [];

/**
 * @param {Entry[]} entries
 * @param {number} strip
 * @returns {{entry: Entry, band: Band} | undefined}
 */
function findBand(entries, strip) {
  const entry = entries.find(({ bands }) => bands.some((band) => band.strip.id === strip));
  const band = entry?.bands.find((its) => its.strip.id === strip);
  return entry && band && { entry, band };
}

/** @param {Entry} entry */
const yOf = (entry) => entry.top - (entry.isPinned ? 0 : view.scroll);

/**
 * Where an event is on the canvas, even if that is outside the visible part.
 * @param {Entry[]} entries
 * @param {Place} place
 */
function locate(entries, place) {
  const found = findBand(entries, place.strip);
  if (!found) return null;
  /** @param {Block} block */
  const holds = (block) =>
    block.start <= place.start &&
    place.end <= block.end &&
    (block.count > 1 || (block.label === place.label && block.start === place.start));
  const lane = Math.min(
    Math.max(
      0,
      lanesOf(place.strip).findLastIndex((blocks) => blocks.some(holds)),
    ),
    found.band.lanes - 1,
  );
  return { top: yOf(found.entry) + found.band.top + lane * found.band.laneHeight, height: found.band.laneHeight - 1 };
}

/**
 * Outlines the selected event, and draws an arrow from each cause to its effect.
 * @param {CanvasRenderingContext2D} pen
 * @param {Entry[]} entries
 * @param {number} width
 */
function drawSelected(pen, entries, width) {
  if (!view.event) return;
  /** @param {Place} place */
  const outline = (place) => {
    const [box, [left, right]] = [locate(entries, place), edges(place, width)];
    if (box && place.end >= view.from && place.start <= view.to)
      pen.strokeRect(left - 1, box.top - 0.5, right - left + 1.5, box.height + 1);
    return box && { place, y: box.top + box.height / 2 };
  };
  pen.strokeStyle = pen.fillStyle = themed("text");
  pen.lineWidth = 1.5;
  const own = outline(view.event.place);
  for (const { isCause, place } of view.event.links) {
    const other = outline(place);
    if (!own || !other) continue;
    const [cause, effect] = isCause ? [other, own] : [own, other];
    // A wake-up happens as its wait ends, and work begins after its launch.
    const arrival = cause.place.start > effect.place.start ? effect.place.end : effect.place.start;
    const [x1, x2] = [Math.min(cause.place.end, arrival), arrival].map((time) =>
      Math.min(Math.max(xOf(time, width), -width), 2 * width),
    );
    pen.stroke(new Path2D(`M${x1} ${cause.y}C${x1 + 30} ${cause.y} ${x2 - 30} ${effect.y} ${x2 - 5} ${effect.y}`));
    pen.fill(new Path2D(`M${x2} ${effect.y}l-8 -4v8z`));
  }
}

export function drawStage() {
  const { entries, pinnedHeight, height: whole } = arrange();
  byId("spacer").style.height = `${Math.max(0, whole - byId("scroller").clientHeight)}px`;
  byId("scroller").scrollTop = view.scroll;
  view.scroll = byId("scroller").scrollTop;
  const { pen, width, height } = freshCanvas("tracks");
  const placed = entries.map((entry) => ({ entry, y: yOf(entry) }));
  const scrolled = placed.filter(({ entry, y }) => !entry.isPinned && y + entry.height > pinnedHeight && y < height);
  visible = [...scrolled, ...placed.filter(({ entry }) => entry.isPinned)];
  const { times } = ticks(width);
  for (const { entry, y } of visible) {
    pen.fillStyle = themed(entry.type === "row" ? "back" : "raised");
    pen.fillRect(0, y, width, entry.height);
    pen.fillStyle = themed("grid");
    for (const time of entry.type === "row" ? times : [])
      pen.fillRect(Math.round(xOf(time, width)), y, 1, entry.height);
    pen.fillStyle = themed(entry.isPinned ? "faint" : "line");
    pen.fillRect(0, y + entry.height - 1, width, 1);
    for (const band of entry.bands) paint(pen, band, y, width);
  }
  if (!entries.length) {
    pen.fillStyle = themed("faint");
    pen.fillText("This trace has no events.", 12, 20);
  }
  shadeSelection(pen, width, height);
  drawSelected(pen, entries, width);
  drawNames(visible);
  void refresh(
    visible.flatMap(({ entry }) => entry.bands.map((band) => band.strip)),
    width,
  );
}

/**
 * @param {number} x
 * @param {number} y
 * @returns {{band: Band, block: Block} | null}
 */
export function blockAt(x, y) {
  const row = visible.findLast(({ entry, y: top }) => top <= y && y < top + entry.height);
  const band = row?.entry.bands.findLast(({ top }) => row.y + top - 1 <= y);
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

/**
 * Unfolds and scrolls until a strip is on screen.
 * @param {number} strip
 */
export function reveal(strip) {
  unfold(strip);
  const { entries, pinnedHeight } = arrange();
  const [found, room] = [findBand(entries, strip), byId("scroller").clientHeight];
  if (found && !found.entry.isPinned) {
    const top = found.entry.top + found.band.top;
    const bottom = top + Math.min(found.band.lanes * found.band.laneHeight, room / 2);
    if (top - view.scroll < pinnedHeight || bottom - view.scroll > room)
      view.scroll = Math.max(0, top - (room + pinnedHeight) / 2);
  }
  changed();
}
