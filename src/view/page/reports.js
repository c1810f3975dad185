// The panel for a selected span: the tables of `trace stats`, and flame graphs.

/** @import { Report, Span } from "./api.js" */
import { ask, whole } from "./api.js";
import { button, element, showPanel } from "./dom.js";
import { flameGraph } from "./flame.js";
import { counted, duration } from "./format.js";
import { changed, view } from "./view.js";

/** The tab that was chosen last, which the next selection opens too. */
let chosen = "";

/**
 * @param {Report} report
 * @returns {HTMLElement}
 */
function tabulate({ title, columns, numeric, rows, note }) {
  /** @type {(tag: string, cells: string[]) => HTMLElement} */
  const line = (tag, cells) =>
    element("tr", "", ...cells.map((cell, place) => element(tag, numeric[place] ? "number" : "", cell)));
  const table = element(
    "table",
    "",
    element("thead", "", line("th", columns)),
    element("tbody", "", ...rows.map((row) => line("td", row))),
  );
  return element("div", "", element("div", "faint", title), table, element("div", "faint", note ?? ""));
}

/** @param {Span} span */
export async function measure(span) {
  [view.selection, view.event] = [span, null];
  changed();
  const heading = element("strong", "", `${duration(span.to - span.from)} selected`);
  showPanel([heading], "Adding up…");
  const fields = whole(span);
  const [reports, running, blocked] = await Promise.all([
    ask("reports", fields),
    ask("flame", fields),
    ask("flame", { ...fields, blocked: true }),
  ]);
  if (view.selection !== span) return;
  const tabs = new Map(reports.map((report) => [report.name, () => tabulate(report)]));
  if (running.total) tabs.set("flame graph", () => flameGraph(running, (total) => counted(total, "sample")));
  if (blocked.total) tabs.set("blocked flame graph", () => flameGraph(blocked, duration));
  /** @param {string | undefined} name */
  const open = (name) => {
    const buttons = [...tabs.keys()].map((tab) => {
      const made = button(tab, () => open((chosen = tab)));
      made.ariaPressed = String(tab === name);
      return made;
    });
    showPanel([heading, ...buttons], tabs.get(name ?? "")?.() ?? "No event touches this span.");
  };
  open(tabs.has(chosen) ? chosen : [...tabs.keys()][0]);
}
