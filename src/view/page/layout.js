// Where each group, row and strip is, from top to bottom.

/** @import { Group, Row, Strip } from "./types.js" */
/** @import { PathLane } from "./path.js" */
import { count, counted, percent } from "./format.js";
import { homeOf, outline, ranks } from "./outline.js";
import { pathLanes } from "./path.js";
import { isExported } from "./stored.js";
import { laneCount } from "./tiles.js";
import { toggle, view } from "./view.js";

/**
 * @typedef {{strip: Strip, top: number, lanes: number, laneHeight: number, isFull: boolean}} Band A strip's place in its entry.
 * @typedef {object} Entry
 * @property {"group" | "row" | "fold" | "more" | "path"} type
 * @property {string} key
 * @property {string} name
 * @property {string} note
 * @property {boolean} isOpen
 * @property {Band[]} bands
 * @property {number} top
 * @property {number} height
 * @property {boolean} [isPinned]
 * @property {boolean} [isFixed] Whether it stays at the top. A pinned row does if there is room.
 * @property {Group} [group] For a group's heading.
 * @property {PathLane} [lane] For a lane of the critical path.
 * @typedef {{entries: Entry[], fixedHeight: number, height: number}} Arrangement
 */

export const TITLE = 20;
const GAP = 2;
/** @type {Record<string, number>} */
const LANE_HEIGHTS = { switch: 9, sample: 12, counter: 26, frame: 30, code: 15 };
/** More CPUs than this begin folded, and so do the counters of more groups than this. */
const FEW_CPUS = 16;
const FEW_GROUPS = 8;
/** A folded group shows two strips, but with no more ranks than this each shows all that it offers. */
const FEW_RANKS = 3;
/** Pinned rows may keep this share of the tracks' height. */
const PINNED_SHARE = 0.55;

/**
 * Whether it is in the fold at the bottom.
 * @param {Group} group
 */
const isAside = (group) => group.idle || (outline.isJob && group.rank === null);

/**
 * A job's groups are in order of their ranks, so one further down the list shows that there are more than a few.
 * @param {Group} group
 */
const summaryOf = ({ summary }) =>
  outline.isJob && (outline.groups[FEW_RANKS]?.rank ?? null) === null ? summary : summary.slice(0, 2);

/** @param {Group} group */
function beginsOpen(group) {
  if (group.rows[0].strips[0].kind === "cpu") return group.rows.length <= FEW_CPUS && outline.files.length === 1;
  return !outline.isJob;
}

/**
 * The queue of the finding that is shown is pinned meanwhile, and folded to leave room for its thread. With many
 * processes, their counters would take most of the room.
 * @param {Row} row
 */
const beginsFolded = ({ key, strips }) =>
  String(key) === view.finding?.queue || (strips[0].kind === "counter" && outline.groups.length > FEW_GROUPS);

/**
 * Stacks strips from `top` down. A thread's state always goes beside its name.
 * @param {Strip[]} strips
 * @param {number} top
 * @param {(strip: Strip) => number} lanesOf
 */
function stack(strips, top, lanesOf, isFull = false) {
  const bands = strips.map((strip) => {
    const isState = strip.kind === "switch";
    const band = {
      strip,
      top: isState ? 6 : top,
      lanes: isState ? 1 : lanesOf(strip),
      laneHeight: LANE_HEIGHTS[strip.kind] ?? 17,
      isFull,
    };
    if (band.lanes) top = Math.max(band.top + band.lanes * band.laneHeight + GAP, isState ? TITLE : 0);
    return band;
  });
  return { bands, top: 0, height: Math.max(top, TITLE) + 1 };
}

/**
 * @param {Row} row
 * @param {string} note
 * @param {number} maxLanes For each strip. With 0, the row is folded.
 * @returns {Entry}
 */
function rowEntry(row, note, isPinned = false, maxLanes = Infinity) {
  const key = String(row.key);
  const [isOpen, isFull] = [view.toggled.has(key) === beginsFolded(row) && maxLanes > 0, view.full.has(key)];
  // The code says what the samples do, so they are shown only with all its frames.
  const hidesSamples = !isFull && row.strips.some(({ kind }) => kind === "code");
  const all = row.strips.filter(({ kind }) => !(hidesSamples && kind === "sample"));
  const strips = isOpen ? all : [all.find(({ kind }) => !["switch", "projection"].includes(kind)) ?? all[0]];
  // A row's only strip goes beside its name.
  const top = strips.length === 1 ? GAP : TITLE;
  const placed = stack(strips, top, (strip) => (isOpen ? Math.min(laneCount(strip, isFull), maxLanes) : 1), isFull);
  return { type: "row", key, name: row.name, note, isOpen, isPinned, ...placed };
}

/**
 * @param {"fold" | "more"} type
 * @param {string} key
 * @param {string} name
 * @returns {Entry}
 */
const heading = (type, key, name) => ({
  type,
  key,
  name,
  note: "",
  isOpen: view.toggled.has(key),
  ...stack([], 0, () => 0),
});

/**
 * @param {string} key
 * @param {number} number
 * @param {string} what
 * @returns {Entry[]}
 */
function leftOut(key, number, what) {
  const name = `${count(number)} more ${what}${isExported ? " were left out" : ""}`;
  return number ? [{ ...heading("more", key, name), note: isExported ? "" : "show more" }] : [];
}

/**
 * @param {Group} group
 * @param {Set<string>} pinned
 * @returns {Entry[]}
 */
function groupEntries(group, pinned) {
  const { key, name, note } = group;
  const isOpen = beginsOpen(group) !== view.toggled.has(key);
  const summary = isOpen ? [] : summaryOf(group).flatMap((id) => homeOf(id)?.strip ?? []);
  /** @type {Entry} */
  const top = {
    type: "group",
    key,
    name,
    note,
    isOpen,
    group,
    ...stack(summary, summary.length > 2 ? TITLE : GAP, (strip) =>
      strip.kind === "range" ? Math.min(strip.lanes, 2) : 1,
    ),
  };
  if (!isOpen) return [top];
  /** @param {boolean} idle */
  const rows = (idle) =>
    group.rows
      .filter((row) => row.idle === idle && !pinned.has(String(row.key)))
      .map((row) => rowEntry(row, outline.isJob && group.rank !== null ? `rank ${group.rank}, ${row.note}` : row.note));
  const [idle, more] = [group.rows.filter((row) => row.idle).length, leftOut(`m${key}`, group.more, "threads")];
  if (!idle) return [top, ...rows(false), ...more];
  const fold = heading("fold", `i${key}`, counted(idle + group.more, "idle thread"));
  return [top, ...rows(false), fold, ...(fold.isOpen ? [...rows(true), ...more] : [])];
}

/** @returns {Entry[]} */
function pathEntries() {
  const lanes = pathLanes();
  const whole = lanes.reduce((sum, { time }) => sum + time, 0);
  return lanes.map((lane) => {
    const [row, share] = [homeOf(lane.strip ?? -1)?.row, percent(lane.time, whole)];
    const name = `${share} ${row?.name ?? "other threads"}`;
    return { ...heading("fold", `p${lane.strip}`, name), type: "path", note: row?.note ?? "", isPinned: true, lane };
  });
}

/**
 * If they do not fit, each strip shows fewer lanes, and at last each row is folded.
 * @param {Set<string>} pinned
 * @param {number} room
 * @returns {Entry[]}
 */
function pinnedEntries(pinned, room) {
  const homes = [...pinned].flatMap((key) => (key && homeOf(Number(key))) || []);
  /** @param {number} maxLanes */
  const cutTo = (maxLanes) => homes.map(({ row, group }) => rowEntry(row, row.note || group.name, true, maxLanes));
  const tries = [Infinity, 4, 2, 1].map(cutTo);
  return tries.find((entries) => entries.reduce((sum, { height }) => sum + height, 0) <= room) ?? cutTo(0);
}

/**
 * The critical path and the pinned entries come first, and then the rank that stands out.
 * @param {number} room The height of the tracks.
 * @returns {Arrangement}
 */
export function arrange(room) {
  const pinned = new Set([view.finding?.queue ?? "", ...view.pinned]);
  const entries = pathEntries();
  entries.push(...pinnedEntries(pinned, PINNED_SHARE * room - entries.length * (TITLE + 1)));
  /** @param {Group} group */
  const isOdd = (group) => Number(Boolean(ranks.get(group.rank)?.remark));
  const [busy, idle] = [false, true].map((isIdle) => outline.groups.filter((group) => isAside(group) === isIdle));
  const more = leftOut("more", outline.moreGroups, "processes");
  for (const group of busy.sort((a, b) => isOdd(b) - isOdd(a)))
    for (const entry of groupEntries(group, pinned)) entries.push(entry);
  if (idle.length)
    entries.push(
      heading(
        "fold",
        "idle",
        outline.isJob
          ? `${count(idle.length)} idle or with no rank`
          : counted(idle.length, "idle process", "idle processes"),
      ),
    );
  for (const group of view.toggled.has("idle") ? idle : [])
    for (const entry of groupEntries(group, pinned)) entries.push(entry);
  entries.push(...more);
  let [height, fixedHeight] = [0, 0];
  for (const entry of entries) {
    entry.top = height;
    height += entry.height;
    entry.isFixed = entry.isPinned && height <= PINNED_SHARE * room;
    if (entry.isFixed) fixedHeight = height;
  }
  return { entries, fixedHeight, height };
}

/**
 * Opens whatever hides a strip. A folded group that shows the strip stays folded if `mayStayFolded`.
 * @param {number} id
 */
export function unfold(id, mayStayFolded = false) {
  const home = homeOf(id);
  if (!home) return;
  const { group, row, strip } = home;
  if (strip.kind === "sample") toggle("full", String(row.key), true);
  toggle("toggled", String(row.key), beginsFolded(row));
  if (!(mayStayFolded && summaryOf(group).includes(id) && strip.lanes === 1))
    toggle("toggled", group.key, !beginsOpen(group));
  if (row.idle) toggle("toggled", `i${group.key}`, true);
  if (isAside(group)) toggle("toggled", "idle", true);
}
