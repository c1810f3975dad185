// The pointer, the wheel and the keys.

import { applyTheme } from "./colors.js";
import { closePanel, goTo, hover, select } from "./details.js";
import { byId } from "./dom.js";
import { measure } from "./reports.js";
import { blockAt } from "./stage.js";
import { changed, frame, pan, show, view, zoom } from "./view.js";

/** A press that moves less than this many pixels is a click. */
const SLACK = 4;

/** How far across the timeline the pointer was last. */
let pointerShare = 0.5;

/** @param {MouseEvent} event */
function pointOf(event) {
  const { left, top, width } = byId("tracks").getBoundingClientRect();
  const share = Math.min(Math.max((event.clientX - left) / width, 0), 1);
  return { x: event.clientX - left, y: event.clientY - top, share, time: view.from + share * (view.to - view.from) };
}

/**
 * @param {string} id
 * @param {(start: PointerEvent) => {move: (event: PointerEvent) => void, drop?: () => void, click?: () => void}} begin
 */
function onDrag(id, begin) {
  const target = byId(id);
  target.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const [{ move, drop, click }, over] = [begin(start), new AbortController()];
    let hasMoved = false;
    target.setPointerCapture(start.pointerId);
    /** @param {PointerEvent} event */
    const follow = (event) => {
      hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= SLACK;
      if (hasMoved) move(event);
    };
    const end = () => {
      over.abort();
      (hasMoved ? drop : click)?.();
    };
    target.addEventListener("pointermove", follow, { signal: over.signal });
    target.addEventListener("lostpointercapture", end, { signal: over.signal });
  });
}

/** @param {PointerEvent} start */
function selecting(start) {
  const anchor = pointOf(start).time;
  return {
    /** @param {PointerEvent} event */
    move(event) {
      const { time } = pointOf(event);
      view.selection = { from: Math.min(anchor, time), to: Math.max(anchor, time) };
      changed();
    },
    drop: () => void (view.selection && measure(view.selection)),
  };
}

/** @param {PointerEvent} start */
function panning(start) {
  const [{ from, to, scroll }, { x, y }] = [view, pointOf(start)];
  return {
    /** @param {PointerEvent} event */
    move(event) {
      const step = ((start.clientX - event.clientX) / byId("tracks").clientWidth) * (to - from);
      view.scroll = Math.max(0, scroll + start.clientY - event.clientY);
      show(from + step, to + step);
    },
    click() {
      const found = blockAt(x, y);
      if (found) void select({ strip: found.band.strip.id, ...found.block });
      else closePanel();
    },
  };
}

/** On the overview, a drag chooses what to show and a click moves there. @param {PointerEvent} start */
function choosing(start) {
  /** @param {PointerEvent} event */
  const timeOf = (event) => view.start + pointOf(event).share * view.duration;
  const [anchor, half] = [timeOf(start), (view.to - view.from) / 2];
  return {
    /** @param {PointerEvent} event */
    move: (event) => show(Math.min(anchor, timeOf(event)), Math.max(anchor, timeOf(event))),
    click: () => show(anchor - half, anchor + half),
  };
}

/** @param {WheelEvent} event */
function wheel(event) {
  event.preventDefault();
  const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
  if (event.shiftKey || Math.abs(across) > Math.abs(down)) pan((across || down) / byId("tracks").clientWidth);
  else zoom(Math.exp(down / (event.ctrlKey ? 100 : 400)), pointOf(event).share);
}

function focus() {
  const place = view.event?.place;
  if (place) frame(place.start, place.end);
  else if (view.selection) frame(view.selection.from, view.selection.to);
}

/** @type {Record<string, () => void>} */
const KEYS = {
  w: () => zoom(0.75, pointerShare),
  s: () => zoom(1 / 0.75, pointerShare),
  a: () => pan(-0.1),
  d: () => pan(0.1),
  arrowleft: () => pan(-0.1),
  arrowright: () => pan(0.1),
  0: () => show(view.start, view.start + view.duration),
  f: focus,
  l: () => void (view.event?.links[0] && goTo(view.event.links[0].place)),
  r: () => void measure({ from: view.from, to: view.to }),
  t() {
    view.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    applyTheme(view.theme);
    changed();
  },
  "/": () => byId("search").focus(),
  "?": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
  escape: closePanel,
};

export function listenToInput() {
  const [tracks, scroller] = [byId("tracks"), byId("scroller")];
  onDrag("tracks", (start) => (start.shiftKey ? selecting(start) : panning(start)));
  onDrag("axis", selecting);
  onDrag("overview", choosing);
  for (const id of ["tracks", "axis"]) byId(id).addEventListener("wheel", wheel, { passive: false });
  tracks.addEventListener("pointermove", (event) => {
    const { x, y, share } = pointOf(event);
    pointerShare = share;
    hover(event.buttons ? null : blockAt(x, y), event);
  });
  for (const name of ["pointerleave", "wheel"]) tracks.addEventListener(name, () => (byId("tip").hidden = true));
  tracks.addEventListener("dblclick", (event) => {
    const { x, y } = pointOf(event);
    const found = blockAt(x, y);
    if (found) frame(found.block.start, found.block.end);
  });
  scroller.addEventListener("scroll", () => {
    view.scroll = scroller.scrollTop;
    changed();
  });
  addEventListener("keydown", (event) => {
    const isElsewhere = event.target instanceof HTMLInputElement || document.querySelector("dialog[open]");
    const action = isElsewhere || event.ctrlKey || event.metaKey || event.altKey ? null : KEYS[event.key.toLowerCase()];
    if (action) event.preventDefault();
    action?.();
  });
  const buttons = { theme: KEYS.t, "help-button": KEYS["?"], measure: KEYS.r, close: closePanel };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  new ResizeObserver(changed).observe(scroller);
}
