// Keeps the view in the page's address, so that it can be bookmarked, and so that Back returns to the last one.

import { attempt } from "./api.js";
import { choose, closePanel, select } from "./navigation.js";
import { describeStrips } from "./outline.js";
import { recording, restore, view } from "./view.js";

/** Changes that come closer together than this, such as the turns of a wheel, are one step in the history. */
const PAUSE_MS = 200;
/** A change to one of these is a step in the history. Any other changes the present step. */
const STEPS = ["at", "selection", "event"];

let timer = 0;
/** Counts the addresses that have been read, so that a slow one cannot land in a later one. */
let loads = 0;
/** Whether the address is being read, or the recording is growing, so that a change is not the user's. */
let isQuiet = true;

/** @param {(number | string)[] | null | undefined} parts */
const joined = (parts) => parts?.map((part) => (typeof part === "number" ? Math.round(part) : part)).join("_") ?? "";

function write() {
  const { selection, scroll, subject, finding } = view;
  const place = view.event?.place;
  const fields = {
    at: joined([view.from, view.to]),
    scroll: joined(scroll && [scroll.key, scroll.offset]),
    toggled: joined([...view.toggled]),
    pinned: joined([...view.pinned]),
    full: joined([...view.full]),
    selection: joined(selection && [selection.from, selection.to]),
    tab: selection ? view.tab : "",
    trace: view.trace < 0 ? "" : String(view.trace),
    path: view.pathFrom < 0 ? "" : String(view.pathFrom),
    sql: view.sql,
    event: joined(place && [place.strip, place.label, place.start, place.end]),
    subject: subject?.name ?? "",
    bounds: joined(subject?.bounds && [subject.bounds.shortest, subject.bounds.longest]),
    finding: joined(finding && [finding.number, finding.index, finding.queue]),
    search: view.search,
    matches: view.matches,
    findings: view.hidesFindings ? "hidden" : "",
    panel: String(view.panelHeight),
    theme: view.theme,
  };
  const [before, after] = [
    new URLSearchParams(location.hash.slice(1)),
    new URLSearchParams(Object.entries(fields).filter(([, value]) => value)),
  ];
  const isStep = !isQuiet && STEPS.some((key) => before.get(key) !== after.get(key));
  history[isStep ? "pushState" : "replaceState"](null, "", `#${after}`);
  isQuiet = false;
}

export function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(write, PAUSE_MS);
}

/** The change that has just been made is not a step in the history. */
export function saveQuietly() {
  isQuiet = true;
  saveSoon();
}

/** Restores the view from the address, and ignores any part of that which is invalid. */
export async function loadAddress() {
  const number = ++loads;
  closePanel();
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} key */
  const list = (key) => fields.get(key)?.split("_") ?? [];
  /** @type {(key: string, length: number, from?: number) => number[] | null} */
  const numbers = (key, length, from = 0) => {
    const found = list(key)
      .slice(from, from + length)
      .map(Number);
    return found.length === length && found.every((number) => Number.isSafeInteger(number) && number >= 0)
      ? found
      : null;
  };
  const [from, to] = numbers("at", 2) ?? [recording().from, recording().to];
  const [selection, offset, event, finding] = [
    numbers("selection", 2),
    numbers("scroll", 1, 1),
    numbers("event", 4),
    numbers("finding", 2),
  ];
  const [subject, bounds] = [fields.get("subject"), numbers("bounds", 2)];
  restore({
    from,
    to,
    scroll: offset && { key: list("scroll")[0], offset: offset[0] },
    toggled: new Set(list("toggled")),
    pinned: new Set(list("pinned")),
    full: new Set(list("full")),
    selection: selection && selection[0] <= selection[1] ? { from: selection[0], to: selection[1] } : null,
    tab: fields.get("tab") ?? view.tab,
    trace: numbers("trace", 1)?.[0] ?? -1,
    pathFrom: numbers("path", 1)?.[0] ?? -1,
    sql: fields.get("sql") ?? "",
    finding: finding && { number: finding[0], index: finding[1], queue: list("finding")[2] ?? "" },
    search: fields.get("search") ?? "",
    matches: fields.get("matches")?.match(/^([\d,]+ of [\d,]+|no match)$/)?.[0] ?? "",
    hidesFindings: fields.has("at") ? fields.has("findings") : view.hidesFindings,
    panelHeight: numbers("panel", 1)?.[0] ?? view.panelHeight,
    theme: ["light", "dark"].find((theme) => theme === fields.get("theme")) ?? "",
  });
  saveQuietly();
  // A row's key is one of its strips.
  await describeStrips([...list("pinned"), list("scroll")[0], event?.[0]].map(Number).filter(Number.isSafeInteger));
  if (event && number === loads)
    await select({ strip: event[0], label: event[1], start: event[2], end: event[3] }, true);
  if (number !== loads) return;
  saveQuietly();
  if (subject) attempt(choose(subject, { bounds: bounds && { shortest: bounds[0], longest: bounds[1] }, stays: true }));
}
