// The pointer and the wheel.

/** @import { Block } from "./tiles.js" */
import { attempt } from "./api.js";
import { byId } from "./dom.js";
import { activate } from "./names.js";
import { closePanel, selectInSight } from "./navigation.js";
import { blockAt, entryAt, noteScrollbar, scrolled, scrollToPixel } from "./screen.js";
import { pointAt } from "./tip.js";
import { dropCursor, frame, pan, redraw, resizePanel, selectSpan, show, view, zoom } from "./view.js";

/** A press that moves less than this many pixels is a click. On the overview, a slip would choose a tiny span. */
const SLACK = 4;
const OVERVIEW_SLACK = 8;

/** How far across the timeline the pointer was last. */
export let pointerShare = 0.5;
export let isSelecting = false;
/** The block that was clicked last, and where. @type {{block: Block, x: number, y: number} | null} */
let clicked = null;

/** @typedef {{move: (event: PointerEvent) => void, drop?: () => void, click?: () => void}} Drag */

/** @param {MouseEvent} event */
function pointOf(event) {
  const { left, top, width } = byId("tracks").getBoundingClientRect();
  const share = Math.min(Math.max((event.clientX - left) / width, 0), 1);
  return { x: event.clientX - left, y: event.clientY - top, share, time: view.from + share * (view.to - view.from) };
}

/**
 * @param {string} id
 * @param {(start: PointerEvent) => Drag} begin
 */
function onDrag(id, begin, slack = SLACK) {
  const target = byId(id);
  target.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const [{ move, drop, click }, over] = [begin(start), new AbortController()];
    let hasMoved = false;
    target.setPointerCapture(start.pointerId);
    /** @param {PointerEvent} event */
    const follow = (event) => {
      hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= slack;
      if (hasMoved) move(event);
    };
    const end = () => {
      over.abort();
      (hasMoved ? drop : click)?.();
    };
    target.addEventListener("pointermove", follow, { signal: over.signal });
    for (const name of ["pointerup", "pointercancel"]) target.addEventListener(name, end, { signal: over.signal });
  });
}

/** @type {(start: PointerEvent) => Drag} */
function selecting(start) {
  const anchor = pointOf(start).time;
  return {
    move(event) {
      const { time } = pointOf(event);
      isSelecting = true;
      selectSpan({ from: Math.min(anchor, time), to: Math.max(anchor, time) });
    },
    drop() {
      isSelecting = false;
      redraw();
    },
  };
}

/** @type {(start: PointerEvent) => Drag} */
function panning(start) {
  const [{ from, to }, { x, y }, scroll] = [view, pointOf(start), scrolled];
  return {
    move(event) {
      const step = ((start.clientX - event.clientX) / byId("tracks").clientWidth) * (to - from);
      scrollToPixel(scroll + start.clientY - event.clientY);
      show(from + step, to + step);
    },
    click() {
      // It was the second click of a double click.
      if (clicked) return void (clicked = null);
      const [found, entry] = [blockAt(x, y), entryAt(y)?.entry];
      if (entry?.lane) return activate(entry);
      clicked = found && { block: found.block, x: start.clientX, y: start.clientY };
      dropCursor();
      if (found && !found.block.unread) attempt(selectInSight({ strip: found.band.strip.id, ...found.block }));
      else closePanel();
    },
  };
}

/**
 * The first click may open the panel or scroll the tracks, so the second counts for the same block wherever it lands.
 * @param {MouseEvent} event
 */
function pressAgain(event) {
  if (event.detail !== 2 || !clicked || Math.hypot(event.clientX - clicked.x, event.clientY - clicked.y) > 2 * SLACK)
    return void (clicked = null);
  frame(clicked.block.start, clicked.block.end);
  event.preventDefault();
  addEventListener("click", (second) => second.stopPropagation(), { capture: true, once: true });
}

/** @param {MouseEvent} event */
const timeOnOverview = (event) => view.start + pointOf(event).share * view.duration;

/**
 * On the overview, a drag of the box pans, a drag elsewhere chooses what to show, and a click moves there.
 * @type {(start: PointerEvent) => Drag}
 */
function choosing(start) {
  const [anchor, { from, to }] = [timeOnOverview(start), view];
  const reach = (SLACK * view.duration) / byId("overview").clientWidth;
  const holdsBox = anchor >= from - reach && anchor <= to + reach && to - from < view.duration - 1;
  return {
    move(event) {
      const time = timeOnOverview(event);
      if (holdsBox) show(from + time - anchor, to + time - anchor);
      else if (Math.abs(event.clientX - start.clientX) >= OVERVIEW_SLACK)
        show(Math.min(anchor, time), Math.max(anchor, time));
    },
    click: () => show(anchor - (to - from) / 2, anchor + (to - from) / 2),
  };
}

/**
 * @param {WheelEvent} event
 * @param {number} share How far across the view the moment is that a zoom keeps still.
 */
function wheel(event, share) {
  event.preventDefault();
  const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
  if (event.shiftKey || Math.abs(across) > Math.abs(down)) pan((across || down) / byId("tracks").clientWidth);
  else zoom(Math.exp(down / (event.ctrlKey ? 100 : 400)), share);
}

export function listenToPointer() {
  onDrag("tracks", (start) => (start.shiftKey ? selecting(start) : panning(start)));
  onDrag("axis", selecting);
  onDrag("overview", choosing, OVERVIEW_SLACK);
  onDrag("grip", () => ({ move: ({ clientY }) => resizePanel(100 - (100 * clientY) / innerHeight) }));
  addEventListener("mousedown", pressAgain, { capture: true });
  for (const id of ["tracks", "axis"]) {
    byId(id).addEventListener("wheel", (event) => wheel(event, pointOf(event).share), { passive: false });
    byId(id).addEventListener("pointermove", (event) => (pointerShare = pointOf(event).share));
  }
  /** @param {WheelEvent} event */
  const shareOfView = (event) => Math.min(Math.max((timeOnOverview(event) - view.from) / (view.to - view.from), 0), 1);
  byId("overview").addEventListener("wheel", (event) => wheel(event, shareOfView(event)), { passive: false });
  byId("tracks").addEventListener("pointermove", (event) => pointAt(event.buttons ? null : event));
  byId("tracks").addEventListener("pointerleave", () => pointAt(null));
  byId("scroller").addEventListener("scroll", noteScrollbar);
}
