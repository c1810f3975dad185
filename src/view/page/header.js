// The top of the page: what the trace is, and its warnings.

import { applyTheme } from "./colors.js";
import { byId, element, prose, render } from "./dom.js";
import { counted, duration, fileName } from "./format.js";
import { outline } from "./outline.js";
import { folded } from "./stored.js";
import { redraw, view } from "./view.js";

let isLive = false;
/** Whether the user has opened the warnings. They stay so as a recording grows. */
let areOpen = false;

/** @param {boolean} now */
export function setLive(now) {
  if (now !== isLive) redraw();
  isLive = now;
}

/**
 * Until they are opened, they take one line however many they are.
 * @param {{code: string, message: string}[]} warnings
 */
function describeWarnings(warnings) {
  const [first, ...others] = warnings.map(({ code, message }) => {
    const [headline, ...rest] = message.split("\n");
    return {
      headline: [element("strong", "", `${code}: `), ...prose(headline)],
      body: element("p", "", ...prose(rest.join("\n"))),
    };
  });
  if (!first) return [];
  const summary = element(
    "summary",
    "",
    ...first.headline,
    others.length ? element("strong", "", ` (and ${counted(others.length, "more warning")})`) : "",
  );
  const made = element(
    "details",
    "",
    summary,
    first.body,
    ...others.flatMap(({ headline, body }) => [element("div", "", ...headline), body]),
  );
  made.toggleAttribute("open", areOpen || warnings.some(({ code }) => code === "no-events") || !outline.groups.length);
  summary.addEventListener("click", () => (areOpen = !made.hasAttribute("open")));
  return [made];
}

export function drawHeader() {
  const { files, command, linedUp, events } = outline;
  const name = files.length > 2 ? counted(files.length, "trace") : files.map(fileName).join(" and ");
  applyTheme(view.theme);
  document.title = `${name} - trace`;
  render(byId("file"), [name], () => [name]);
  const about = [command, linedUp].filter(Boolean).join(" · ");
  render(byId("command"), [about], () => [(byId("command").title = about)]);
  render(byId("totals"), [outline], () => [
    duration(outline.duration) + (events === null ? "" : `, ${counted(events, "event")}`),
  ]);
  byId("live").hidden = !isLive;
  byId("compare").hidden = files.length !== 2;
  byId("findings-button").ariaPressed = String(!view.hidesFindings);
  // A trace that is being written has no end yet, and that is no fault.
  const warnings = outline.warnings.filter(({ code }) => !(isLive && code === "truncated"));
  // What changes every figure comes first.
  warnings.sort((a, b) => Number(b.code === "truncated") - Number(a.code === "truncated"));
  if (folded.length)
    warnings.unshift({ code: "exported", message: ["this page has less detail than its trace", ...folded].join("\n") });
  render(byId("warnings"), [JSON.stringify(warnings)], () => describeWarnings(warnings));
}
