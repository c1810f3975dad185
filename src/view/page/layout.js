// Where each group, row and strip is, from top to bottom.

/** @import { Group, Row, Strip } from "./api.js" */
import { counted } from "./format.js";
import { view } from "./view.js";

/**
 * @typedef {{strip: Strip, top: number, lanes: number, laneHeight: number}} Band A strip's place in its entry.
 * @typedef {object} Entry
 * @property {"group" | "row" | "fold"} type
 * @property {string} key
 * @property {string} name
 * @property {string} note
 * @property {boolean} isOpen
 * @property {boolean} isPinned
 * @property {number} top
 * @property {number} height
 * @property {Band[]} bands
 */

const TITLE = 20;
const GAP = 2;
/** @type {Record<string, number>} */
const LANE_HEIGHTS = { switch: 9, sample: 12, counter: 26 };
/** More CPUs than this begin collapsed. */
const FEW_CPUS = 16;

/** @type {Group[]} */
let groups = [];

/** @param {Group[]} all */
export function setGroups(all) {
  groups = all;
}

/** @param {Group} group */
const beginsOpen = (group) => !(group.rows.length > FEW_CPUS && group.rows[0].strips[0].kind === "cpu");

/**
 * @param {Row} row
 * @param {string} key
 * @param {string} note
 * @returns {Entry}
 */
function rowEntry(row, key, note) {
  const isOpen = !view.toggled.has(key);
  // A thread's state, or a row's only strip, goes beside its name.
  let top = row.strips[0].kind === "switch" || row.strips.length === 1 || !isOpen ? GAP : TITLE;
  const main = row.strips.find((strip) => !["switch", "projection"].includes(strip.kind)) ?? row.strips[0];
  const bands = (isOpen ? row.strips : [main]).map((strip) => {
    const isState = strip.kind === "switch";
    const band = {
      strip,
      top: isState ? 6 : top,
      lanes: isOpen && !isState ? strip.lanes : 1,
      laneHeight: LANE_HEIGHTS[strip.kind] ?? 17,
    };
    top = Math.max(band.top + band.lanes * band.laneHeight + GAP, TITLE);
    return band;
  });
  return {
    type: "row",
    key,
    name: row.name,
    note,
    isOpen,
    isPinned: view.pinned.has(key),
    top: 0,
    height: top + 1,
    bands,
  };
}

/**
 * @param {"group" | "fold"} type
 * @param {string} key
 * @param {string} name
 * @param {string} note
 * @param {boolean} isOpen
 * @returns {Entry}
 */
const heading = (type, key, name, note, isOpen) => ({
  type,
  key,
  name,
  note,
  isOpen,
  isPinned: false,
  top: 0,
  height: TITLE + 1,
  bands: [],
});

/**
 * @param {Group} group
 * @param {number} number
 * @param {Entry[]} entries
 */
function addGroup(group, number, entries) {
  const key = `g${number}`;
  const isOpen = beginsOpen(group) !== view.toggled.has(key);
  entries.push(heading("group", key, group.name, group.note, isOpen));
  if (!isOpen) return;
  /** @param {boolean} idle */
  const addRows = (idle) =>
    group.rows.forEach((row, place) => {
      const rowKey = `${number}.${place}`;
      if (row.idle === idle && !view.pinned.has(rowKey)) entries.push(rowEntry(row, rowKey, row.note));
    });
  addRows(false);
  const idle = group.rows.filter((row) => row.idle).length;
  if (idle)
    entries.push(heading("fold", `i${number}`, counted(idle, "idle thread"), "", view.toggled.has(`i${number}`)));
  if (view.toggled.has(`i${number}`)) addRows(true);
}

/** @returns {{entries: Entry[], pinnedHeight: number, height: number}} Pinned entries come first. */
export function arrange() {
  /** @type {Entry[]} */
  const entries = [];
  for (const key of view.pinned) {
    const [group, row] = key.split(".").map(Number);
    const found = groups[group]?.rows[row];
    if (found) entries.push(rowEntry(found, key, found.note || groups[group].name));
  }
  const pinnedHeight = entries.reduce((sum, entry) => sum + entry.height, 0);
  groups.forEach((group, number) => group.idle || addGroup(group, number, entries));
  const idle = groups.filter((group) => group.idle).length;
  if (idle)
    entries.push(
      heading("fold", "idle", counted(idle, "idle process", "idle processes"), "", view.toggled.has("idle")),
    );
  if (view.toggled.has("idle")) groups.forEach((group, number) => group.idle && addGroup(group, number, entries));
  let height = 0;
  for (const entry of entries) {
    entry.top = height;
    height += entry.height;
  }
  return { entries, pinnedHeight, height };
}

/**
 * Opens whatever hides a strip.
 * @param {number} id
 */
export function unfold(id) {
  groups.forEach((group, number) =>
    group.rows.forEach((row, place) => {
      if (!row.strips.some((strip) => strip.id === id)) return;
      view.toggled.delete(`${number}.${place}`);
      if (beginsOpen(group)) view.toggled.delete(`g${number}`);
      else view.toggled.add(`g${number}`);
      if (row.idle) view.toggled.add(`i${number}`);
      if (group.idle) view.toggled.add("idle");
    }),
  );
}
