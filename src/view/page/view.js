// What is being looked at. Any module may read it, but only the functions here change it.

/** @import { Bounds, Detail, Instances, Span } from "./types.js" */

const SHORTEST = 20;

/**
 * @typedef {{key: string, offset: number}} Anchor The entry at the top of the tracks, and how much of it is above.
 * @typedef {{key: string, strip: number | null, lane: number}} Cursor The lane or the heading that the keys act on.
 * @typedef {{strip: number, label?: number, start?: number, end?: number}} Target A strip, or an event in one.
 * @typedef {{name: string, bounds: Bounds | null, found: Instances | null, index: number}} Subject
 */

const state = {
  /** The span of the whole recording, and the part that is in view. */
  start: 0,
  duration: 1,
  from: 0,
  to: 1,
  /** It is kept by entry, since rows above may grow. @type {Anchor | null} */
  scroll: null,
  /** What is yet to be scrolled into sight. @type {Target | Cursor | null} */
  revealing: null,
  /** The keys of the groups, rows and folds that the user has opened or closed. @type {ReadonlySet<string>} */
  toggled: new Set(),
  /** The keys of the pinned rows. @type {ReadonlySet<string>} */
  pinned: new Set(),
  /** The keys of the rows whose code has every frame. @type {ReadonlySet<string>} */
  full: new Set(),
  /** @type {Cursor | null} */
  cursor: null,

  /** @type {Detail | null} */
  event: null,
  /** The span that the reports are about. @type {Span | null} */
  selection: null,
  /** The report that was chosen last, which the next selection opens too. */
  tab: "",
  /** The one trace that the reports are about, or -1 for all. */
  trace: -1,
  /** The strip of the thread that the critical path starts from, or -1 for the thread that matters. */
  pathFrom: -1,
  sql: "",
  /** The name whose instances are being stepped through. @type {Readonly<Subject> | null} */
  subject: null,
  /** The finding that is shown, which of its instances, and the row of its GPU, which is pinned meanwhile.
   * @type {{number: number, index: number, queue: string} | null} */
  finding: null,

  search: "",
  /** What the search found, in words. */
  matches: "",
  /** Events are dimmed unless they have one of these labels or, with none, this text.
   * @type {{labels: ReadonlySet<number> | null, text: string} | null} */
  lit: null,

  theme: "",
  hidesFindings: innerWidth < 1000,
  /** In percent of the window. */
  panelHeight: 40,
};

/** @typedef {typeof state} State */

/** @type {Readonly<State>} */
export const view = state;

let [draw, save, isDue] = [() => {}, () => {}, false];

/**
 * @param {() => void} drawing Called at most once a frame.
 * @param {() => void} saving Called after each change.
 */
export function onChange(drawing, saving) {
  [draw, save] = [drawing, saving];
}

/** For when something else that is drawn has changed, as when an answer arrives. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    draw();
  });
}

/** @param {Partial<State>} changes */
function update(changes) {
  Object.assign(state, changes);
  save();
  redraw();
}

/** @returns {Span} */
export const recording = () => ({ from: view.start, to: view.start + view.duration });

/**
 * @param {number} time
 * @param {number} width
 */
export const xOf = (time, width) => ((time - view.from) / (view.to - view.from)) * width;

/**
 * Shows a span, or the nearest to it that is inside the recording.
 * @param {number} from
 * @param {number} to
 */
export function show(from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST), view.duration);
  const start = Math.min(Math.max((from + to - length) / 2, view.start), recording().to - length);
  update({ from: start, to: start + length });
}

/**
 * A view of the whole recording stays whole as that grows, and a view of its end moves on with it.
 * @param {number} start
 * @param {number} duration
 */
export function setRecording(start, duration) {
  const [length, isAtEnd] = [view.to - view.from, view.to >= recording().to - 1];
  const isWhole = isAtEnd && view.from <= view.start + 1;
  update({ start, duration: Math.max(duration, 1) });
  const to = isAtEnd ? recording().to : view.to;
  show(isWhole ? start : to - length, to);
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
 * @param {Anchor | null} scroll
 * @param {boolean} isRevealing Whether this is a step towards what is to be revealed, which may move again.
 */
export const scrollTo = (scroll, isRevealing = false) =>
  update({ scroll, revealing: isRevealing ? view.revealing : null });

/** @param {Target} target */
export const bringIntoSight = (target) => update({ revealing: target });

/** @param {Cursor} cursor */
export const moveCursor = (cursor) => update({ cursor, revealing: cursor });

export const dropCursor = () => update({ cursor: null });

/**
 * @param {"toggled" | "pinned" | "full"} set
 * @param {string} key
 * @param {boolean} isIn By default, the opposite of what it is.
 */
export function toggle(set, key, isIn = !view[set].has(key)) {
  const keys = new Set(view[set]);
  if (isIn) keys.add(key);
  else keys.delete(key);
  update({ [set]: keys });
}

/** With no subject, the search is what is lit. */
const withoutSubject = () => ({ subject: null, lit: view.subject ? null : view.lit });

/**
 * @param {Detail | null} event
 * @param {boolean} isStep Whether it was reached from the panel, which then stays as it is.
 */
export const selectEvent = (event, isStep) =>
  update(isStep ? { event } : { event, selection: null, finding: null, ...withoutSubject() });

/**
 * @param {Span} selection
 * @param {Partial<Pick<State, "tab" | "pathFrom" | "finding" | "trace">>} about
 */
export const selectSpan = (selection, about = {}) =>
  update({ selection, event: null, finding: null, pathFrom: -1, ...withoutSubject(), ...about });

/** @param {string} tab */
export const openTab = (tab) => update({ tab });

/** @param {number} trace */
export const chooseTrace = (trace) => update({ trace, pathFrom: -1 });

/** @param {string} sql */
export const runQuery = (sql) => update({ sql });

/**
 * @param {{kind: string, lit: number[] | null}} found
 * @param {string} text
 */
const litBy = ({ kind, lit }, text) =>
  kind === "event" || kind === "function" ? { labels: lit && new Set(lit), text } : null;

/** @param {Subject} subject */
export const setSubject = (subject) => update({ subject, lit: subject.found && litBy(subject.found, subject.name) });

/** @param {number} index */
export const stepSubjectTo = (index) => update({ subject: view.subject && { ...view.subject, index } });

export const closeSubject = () => update({ ...withoutSubject(), event: view.selection ? null : view.event });

export const closePanel = () => update({ event: null, selection: null, finding: null, ...withoutSubject() });

/** @param {string} search */
export const typeSearch = (search) =>
  update({ search, matches: "", lit: search ? { labels: null, text: search } : null });

/**
 * @param {string} matches
 * @param {{kind: string, lit: number[] | null}} found
 */
export const foundBySearch = (matches, found) => update({ matches, subject: null, lit: litBy(found, view.search) });

/** @param {string} theme */
export const setTheme = (theme) => update({ theme });

export const toggleFindings = () => update({ hidesFindings: !view.hidesFindings });

/** @param {number} percent */
export const resizePanel = (percent) => update({ panelHeight: Math.round(Math.min(Math.max(percent, 15), 80)) });

/** @param {Partial<State> & Span} saved From an address. */
export function restore(saved) {
  update({ ...saved, event: null, subject: null, revealing: null, cursor: null });
  update({ lit: view.search ? { labels: null, text: view.search } : null });
  show(saved.from, saved.to);
  resizePanel(view.panelHeight);
}
