// Draws one strip, in the manner of its kind.

/** @import { Piece } from "./types.js" */
/** @import { Band } from "./layout.js" */
/** @import { Block } from "./tiles.js" */
import { colorOf, mutedColorOf, themed } from "./colors.js";
import { count, duration, quantity } from "./format.js";
import { labelOf, lanesOf } from "./tiles.js";
import { view, xOf } from "./view.js";

/** @typedef {{left: number, right: number, top: number, height: number}} Box */
/** @typedef {(pen: CanvasRenderingContext2D, block: Block, box: Box, isMuted: boolean) => void} Painter */

const MAX_LETTERS = 300;
const INK = "#14171a";
const FRAME = "#8db7e0";

/**
 * Where a block is across the canvas. However short, it has a pixel.
 * @param {{start: number, end: number}} block
 * @param {number} width
 * @returns {[number, number]}
 */
export function edges(block, width) {
  const left = Math.round(Math.min(Math.max(xOf(block.start, width), -4), width - 1));
  return [left, Math.max(Math.round(Math.min(xOf(block.end, width), width + 4)), left + 1)];
}

/**
 * Writes as much of a text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {Box} box
 * @param {string} color
 */
function write(pen, text, { left, right, top, height }, color) {
  const start = Math.max(left, 0) + 4;
  const room = right - start - 3;
  if (room < 18) return;
  if (text.length > MAX_LETTERS) text = `${text.slice(0, MAX_LETTERS)}…`;
  const needed = pen.measureText(text).width;
  const shown =
    needed <= room ? text : `${text.slice(0, Math.max(1, Math.floor((text.length * (room - 12)) / needed)))}…`;
  // Dark text on a pale box cannot be read in the dark theme.
  pen.fillStyle = color === INK && pen.globalAlpha < 0.6 ? themed("text") : color;
  const alpha = pen.globalAlpha;
  pen.globalAlpha = Math.max(alpha, 0.6);
  pen.fillText(shown, start, top + height / 2 + 0.5, room);
  pen.globalAlpha = alpha;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string | CanvasGradient} color
 * @param {Box} box
 */
function fill(pen, color, { left, right, top, height }) {
  pen.fillStyle = color;
  // Neighbours are told apart by a hairline.
  pen.fillRect(left, top, right - left - (right - left > 4 ? 1 : 0), height);
}

/** @param {Block} block */
const density = (block) => Math.min(1, block.amount / Math.max(1, block.end - block.start));

/** @type {Painter} */
function span(pen, block, box, isMuted) {
  const { name } = labelOf(block.label);
  const color = isMuted ? mutedColorOf(name) : colorOf(name);
  if (block.count > 1) pen.globalAlpha *= 0.5 + 0.5 * density(block);
  if (block.open && box.right - box.left > 8) {
    const fade = pen.createLinearGradient(Math.max(box.left, box.right - 90), 0, box.right, 0);
    fade.addColorStop(0, color);
    fade.addColorStop(1, color.replace(")", " / 5%)"));
    fill(pen, fade, box);
  } else {
    fill(pen, color, box);
  }
  if (block.count === 1) write(pen, block.open ? `${name} (never ended)` : name, box, isMuted ? themed("text") : INK);
}

/**
 * Frames that are too narrow to read make a bar chart of their times, on which the median in view has a third of the height.
 * @param {Block[]} blocks
 * @returns {Painter}
 */
function framePainter(blocks) {
  const times = blocks.map(({ amount, count }) => amount / count).sort((a, b) => a - b);
  return (pen, block, box) => {
    const isWide = block.count === 1 && box.right - box.left > 50;
    const height =
      isWide || block.hitch
        ? box.height
        : box.height * Math.min(1, block.amount / block.count / (3 * times[times.length >> 1]));
    fill(pen, block.hitch ? themed("lost") : FRAME, { ...box, top: box.top + box.height - height, height });
    if (isWide)
      write(
        pen,
        `${block.hitch ? "hitch, " : ""}${duration(block.end - block.start)}`,
        box,
        block.hitch ? "#fff" : INK,
      );
  };
}

/** @type {Record<string, Painter>} */
const PAINTERS = {
  switch(pen, block, box) {
    const state = labelOf(block.label).class;
    pen.fillStyle = themed("line");
    pen.fillRect(box.left, box.top + box.height / 2 - 1, box.right - box.left, 2);
    const isWaiting = state === "preempted" || state === "runnable";
    if (isWaiting && (block.count === 1 || density(block) < 0.5)) return fill(pen, themed("waiting"), box);
    if (block.amount === 0) return;
    pen.globalAlpha = block.count > 1 ? 0.2 + 0.8 * density(block) : 1;
    fill(pen, themed("running"), box);
  },
  code(pen, block, box) {
    const { name, class: whose } = labelOf(block.label);
    const isWait = whose !== "own" && whose !== "library";
    // Far out, other functions and pauses are mixed in, too briefly to see.
    const share = density(block) < 0.9 ? `, ${Math.round(100 * density(block))}% of this time` : "";
    pen.globalAlpha *= Math.min(1, 0.5 + density(block));
    fill(pen, isWait ? themed("raised") : whose === "own" ? colorOf(name) : mutedColorOf(name), box);
    const text = block.unread ? "zoom in for these stacks" : isWait ? `waiting in ${name}` : name;
    write(
      pen,
      block.unread ? text : text + share,
      box,
      isWait ? themed("faint") : whose === "own" ? INK : themed("text"),
    );
  },
  sample(pen, block, box) {
    pen.globalAlpha = block.count > 1 ? 0.6 : 0.9;
    fill(pen, themed("faint"), { ...box, top: box.top + 3, height: box.height - 5 });
  },
  mark(pen, block, { left, top, height }) {
    pen.fillStyle = colorOf(labelOf(block.label).name);
    pen.fill(new Path2D(`M${left} ${top}l5 ${height / 2}l-5 ${height / 2}l-5 ${-height / 2}z`));
  },
  gap(pen, block, box) {
    fill(pen, themed("lost"), { ...box, right: Math.max(box.right, box.left + 3) });
    write(pen, `${count(block.amount)} lost: ${labelOf(block.label).name}`, box, "#fff");
  },
};

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Block[]} blocks
 * @param {string} unit
 * @param {number} top
 * @param {number} height
 * @param {number} width
 */
function counter(pen, blocks, unit, top, height, width) {
  if (!blocks.length) return;
  const highest = blocks.reduce((most, block) => (block.amount > most.amount ? block : most));
  // The scale always includes zero, which is the line that the bars stand on or hang from.
  const floor = blocks.reduce((least, block) => Math.min(least, block.amount), 0);
  const range = Math.max(highest.amount, 0) - floor || 1;
  /** @param {number} amount */
  const yOf = (amount) => top + height - Math.max(1, Math.round((height * (amount - floor)) / range));
  pen.fillStyle = themed("accent");
  for (const block of blocks) {
    const [left, right] = edges(block, width);
    const y = yOf(block.amount);
    pen.globalAlpha = 0.25;
    pen.fillRect(left, y, right - left, yOf(0) + 1 - y);
    pen.globalAlpha = 1;
    pen.fillRect(left, y, right - left, 1);
  }
  const text = `up to ${quantity(highest.amount, unit)}`;
  [pen.fillStyle, pen.globalAlpha] = [themed("back"), 0.6];
  pen.fillRect(0, top + height - 14, pen.measureText(text).width + 8, 14);
  pen.globalAlpha = 1;
  write(pen, text, { left: 0, right: width, top: top + height - 14, height: 14 }, themed("faint"));
}

/** @param {number} label */
function isDimmed(label) {
  if (!view.lit) return false;
  const { labels, text } = view.lit;
  return labels ? !labels.has(label) : !labelOf(label).name.toLowerCase().includes(text.toLowerCase());
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Band} band
 * @param {number} top Of its row.
 * @param {number} width
 */
export function paint(pen, { strip, top: offset, lanes, laneHeight }, top, width) {
  if (strip.kind === "counter")
    return counter(pen, lanesOf(strip.id).flat(), strip.unit, top + offset, laneHeight - 1, width);
  const painter = strip.kind === "frame" ? framePainter(lanesOf(strip.id).flat()) : (PAINTERS[strip.kind] ?? span);
  lanesOf(strip.id)
    .slice(0, lanes)
    .forEach((blocks, lane) => {
      for (const block of blocks) {
        if (block.end < view.from || block.start > view.to) continue;
        const [left, right] = edges(block, width);
        pen.globalAlpha = isDimmed(block.label) ? 0.3 : 1;
        painter(
          pen,
          block,
          { left, right, top: top + offset + lane * laneHeight, height: laneHeight - 1 },
          strip.isBlocking,
        );
      }
    });
  pen.globalAlpha = 1;
}

/**
 * One lane of the critical path. A piece in which nothing was working is paler.
 * @param {CanvasRenderingContext2D} pen
 * @param {Piece[]} pieces
 * @param {number} top
 * @param {number} width
 */
export function paintPath(pen, pieces, top, width) {
  for (const piece of pieces.filter(({ start, end }) => end >= view.from && start <= view.to)) {
    const [left, right] = edges(piece, width);
    const box = { left, right, top: top + 2, height: 16 };
    pen.globalAlpha = piece.isWork ? 1 : 0.3;
    fill(pen, themed("path"), box);
    pen.globalAlpha = 1;
    write(pen, piece.words, box, themed(piece.isWork ? "back" : "text"));
  }
}
