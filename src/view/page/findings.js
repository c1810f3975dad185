// The findings of `trace analyze`, beside the timeline. A click goes to the worst instance of one.

/** @import { Finding } from "./api.js" */
import { ask } from "./api.js";
import { button, byId, element } from "./dom.js";
import { duration } from "./format.js";
import { measure } from "./reports.js";
import { reveal } from "./stage.js";
import { changed, frame } from "./view.js";

/** @param {Finding} finding */
function describe({ rule, cost_ns, start_ns, end_ns, cause, evidence, advice, strip }) {
  const made = button("", () => {
    for (const other of byId("findings").querySelectorAll("button")) other.ariaPressed = String(other === made);
    frame(start_ns, end_ns);
    void measure({ from: start_ns, to: end_ns });
    if (strip !== null) reveal(strip);
  });
  made.append(
    element("div", "", element("strong", "", duration(cost_ns)), element("span", "faint", ` ${rule}`)),
    element("div", "", cause),
    ...evidence.map((line) => element("div", "faint", line)),
    element("div", "", element("strong", "", "Try: "), advice),
  );
  return made;
}

export async function loadFindings() {
  byId("findings-button").addEventListener("click", () => {
    document.body.classList.toggle("wide");
    changed();
  });
  const { findings, overview, verdict, notes } = await ask("findings");
  const remarks = [...(findings.length ? [] : [verdict]), ...notes].map((line) => element("p", "faint", line));
  const paragraphs = overview.map((lines) => element("p", "", ...lines.map((line) => element("div", "", line))));
  byId("findings").replaceChildren(...paragraphs, ...findings.map(describe), ...remarks);
}
