// Draws the tracks that are on screen, and over them the selected event, its arrows and the critical path.

/** @import { Place } from "./types.js" */
import { shadeSelection, ticks } from "./axis.js";
import { themed } from "./colors.js";
import { freshCanvas } from "./dom.js";
import { drawNames } from "./names.js";
import { edges, paint, paintPath } from "./paint.js";
import { arrangement, findStrip, locate, place, visible, yOf } from "./screen.js";
import { refresh } from "./tiles.js";
import { scrollTo, view, xOf } from "./view.js";

/**
 * Outlines the selected event, and draws an arrow from each cause to its effect.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 */
function drawSelected(pen, width) {
  if (!view.event) return;
  /** @type {(place: Place, isLink?: boolean) => {place: Place, y: number} | undefined} */
  const outline = (place, isLink) => {
    const [box, [left, right]] = [locate(place), edges(place, width)];
    if (!box) return undefined;
    const [isHidden, isRow] = [
      !box.entry.isFixed && box.top + box.height < arrangement.fixedHeight,
      box.top === yOf(box.entry),
    ];
    pen.lineWidth = isLink ? 1 : 2;
    if (place.end >= view.from && place.start <= view.to && !isHidden && !(isLink && isRow))
      pen.strokeRect(left - 1, box.top - 0.5, right - left + 1.5, box.height + 1);
    return { place, y: box.top + (isRow ? 10 : box.height / 2) };
  };
  pen.strokeStyle = pen.fillStyle = themed("text");
  const own = outline(view.event.place);
  for (const { isCause, place } of view.event.links) {
    const other = outline(place, true);
    if (!own || !other) continue;
    const [cause, effect] = isCause ? [other, own] : [own, other];
    // A wake-up happens as its wait ends, and work begins after its launch.
    const arrival = cause.place.start > effect.place.start ? effect.place.end : effect.place.start;
    const [x1, x2] = [Math.min(cause.place.end, arrival), arrival].map((time) =>
      Math.min(Math.max(xOf(time, width), -width), 2 * width),
    );
    pen.lineWidth = view.event.links.length > 8 ? 0.75 : 1.5;
    pen.stroke(new Path2D(`M${x1} ${cause.y}C${x1 + 30} ${cause.y} ${x2 - 30} ${effect.y} ${x2 - 5} ${effect.y}`));
    pen.fill(new Path2D(`M${x2} ${effect.y}l-8 -4v8z`));
  }
}

/**
 * Joins the lanes of the critical path where it goes from one to another, and marks its pieces on their own rows too.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 */
function drawPath(pen, width) {
  /** @type {{start: number, left: number, y: number}[]} */
  const steps = [];
  pen.fillStyle = themed("path");
  for (const { entry, y } of visible) {
    const own = visible.find((other) => other.entry === (entry.lane && findStrip(entry.lane.strip ?? -1)?.entry));
    for (const piece of entry.lane?.pieces.filter(({ start, end }) => end >= view.from && start <= view.to) ?? []) {
      const [left, right] = edges(piece, width);
      steps.push({ start: piece.start, left, y: y + entry.height / 2 });
      if (own && (own.entry.isFixed || own.y >= arrangement.fixedHeight)) pen.fillRect(left, own.y, right - left, 3);
    }
  }
  pen.globalAlpha = 0.4;
  steps
    .sort((a, b) => a.start - b.start)
    .forEach(({ left, y }, place) => place && pen.fillRect(left, y, 1, steps[place - 1].y - y));
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 */
function drawCursor(pen, width) {
  const box = view.cursor && locate(view.cursor);
  if (!box) return;
  pen.fillStyle = themed("accent");
  pen.fillRect(0, box.top, 3, box.height);
  pen.globalAlpha = 0.12;
  pen.fillRect(0, box.top, width, box.height);
  pen.globalAlpha = 1;
}

export function drawStage() {
  place();
  const { pen, width, height } = freshCanvas("tracks");
  const { times } = ticks(width);
  for (const { entry, y } of visible) {
    const hasBands = entry.bands.length > 0 || entry.lane;
    pen.fillStyle = themed(hasBands ? "back" : "raised");
    pen.fillRect(0, y, width, entry.height);
    pen.fillStyle = themed("grid");
    for (const time of hasBands ? times : []) pen.fillRect(Math.round(xOf(time, width)), y, 1, entry.height);
    pen.fillStyle = themed(entry.isFixed && entry.top + entry.height === arrangement.fixedHeight ? "faint" : "line");
    pen.fillRect(0, y + entry.height - 1, width, 1);
    for (const band of entry.bands) paint(pen, band, y, width);
    paintPath(pen, entry.lane?.pieces ?? [], y, width);
    pen.fillStyle = themed("faint");
    if (entry.group && !hasBands) pen.fillText(entry.group.command, 6, y + entry.height / 2);
  }
  pen.fillStyle = themed("faint");
  if (!arrangement.entries.length) pen.fillText("This trace has no events.", 12, 20);
  shadeSelection(pen, width, height);
  drawCursor(pen, width);
  drawPath(pen, width);
  drawSelected(pen, width);
  drawNames();
  // A row may be far taller than the screen.
  const inSight = visible.flatMap(({ entry, y }) =>
    entry.bands.filter(({ top, lanes, laneHeight }) => y + top < height && y + top + lanes * laneHeight >= 0),
  );
  const isFresh = refresh(inSight, width);
  // Until its strip has arrived, nobody knows which lane an event is in.
  if (isFresh && view.revealing) scrollTo(view.scroll);
}
