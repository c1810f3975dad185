// Stands in for the server in a page from `trace export`, with the answers that are stored in the page.
//
// The timeline is stored as one tile at the finest detail that fits. Coarser ones are merged from it here.

/** @import { Answers, Bounds, Flame, Place, Span, Table, Tile } from "./types.js" */

/**
 * @typedef {Pick<Answers, "outline" | "overview" | "ranks" | "findings" | "reports">} Whole
 * @typedef {{tile: Tile, answers: Whole & {flames: Flame[], paths: Record<string, Answers["path"]>, folded: string[]}}} Stored
 */

/** A block is six numbers: its start, length, label, count, amount and flags. */
const BLOCK = 6;
const HITCH = 2;
const MAX_BARS = 40;
const MAX_LISTED = 1000;

const packed = document.getElementById("stored")?.textContent;
export const isExported = packed !== undefined;

/** @returns {Promise<Stored>} */
function unpack() {
  const text = atob(packed ?? "");
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const stored = /** @type {Stored} */ (isExported ? await unpack() : null);
const strips = new Map(
  stored?.answers.outline.groups.flatMap(({ rows }) =>
    rows.flatMap((row) => row.strips.map((strip) => [strip.id, strip])),
  ),
);

/** A sentence on each thing that the export left out. */
export const folded = stored?.answers.folded ?? [];

/**
 * @param {number[]} lane
 * @param {Span} span
 * @param {number} small Neighbours are merged into blocks up to this long.
 * @param {boolean} keepsHighest
 */
function merged(lane, { from, to }, small, keepsHighest) {
  /** @type {number[]} */
  const blocks = [];
  for (let at = 0, longest = 0; at < lane.length && lane[at] <= to; at += BLOCK) {
    const [end, last] = [lane[at] + lane[at + 1], blocks.length - BLOCK];
    if (end < from) continue;
    if (last < 0 || Math.max(end - blocks[last], blocks[last + 1]) > small) {
      blocks.push(...lane.slice(at, at + BLOCK));
      longest = lane[at + 1];
      continue;
    }
    blocks[last + 1] = Math.max(blocks[last + 1], end - blocks[last]);
    if (lane[at + 1] > longest) [longest, blocks[last + 2]] = [lane[at + 1], lane[at + 2]];
    blocks[last + 3] += lane[at + 3];
    blocks[last + 4] = keepsHighest ? Math.max(blocks[last + 4], lane[at + 4]) : blocks[last + 4] + lane[at + 4];
    blocks[last + 5] |= lane[at + 5];
  }
  return blocks;
}

/** @param {Span & {pixels: number, strips: number[]}} fields */
function tile(fields) {
  const small = (3 * (fields.to - fields.from)) / fields.pixels;
  /** @param {number} id */
  const lanes = (id) =>
    (stored.tile.strips[id] ?? []).map((lane) => merged(lane, fields, small, strips.get(id)?.kind === "counter"));
  /** @type {Tile} */
  const made = { pending: false, strips: Object.fromEntries(fields.strips.map((id) => [id, lanes(id)])), labels: {} };
  for (const lane of Object.values(made.strips).flat())
    for (let at = 2; at < lane.length; at += BLOCK) made.labels[lane[at]] = stored.tile.labels[lane[at]];
  return made;
}

/**
 * The blocks of the first of these ways to match that finds any, in order of time.
 * @param {((name: string) => boolean)[]} tests
 */
function find(...tests) {
  const named = Object.entries(stored.tile.labels);
  const lit =
    tests
      .map((test) => named.filter(([, { name }]) => test(name)).map(([id]) => Number(id)))
      .find((ids) => ids.length) ?? [];
  const [wanted, places] = [new Set(lit), /** @type {(Place & {flags: number})[]} */ ([])];
  for (const { id, kind } of strips.values()) {
    for (const lane of ["switch", "projection", "counter", "cpu"].includes(kind)
      ? []
      : (stored.tile.strips[id] ?? [])) {
      for (let at = 0; at < lane.length; at += BLOCK) {
        if (!wanted.has(lane[at + 2]) || (lane[at + 3] > 1 && kind !== "code")) continue;
        const label = stored.tile.labels[lane[at + 2]];
        // A blocking call is in its own strip, and again at the foot of the code that made it.
        if (kind === "code" && label.module === undefined) continue;
        places.push({
          strip: id,
          label: lane[at + 2],
          start: lane[at],
          end: lane[at] + lane[at + 1],
          name: label.name,
          flags: lane[at + 5],
        });
      }
    }
  }
  return { kind: places.length ? "event" : "", lit, places: places.sort((a, b) => a.start - b.start) };
}

/**
 * The hitches, or the rows of a thread, a process or a rank. It is null if the text asks for none of those.
 * @param {string} text
 */
function findSpecial(text) {
  const { groups, start, duration } = stored.answers.outline;
  if (text === "hitch") {
    const frames = find((name) => name === "frame");
    return { ...frames, places: frames.places.filter(({ flags }) => flags & HITCH) };
  }
  if (!/^(tid|pid|rank) \d+$/.test(text)) return null;
  const rows = groups.flatMap(({ note, rows }) =>
    note.split(", ").includes(text) ? rows.slice(0, 1) : rows.filter((row) => row.note === text),
  );
  return {
    kind: "track",
    lit: [],
    places: rows.map(({ key, name }) => ({ strip: key, label: 0, start, end: start + duration, name })),
  };
}

/** @param {string} text */
const holding = (text) => (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase());

/** @param {{text: string, at: number, rank: number, backwards: boolean}} fields */
function search({ text, at, rank, backwards }) {
  const { kind, lit, places } = findSpecial(text) ?? find(holding(text));
  /** @type {(place: Place, its: number) => number} */
  const order = (place, its) => place.start - at || its - rank;
  const next = backwards
    ? places.findLastIndex((...one) => order(one[0], one[1]) < 0)
    : places.findIndex((...one) => order(one[0], one[1]) > 0);
  const found = next >= 0 ? next : backwards ? places.length - 1 : 0;
  return { count: places.length, kind, lit, number: found + 1, rank: found, place: places[found] ?? null };
}

/** @param {Span & Partial<Bounds> & {name: string, at?: number}} fields */
function instances({ name, at, from, to, shortest = 0, longest = Infinity }) {
  const { kind, lit, places } =
    findSpecial(name) ?? find((its) => its === name || its.startsWith(`${name} (`), holding(name));
  /** @param {Place} place */
  const length = (place) => place.end - place.start;
  const all = places.filter((place) => place.end >= from && place.start <= to).sort((a, b) => length(b) - length(a));
  const [least, most] = all.length ? [length(all[all.length - 1]), length(all[0])] : [0, -1];
  const ratio = ((most + 1) / Math.max(least, 1)) ** (1 / MAX_BARS);
  const bars = [];
  for (let low = least; low <= most;) {
    const next = Math.max(low + 1, Math.ceil(low * ratio));
    bars.push({
      shortest: low,
      longest: next - 1,
      count: all.filter((one) => length(one) >= low && length(one) < next).length,
    });
    low = next;
  }
  const inBounds = all.filter((place) => length(place) >= shortest && length(place) <= longest);
  const total = all.reduce((sum, place) => sum + length(place), 0);
  return {
    kind,
    lit,
    count: all.length,
    total,
    bars,
    inBounds: inBounds.length,
    isPartial: !findSpecial(name) && !all.some((place) => place.name.startsWith(name)),
    picked: all.find(({ start }) => start === at) ?? null,
    longest: inBounds.slice(0, MAX_LISTED),
  };
}

/** @param {Span & {strip: number, label: number}} fields */
function event({ strip, label, from, to }) {
  const row = stored.answers.outline.groups.flatMap(({ rows }) => rows).find(({ key }) => key === strip && !label);
  const place = { strip, label, start: from, end: to, name: row?.name ?? stored.tile.labels[label]?.name ?? "" };
  const block = stored.tile.strips[strip]?.flatMap((lane) => merged(lane, { from, to }, -1, false)) ?? [];
  let [length, count] = [-1, 1];
  for (let at = 0; at < block.length; at += BLOCK)
    if (block[at + 2] === label && block[at] >= from && block[at] + block[at + 1] <= to && block[at + 1] > length)
      [place.start, place.end, length, count] = [block[at], block[at] + block[at + 1], block[at + 1], block[at + 3]];
  const isMerged = count > 1 && strips.get(strip)?.kind !== "code";
  const note = isMerged ? `This is ${count} events that the export merged. It has the name of the longest.` : null;
  const kind = row ? "track" : (strips.get(strip)?.name ?? "");
  // The page does not know when a row began and ended.
  if (row) place.end = place.start;
  return { place, kind, open: false, owners: {}, args: {}, attributes: {}, stack: [], links: [], note };
}

/**
 * @param {{report: string, sort?: string, filter?: string, skip?: number, rows?: number}} fields
 * @returns {Table}
 */
function table({ report, sort = "", filter = "", skip = 0, rows: count = 100 }) {
  const all = stored.answers.reports.find(({ name }) => name === report) ?? stored.answers.reports[0];
  const [column, sign] = [all.columns.indexOf(sort.replace(/:\w+$/, "")), sort.endsWith(":asc") ? 1 : -1];
  /** @type {(a: number, b: number) => number} */
  const compare = (a, b) =>
    all.numeric[column]
      ? (all.values?.[a][column] ?? -1e300) - (all.values?.[b][column] ?? -1e300)
      : all.rows[a][column].localeCompare(all.rows[b][column]);
  /** @param {number} row */
  const names = (row) => [
    ...all.rows[row].filter((_, place) => !all.numeric[place]),
    ...Object.values(all.wholeNames[row]),
  ];
  const order = [...all.rows.keys()].filter((row) => !filter || names(row).some(holding(filter)));
  const page = (column < 0 ? order : order.sort((a, b) => sign * compare(a, b))).slice(skip, skip + count);
  /** @type {<Item>(list: Item[]) => Item[]} */
  const pick = (list) => page.map((row) => list[row]);
  const note = [all.note, all.more && `the export has only the first ${all.rows.length} rows`]
    .filter(Boolean)
    .join("; ");
  return {
    ...all,
    rows: pick(all.rows),
    wholeNames: pick(all.wholeNames),
    subjects: pick(all.subjects),
    starts: pick(all.starts),
    more: skip + count < order.length,
    note,
  };
}

/** @param {Span} span */
function path({ from, to }) {
  const found = stored.answers.paths[`${from}_${to}`];
  if (found === undefined)
    throw new Error("An exported page has the critical path only of all its time, and of its first findings.");
  return found;
}

/** @type {{[Name in keyof Answers]?: (fields: any) => Answers[Name]}} */
const ROUTES = {
  tile,
  search,
  instances,
  event,
  table,
  outline: () => stored.answers.outline,
  overview: () => stored.answers.overview,
  ranks: () => stored.answers.ranks,
  findings: () => stored.answers.findings,
  path,
  reports: () => stored.answers.reports.map(({ name }) => table({ report: name })),
  flame: ({ blocked }) => stored.answers.flames[blocked ? 1 : 0],
};

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} fields
 * @returns {Answers[Name]}
 */
export function answerFromPage(name, fields) {
  const route = ROUTES[name];
  if (!route) throw new Error("An exported page cannot answer this. Open the trace with trace view.");
  return route(fields);
}
