// One event: the tip that follows the pointer, and the panel of its arguments, links and stack.

/** @import { Detail, Place, Strip } from "./api.js" */
/** @import { Band } from "./layout.js" */
/** @import { Block } from "./tiles.js" */
import { ask } from "./api.js";
import { button, byId, element, showPanel } from "./dom.js";
import { count, duration, moment, quantity } from "./format.js";

import { reveal } from "./stage.js";
import { labelOf } from "./tiles.js";
import { changed, show, view } from "./view.js";

/** Counts requests, so that a slow answer cannot replace a later one. */
let asked = 0;

/**
 * @param {Strip} strip
 * @param {Block} block
 * @returns {[string, string]}
 */
function tipOf({ kind, unit }, block) {
  const [{ name }, length] = [labelOf(block.label), block.end - block.start];
  if (kind === "counter") return [quantity(block.amount, unit), name];
  if (kind === "gap") return [`${count(block.amount)} events lost`, name];
  if (kind === "sample") return [block.count > 1 ? `${count(block.count)} samples` : "sample", "click for its stack"];
  if (block.count > 1 && kind === "switch")
    return [
      `running ${Math.round((100 * block.amount) / Math.max(length, 1))}% of the time`,
      `${count(block.count)} changes of state`,
    ];
  if (block.count > 1) return [`${count(block.count)} events in ${duration(length)}`, `the longest is ${name}`];
  const remark = block.open ? ", and never ended" : block.hitch ? ", a hitch" : "";
  return [name, length > 0 ? duration(length) + remark : `at ${moment(block.start)}`];
}

/**
 * @param {{band: Band, block: Block} | null} found
 * @param {MouseEvent} pointer
 */
export function hover(found, pointer) {
  const tip = byId("tip");
  tip.hidden = !found;
  if (!found) return;
  const [title, more] = tipOf(found.band.strip, found.block);
  tip.replaceChildren(element("strong", "", title), element("div", "faint", more));
  // It is measured where it has room.
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.min(pointer.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

/**
 * @param {string} title
 * @param {string} className
 * @param {HTMLElement[]} content
 * @returns {HTMLElement[]} Nothing when there is no content.
 */
const column = (title, className, content) =>
  content.length ? [element("div", className, element("h3", "", title), ...content)] : [];

/** @param {HTMLElement[][]} rows */
const table = (rows) =>
  rows.length ? [element("table", "", ...rows.map((cells) => element("tr", "", ...cells)))] : [];

/** @param {string[][]} entries */
const pairs = (entries) => table(entries.map(([key, value]) => [element("th", "", key), element("td", "", value)]));

/** @param {Detail} detail */
function describe({ place, kind, open, args, attributes, stack, links }) {
  const length =
    place.end > place.start
      ? [["duration", duration(place.end - place.start) + (open ? ", and it never ended" : "")]]
      : [];
  const facts = [["start", moment(place.start)], ...length, ...Object.entries(args)];
  const frames = stack.map((frame) => [
    element("td", "", frame.function),
    element("td", "faint", frame.module),
    element("td", "faint", frame.source),
    element("td", "faint", frame.language),
  ]);
  const content = element(
    "div",
    "columns",
    ...column(kind, "facts", pairs(facts)),
    ...column("Attributes", "attributes", pairs(Object.entries(attributes))),
    ...column(
      "Links",
      "links",
      links.map((link) => button(`${link.how} ${link.place.name}`, () => void goTo(link.place))),
    ),
    ...column("Stack", "stack", table(frames)),
  );
  showPanel([element("strong", "", place.name)], content);
}

/**
 * Selects the longest event of a label between two moments.
 * @param {Omit<Place, "name">} place
 */
export async function select({ strip, label, start, end }) {
  const number = ++asked;
  const detail = await ask("event", { strip, label, from: start, to: end });
  if (number !== asked) return;
  [view.event, view.selection] = [detail, null];
  if (detail) describe(detail);
  changed();
}

/**
 * Selects an event, and moves as little as will show it well.
 * @param {Place} place
 */
export async function goTo(place) {
  await select(place);
  const [length, room] = [place.end - place.start, view.to - view.from];
  const wanted = length > 0 && (length < room / 200 || length > room) ? length * (length > room ? 1.25 : 12) : room;
  const middle = (place.start + place.end) / 2;
  // The other end of its arrow is brought in too, if that leaves it large enough to see.
  const far = view.event?.links[0]?.place.start ?? middle;
  const isNear = Math.abs(far - middle) < 0.8 * wanted;
  const [first, last] = [Math.min(place.start, isNear ? far : Infinity), Math.max(place.end, isNear ? far : 0)];
  const centre = (first + last) / 2;
  if (wanted !== room || first < view.from || last > view.to) show(centre - wanted / 2, centre + wanted / 2);
  reveal(place.strip);
}

export function closePanel() {
  asked++;
  [view.event, view.selection, byId("panel").hidden] = [null, null, true];
  changed();
}
