// Loads the outline of the trace, and starts the page.

import { ask } from "./api.js";
import { drawAxis } from "./axis.js";
import { applyTheme } from "./colors.js";
import { select } from "./details.js";
import { byId, element } from "./dom.js";
import { loadFindings } from "./findings.js";
import { counted, duration } from "./format.js";
import { listenToInput } from "./input.js";
import { setGroups } from "./layout.js";
import { drawOverview, loadOverview } from "./overview.js";
import { measure } from "./reports.js";
import { listenToSearch } from "./search.js";
import { drawStage } from "./stage.js";
import { load, onChange, view } from "./view.js";

const outline = await ask("outline");
const name = outline.file.split("/").at(-1) ?? "";
document.title = `${name} - trace`;
byId("file").textContent = name;
byId("command").textContent = byId("command").title = outline.command;
byId("totals").textContent = `${duration(outline.duration)}, ${counted(outline.events, "event")}`;
for (const { code, message } of outline.warnings) {
  const [headline, ...rest] = message.split("\n");
  const warning = element(
    "details",
    "",
    element("summary", "", element("strong", "", `${code}: `), headline),
    element("p", "", rest.join("\n")),
  );
  warning.toggleAttribute("open", code === "no-events" || !outline.groups.length);
  byId("warnings").append(warning);
}

view.start = outline.start;
view.duration = Math.max(outline.duration, 1);
setGroups(outline.groups);
onChange(() => {
  drawStage();
  drawAxis();
  drawOverview();
});
const selected = load();
applyTheme(view.theme);
listenToInput();
listenToSearch();
byId("scroller").focus();
addEventListener("hashchange", () => location.reload());
if (selected) {
  const [strip, label, start, end] = selected;
  void select({ strip, label, start, end });
} else if (view.selection) {
  void measure(view.selection);
}
await loadOverview();
await loadFindings();
