// The keys, and the header's buttons, which do what some of them do. The help is made from the same list.

import { attempt } from "./api.js";
import { currentEntry, moveAlong, moveDown } from "./cursor.js";
import { measureEvent } from "./details.js";
import { byId, element } from "./dom.js";
import { stepFinding } from "./findings.js";
import { activate } from "./names.js";
import { chooseSelected, closePanel, followLink, stepSubject } from "./navigation.js";
import { outline } from "./outline.js";
import { PATH_TAB } from "./path.js";
import { pointerShare } from "./pointer.js";
import { focusQuery } from "./query.js";
import { scrolled, scrollToPixel } from "./screen.js";
import { focusSearch, stepSearch } from "./search.js";
import { CHANGES_TAB, QUERY_TAB } from "./tabs.js";
import * as actions from "./view.js";
import { view } from "./view.js";

const LINE = 40;

/** @param {() => void} action */
const afterDrawing = (action) => requestAnimationFrame(action);

/** @param {number} factor */
function zoom(factor) {
  const place = view.cursor && view.event?.place;
  // With no pointer in use, it is the selected event that stays still.
  const share = place ? ((place.start + place.end) / 2 - view.from) / (view.to - view.from) : pointerShare;
  actions.zoom(factor, Math.min(Math.max(share, 0), 1));
}

function frameSelected() {
  const span = view.event ? { from: view.event.place.start, to: view.event.place.end } : view.selection;
  if (span) actions.frame(span.from, span.to);
}

/** @param {number} step */
function stepOn(step) {
  if (view.subject) attempt(stepSubject(step));
  else if (view.finding) stepFinding(step);
  else stepSearch(step);
}

/** @param {string} tab */
function openTab(tab) {
  if (view.selection) actions.openTab(tab);
  else actions.selectSpan({ from: view.from, to: view.to }, { tab });
}

/** @param {"pinned" | "full"} set */
function toggleRow(set) {
  const entry = currentEntry();
  if (entry?.type === "row") actions.toggle(set, entry.key);
}

/** Moves the focus from the tracks to the panel, and from there to the findings. */
function nextPart() {
  const parts = ["scroller", "list", "content", "side", "findings"].map(byId).filter((part) => part.offsetParent);
  const next = parts[(parts.findIndex((part) => part.contains(document.activeElement)) + 1) % parts.length];
  const first = ['[aria-selected], [aria-pressed="true"]', '[tabindex="0"]', "textarea, button:enabled"]
    .map((kind) => next.querySelector(kind))
    .find(Boolean);
  (next.id !== "scroller" && first instanceof HTMLElement ? first : next).focus();
}

function goBack() {
  if (view.subject && view.selection) return actions.closeSubject();
  closePanel();
  actions.typeSearch("");
  actions.dropCursor();
}

/** @param {number} pixels */
const scrollBy = (pixels) => scrollToPixel(scrolled + pixels);
const page = () => byId("scroller").clientHeight - LINE;

/**
 * Each line has its keys as the help shows them, what they do, and an action for each `KeyboardEvent.key`.
 * @type {[string, string, Record<string, (event: {shiftKey: boolean}) => void>][]}
 */
const LINES = [
  ["W, S", "Zoom in; zoom out", { w: () => zoom(0.75), s: () => zoom(1 / 0.75) }],
  [
    "A, D, ←, →",
    "Pan",
    {
      a: () => actions.pan(-0.1),
      d: () => actions.pan(0.1),
      arrowleft: () => actions.pan(-0.1),
      arrowright: () => actions.pan(0.1),
    },
  ],
  [
    "↑, ↓, Page Up, Page Down, Home, End",
    "Scroll",
    {
      arrowup: () => scrollBy(-LINE),
      arrowdown: () => scrollBy(LINE),
      pageup: () => scrollBy(-page()),
      pagedown: () => scrollBy(page()),
      home: () => scrollBy(-Infinity),
      end: () => scrollBy(Infinity),
    },
  ],
  [
    "F, 0",
    "Zoom to what is selected; show everything",
    { f: frameSelected, 0: () => actions.show(view.start, view.start + view.duration) },
  ],
  ["J, K", "Move down or up a lane", { j: () => moveDown(1), k: () => moveDown(-1) }],
  ["Comma, period", "Select the lane's previous or next event", { ",": () => moveAlong(-1), ".": () => moveAlong(1) }],
  [
    "C, P, X",
    "Fold the row or process; pin it; show all its frames",
    {
      c: () => [currentEntry() ?? []].flat().forEach(activate),
      p: () => toggleRow("pinned"),
      x: () => toggleRow("full"),
    },
  ],
  ["L", "Follow the selected event's link, or go back along it", { l: () => attempt(followLink()) }],
  ["H", "Show a histogram of the selected event's name", { h: () => attempt(chooseSelected()) }],
  [
    "R, M",
    "Reports on what is in view; on the selected event's span",
    { r: () => actions.selectSpan({ from: view.from, to: view.to }), m: () => measureEvent() },
  ],
  ["G", "Draw the critical path", { g: () => (view.event ? measureEvent(PATH_TAB) : openTab(PATH_TAB)) }],
  ["Q", "Ask in SQL", { q: () => void (openTab(QUERY_TAB), afterDrawing(focusQuery)) }],
  [
    "V",
    "Compare two traces",
    { v: () => outline.files.length === 2 && actions.selectSpan(actions.recording(), { tab: CHANGES_TAB }) },
  ],
  ["/", "Search. Enter and Shift+Enter step through the matches.", { "/": focusSearch }],
  ["N, Shift+N", "The next or previous instance or match", { n: ({ shiftKey }) => stepOn(shiftKey ? -1 : 1) }],
  ["E", "Move the focus on: tracks, each part of the panel, findings", { e: nextPart }],
  ["Arrows, Enter", "In a list, table or flame graph: move; choose. Backspace zooms a flame graph out.", {}],
  [
    "+, -",
    "Make the panel taller or shorter",
    {
      "+": () => actions.resizePanel(view.panelHeight + 10),
      "=": () => actions.resizePanel(view.panelHeight + 10),
      "-": () => actions.resizePanel(view.panelHeight - 10),
    },
  ],
  [
    "B, T",
    "Show or hide the findings; light or dark",
    {
      b: actions.toggleFindings,
      t: () => actions.setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark"),
    },
  ],
  [
    "Esc, ?",
    "Leave a text box, or close the panel and the search; this help",
    { escape: goBack, "?": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal() },
  ],
];

const KEYS = new Map(LINES.flatMap(([, , keys]) => Object.entries(keys)));

/** @param {KeyboardEvent} event */
function press(event) {
  const { target, ctrlKey, metaKey, altKey, defaultPrevented } = event;
  if (
    ctrlKey ||
    metaKey ||
    altKey ||
    defaultPrevented ||
    document.querySelector("dialog[open]") ||
    !(target instanceof Element)
  )
    return;
  if (target.matches("input, textarea, select")) {
    if (event.key !== "Escape") return;
    // The browser would also empty a search box.
    event.preventDefault();
    return (target.closest("#content") ? byId("content") : byId("scroller")).focus();
  }
  // The panel and the findings scroll themselves.
  const isTheirs = /^(Arrow(Up|Down)|Page|Home|End)/.test(event.key) && target.closest("#panes, #findings");
  const action = isTheirs ? undefined : KEYS.get(event.key.toLowerCase());
  if (action) event.preventDefault();
  action?.(event);
}

export function listenToKeys() {
  byId("keys").replaceChildren(...LINES.flatMap(([keys, what]) => [element("dt", "", keys), element("dd", "", what)]));
  addEventListener("keydown", press);
  const buttons = { theme: "t", "help-button": "?", measure: "r", compare: "v", "findings-button": "b" };
  for (const [id, key] of Object.entries(buttons))
    byId(id).addEventListener("click", (event) => KEYS.get(key)?.(event));
  byId("close").addEventListener("click", closePanel);
}
