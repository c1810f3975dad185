// What the panel can show of a selected span: the tables of `trace stats`, flame graphs, the critical path and SQL.

/** @import { Flame, Table } from "./types.js" */
/** @import { Reply } from "./remote.js" */
import { ask } from "./api.js";
import { element } from "./dom.js";
import { describeEvidence, shownFinding } from "./findings.js";
import { flameGraph } from "./flame.js";
import { counted, duration } from "./format.js";
import { scope } from "./navigation.js";
import { hasStrip, outline } from "./outline.js";
import { EVIDENCE_TAB, PATH_TAB, shownPath } from "./path.js";
import { queryPane } from "./query.js";
import { remote, whenAnswered } from "./remote.js";
import { isExported } from "./stored.js";
import { tabulate } from "./table.js";
import { view } from "./view.js";

export const CHANGES_TAB = "changes";
export const QUERY_TAB = "sql";

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {() => {sources: unknown[], build: () => (Node | string)[]}} open It is built again when a source changes.
 */

const [askForReports, askForFlame, askForChanges] = [remote("reports"), remote("flame"), remote("table")];

/**
 * @template Answer
 * @param {Reply<Answer>} reply
 * @param {(answer: Answer) => (Node | string)[]} describe
 */
const showing = (reply, describe) => ({ sources: [reply], build: () => whenAnswered(reply, describe) });

/** @param {Table} first */
function steerable(first) {
  const fields = { ...scope(), report: first.name };
  return tabulate(first, (page) => ask("table", { ...fields, ...page }));
}

/**
 * @param {string} name
 * @param {string} title
 * @param {{blocked?: boolean, trace?: number, against?: number}} fields
 * @returns {Tab}
 */
function flameTab(name, title, fields) {
  /** @param {Flame} flame */
  const describe = (flame) =>
    flameGraph(flame, fields.blocked ? duration : (total) => counted(total, "sample"), fields.against === 1 ? -1 : 1);
  return { name, title, open: () => showing(askForFlame({ ...scope(), ...fields }), describe) };
}

/** @param {() => Node[]} above */
function pathPane(above) {
  const reply = shownPath() ?? {};
  const path = showing(reply, (found) =>
    found ? tabulate(found.table, null) : [element("p", "faint", "No thread has events in this span.")],
  );
  return {
    sources: [reply, shownFinding(), view.finding, view.hidesFindings],
    build: () => [...above(), ...path.build()],
  };
}

/** @returns {Tab[]} */
function comparisonTabs(hasSamples = true) {
  /** @param {Table} table */
  const describe = (table) => [element("p", "lead", table.note ?? ""), ...steerable({ ...table, note: null })];
  return [
    { name: CHANGES_TAB, title: "What changed", open: () => showing(askForChanges({ report: CHANGES_TAB }), describe) },
    ...(hasSamples ? [flameTab("new-flame", "New flame graph, by change", { trace: 1, against: 0 })] : []),
    ...(hasSamples ? [flameTab("old-flame", "Old flame graph, by change", { trace: 0, against: 1 })] : []),
  ];
}

/** What the outline says that the trace has. */
let known = { outline, hasSamples: false, hasWaits: false };

/**
 * The tabs for the selection, and the one that is open. Until the reports have arrived, that may be none.
 * @returns {{tabs: Tab[], current: Tab | undefined, reports: Reply<Table[]>}}
 */
export function selectionTabs() {
  if (known.outline !== outline)
    known = {
      outline,
      hasSamples: hasStrip(({ kind }) => kind === "sample"),
      hasWaits: hasStrip(({ isBlocking }) => isBlocking),
    };
  const reports = askForReports(scope());
  const tables = (reports.answer ?? [])
    .filter(({ name }) => outline.isJob || name !== "rank_sum")
    .map((table) => ({
      name: table.name,
      title: table.title,
      open: () => ({ sources: [table], build: () => steerable(table) }),
    }));
  const tabs = [
    ...(view.finding
      ? [{ name: EVIDENCE_TAB, title: "The finding's evidence", open: () => pathPane(describeEvidence) }]
      : []),
    ...(outline.files.length === 2 ? comparisonTabs(known.hasSamples) : []),
    { name: PATH_TAB, title: "Critical path", open: () => pathPane(() => []) },
    ...(known.hasSamples ? [flameTab("flame", "Flame graph", {})] : []),
    ...(known.hasWaits ? [flameTab("blocked-flame", "Flame graph of waits", { blocked: true })] : []),
    ...tables,
    ...(isExported ? [] : [{ name: QUERY_TAB, title: "SQL", open: () => ({ sources: [], build: () => queryPane }) }]),
  ];
  return { tabs, current: tabs.find(({ name }) => name === view.tab) ?? tables[0], reports };
}
