// A function's source, with the samples on each line. It opens at the line that has most.

/** @import { Source } from "./types.js" */
import { element } from "./dom.js";
import { count, duration } from "./format.js";
import { view } from "./view.js";

/** This many lines are shown on either side of those that have samples. */
const CONTEXT = 60;
const MAX_LINES = 3000;

/**
 * @param {Source | null} source
 * @returns {HTMLElement[]}
 */
export function describeSource(source) {
  if (!source)
    return [element("p", "faint", "The trace has no lines for this function. Build it with -g to get them.")];
  const { file, text, problem, lines } = source;
  const [code, byLine] = [text?.split(/\r?\n/), new Map(lines.map((one) => [one.line, one]))];
  const hottest = lines.reduce((most, one) =>
    (one.samples - most.samples || one.blocked - most.blocked) > 0 ? one : most,
  );
  const first = Math.max(1, lines[0].line - CONTEXT, hottest.line - MAX_LINES / 2);
  const last = Math.min(lines[lines.length - 1].line + CONTEXT, first + MAX_LINES, code?.length ?? 0);
  const isOther = code && code.length < lines[lines.length - 1].line;
  const numbers =
    code && !isOther ? Array.from({ length: last - first + 1 }, (_, place) => first + place) : [...byLine.keys()];
  const rows = numbers.map((number) => {
    const { samples = 0, blocked = 0 } = byLine.get(number) ?? {};
    const figure = samples ? count(samples) : blocked ? duration(blocked) : "";
    const row = element(
      "tr",
      "",
      element("td", "number", figure),
      element("td", "number faint", String(number)),
      element("td", "text", isOther ? "" : (code?.[number - 1] ?? "")),
    );
    if (blocked) row.title = `blocked for ${duration(blocked)}`;
    if (figure)
      row.style.background = `color-mix(in srgb, var(--waiting) ${8 + (45 * samples) / (hottest.samples || 1)}%, transparent)`;
    return row;
  });
  const box = element("div", "lines", element("table", "", ...rows));
  box.tabIndex = 0;
  requestAnimationFrame(() => (box.scrollTop = rows[numbers.indexOf(hottest.line)].offsetTop - box.clientHeight / 2));
  const remark = isOther ? `${file} is too short to be the file that was recorded.` : problem;
  const title = element(
    "h3",
    "",
    `Samples by line ${view.selection ? "in the selected span" : "in the whole recording"}: ${file}`,
  );
  title.title =
    "Each line counts the samples in what it called, too. A line that has none shows how long it was blocked.";
  return [title, ...(remark ? [element("p", "faint", remark)] : []), box];
}
