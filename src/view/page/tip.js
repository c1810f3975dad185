// The tip that says what is under the pointer. It is worked out again at each frame, since the timeline may have moved.

/** @import { Strip } from "./types.js" */
/** @import { Block } from "./tiles.js" */
import { byId, element, render } from "./dom.js";
import { count, counted, duration, moment, quantity } from "./format.js";
import { blockAt, entryAt } from "./screen.js";
import { labelOf } from "./tiles.js";
import { view, xOf } from "./view.js";

/** @type {{clientX: number, clientY: number} | null} */
let pointer = null;

/**
 * @param {Strip} strip
 * @param {Block} block
 * @returns {[string, string]}
 */
function tipOf({ kind, unit }, block) {
  const [{ name, module }, length] = [labelOf(block.label), block.end - block.start];
  if (kind === "counter") return [quantity(block.amount, unit), name];
  if (kind === "gap") return [`${counted(block.amount, "event")} lost`, name];
  if (kind === "sample") return [counted(block.count, "sample"), "click for its stack"];
  if (kind === "code") {
    if (block.unread) return ["too many stacks to read at once", "zoom in to see these"];
    // Only the stacks that are in view have been read.
    const isCut = block.start <= view.from || block.end >= view.to;
    return [
      name,
      `${isCut ? "at least" : "about"} ${duration(block.amount)}${block.amount < 0.9 * length ? ` of these ${duration(length)}` : ""}${module ? `, in ${module}` : ""}`,
    ];
  }
  if (block.count > 1 && kind === "switch")
    return [
      `running ${Math.round((100 * block.amount) / Math.max(length, 1))}% of the time`,
      `${count(block.count)} changes of state`,
    ];
  if (block.count > 1 && kind === "frame")
    return [
      `${count(block.count)} frames${block.hitch ? ", with a hitch" : ""}`,
      `${duration(block.amount / block.count)} on average`,
    ];
  if (block.count > 1) return [`${count(block.count)} events in ${duration(length)}`, `the longest is ${name}`];
  const remark = block.open ? ", and never ended" : block.hitch ? ", a hitch" : "";
  return [name, length > 0 ? duration(length) + remark : `at ${moment(block.start)}`];
}

/**
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @returns {[string, string] | null}
 */
function wordsAt(x, y, width) {
  const piece = entryAt(y)?.entry.lane?.pieces.find(
    ({ start, end }) => xOf(start, width) <= x + 1 && x <= xOf(end, width),
  );
  if (piece) return [piece.words, `${duration(piece.end - piece.start)} of the critical path`];
  const found = blockAt(x, y);
  return found && tipOf(found.band.strip, found.block);
}

export function drawTip() {
  const [tip, { left, top, width, height }] = [byId("tip"), byId("tracks").getBoundingClientRect()];
  const words =
    pointer && pointer.clientY < top + height && wordsAt(pointer.clientX - left, pointer.clientY - top, width);
  tip.hidden = !words;
  if (!words || !pointer) return;
  render(tip, words, () => [element("strong", "", words[0]), element("div", "faint", words[1])]);
  // It is measured where it has room.
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.min(pointer.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

/** @param {MouseEvent | null} event Null when the pointer has left the tracks, or is dragging. */
export function pointAt(event) {
  pointer = event;
  drawTip();
}
