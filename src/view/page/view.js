// What is being looked at. It is kept in the URL, so a view can be reloaded or shared.

/** @import { Detail, Span } from "./api.js" */

const SHORTEST = 20;

export const view = {
  /** The span of the whole recording. */
  start: 0,
  duration: 1,
  from: 0,
  to: 1,
  /** The keys of the groups, rows and folds that the user has opened or closed. @type {Set<string>} */
  toggled: new Set(),
  /** The keys of the pinned rows. @type {Set<string>} */
  pinned: new Set(),
  /** @type {Span | null} */
  selection: null,
  /** @type {Detail | null} */
  event: null,
  /** Events whose names lack this text are dimmed. */
  search: "",
  theme: "",
  scroll: 0,
};

let draw = () => {};
let isDue = false;
let saving = 0;

/** @param {() => void} drawing Called at most once a frame, after a change. */
export function onChange(drawing) {
  draw = drawing;
}

export function changed() {
  clearTimeout(saving);
  saving = setTimeout(save, 150);
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/**
 * Shows a span, or the nearest to it that is inside the recording.
 * @param {number} from
 * @param {number} to
 */
export function show(from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST), view.duration);
  view.from = Math.min(Math.max((from + to - length) / 2, view.start), view.start + view.duration - length);
  view.to = view.from + length;
  changed();
}

/**
 * @param {number} factor Under 1 zooms in.
 * @param {number} share How far across the view the moment is that stays still.
 */
export function zoom(factor, share) {
  const length = view.to - view.from;
  const [still, next] = [view.from + share * length, Math.max(length * factor, SHORTEST)];
  show(still - share * next, still + (1 - share) * next);
}

/** @param {number} share Of the view's length. */
export function pan(share) {
  const step = share * (view.to - view.from);
  show(view.from + step, view.to + step);
}

/**
 * Fills most of the view with a span.
 * @param {number} from
 * @param {number} to
 */
export function frame(from, to) {
  const margin = to > from ? (to - from) / 8 : (view.to - view.from) / 20;
  show(from - margin, to + margin);
}

/**
 * @param {number} time
 * @param {number} width
 */
export const xOf = (time, width) => ((time - view.from) / (view.to - view.from)) * width;

/**
 * @param {Set<string>} set
 * @param {string} key
 */
export function toggle(set, key) {
  if (!set.delete(key)) set.add(key);
  changed();
}

function save() {
  const place = view.event?.place;
  const fields = {
    at: `${Math.round(view.from)}_${Math.round(view.to)}`,
    scroll: view.scroll ? String(Math.round(view.scroll)) : "",
    toggled: [...view.toggled].join("_"),
    pinned: [...view.pinned].join("_"),
    selection: view.selection ? `${Math.round(view.selection.from)}_${Math.round(view.selection.to)}` : "",
    event: place ? [place.strip, place.label, place.start, place.end].join("_") : "",
    search: view.search,
    theme: view.theme,
  };
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`);
}

/**
 * Restores the view from the URL, and ignores any part of it that is invalid.
 * @returns {number[] | null} The strip, label, start and end of the event that was selected.
 */
export function load() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} key */
  const list = (key) => fields.get(key)?.split("_") ?? [];
  /** @type {(key: string, length: number) => number[] | null} */
  const numbers = (key, length) => {
    const found = list(key).map(Number);
    return found.length === length && found.every((number) => Number.isSafeInteger(number) && number >= 0)
      ? found
      : null;
  };
  const [from, to] = numbers("at", 2) ?? [view.start, view.start + view.duration];
  const selection = numbers("selection", 2);
  view.selection = selection && selection[0] < selection[1] ? { from: selection[0], to: selection[1] } : null;
  view.toggled = new Set(list("toggled"));
  view.pinned = new Set(list("pinned"));
  view.search = fields.get("search") ?? "";
  view.theme = ["light", "dark"].find((theme) => theme === fields.get("theme")) ?? "";
  view.scroll = numbers("scroll", 1)?.[0] ?? 0;
  show(from, to);
  return numbers("event", 4);
}
