// The findings of `trace analyze`, beside the timeline. A click goes to the worst instance of one.

/** @import { Answers, Finding } from "./types.js" */
import { ask, attempt } from "./api.js";
import { button, byId, element, prose, render } from "./dom.js";
import { duration } from "./format.js";
import { showFinding } from "./navigation.js";
import { outline } from "./outline.js";
import { stepper } from "./stepper.js";
import { redraw, view } from "./view.js";

/** The analysis needs about 700 bytes for each thread, so past this many it waits to be asked for. */
const MANY_THREADS = 100_000;

/** @type {Answers["findings"] | null} */
let analysis = null;
/** The list is not replaced with this while one of its findings is shown. @type {Answers["findings"] | null} */
let latest = null;

/** Whether the user has asked for the findings of a trace with very many threads. */
let isAsked = false;

const awaitsAsking = () =>
  !isAsked && outline.groups.reduce((sum, { more }) => sum + more, outline.moreGroups) > MANY_THREADS;

export async function loadFindings() {
  if (!awaitsAsking()) latest = await ask("findings");
  redraw();
}

function askNow() {
  isAsked = true;
  redraw();
  attempt(loadFindings());
}

export const shownFinding = () => analysis?.findings[view.finding?.number ?? -1];

/** @param {number} step 1 for the next worst instance, or -1 for the one before. */
export function stepFinding(step) {
  const finding = shownFinding();
  if (!finding || !view.finding) return;
  const { length } = finding.instances;
  attempt(showFinding(finding, view.finding.number, (view.finding.index + step + length) % length));
}

/** What goes above the critical path in the panel. */
export function describeEvidence() {
  const finding = shownFinding();
  if (!finding || !view.finding) return [];
  const { cause, evidence, instances } = finding;
  const words = instances.length > 1 ? `${view.finding.index + 1} of the ${instances.length} worst instances` : "";
  return [
    ...(words ? [stepper(words, stepFinding)] : []),
    ...(view.hidesFindings ? [element("p", "lead", element("strong", "", ...prose(cause)))] : []),
    element("ul", "", ...evidence.map((line) => element("li", "", ...prose(line)))),
  ];
}

/**
 * @param {Finding} finding
 * @param {number} number
 */
function describe(finding, number) {
  const { rule, cost_ns, cause, advice } = finding;
  const made = button("", () => attempt(showFinding(finding, number, 0)));
  made.dataset.key = String(number);
  made.ariaPressed = String(number === view.finding?.number);
  made.append(
    element("div", "", element("strong", "", duration(cost_ns)), element("span", "faint", ` ${rule}`)),
    element("div", "", ...prose(cause)),
    element("div", "faint", element("strong", "", "Try: "), ...prose(advice)),
  );
  return made;
}

function describeAll() {
  if (!analysis && awaitsAsking())
    return [button("Look for findings. With this many threads, that needs a few hundred MB more.", askNow)];
  if (!analysis) return [element("p", "faint", "Looking for what cost time…")];
  const { findings, overview, verdict, notes } = analysis;
  /** @param {string} line */
  const remark = (line) => element("p", "faint", ...prose(line));
  /** @param {string[]} lines */
  const paragraph = (lines) =>
    element("p", "", ...lines.map((line) => element("div", line.startsWith(" ") ? "part" : "", ...prose(line.trim()))));
  return [
    ...findings.map(describe),
    ...overview.map(paragraph),
    ...[...(findings.length ? [] : [verdict]), ...notes, outline.linedUp].filter(Boolean).map(remark),
  ];
}

export function drawFindings() {
  if (!view.finding || !analysis) analysis = latest;
  byId("findings").hidden = view.hidesFindings;
  render(byId("findings"), [analysis, isAsked, view.finding?.number], describeAll, true);
}
