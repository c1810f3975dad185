// The name that was chosen: a histogram of its durations, and buttons to step through its instances, longest first.

/** @import { Instances } from "./types.js" */
/** @import { Subject } from "./view.js" */
import { attempt } from "./api.js";
import { button, element, moveFocusByKeys } from "./dom.js";
import { count, counted, duration } from "./format.js";
import { choose, stepSubject } from "./navigation.js";
import { stepper } from "./stepper.js";
import { closeSubject, view } from "./view.js";

/** @type {Record<string, [string, string]>} */
const NOUNS = { event: ["instance", "instances"], function: ["stretch", "stretches"], track: ["track", "tracks"] };

/**
 * A bar's height goes by the square root of its count, so that a lone slow instance can be seen.
 * @param {Subject} subject
 * @param {Instances} found
 */
function histogram({ name, bounds, index }, { bars, longest }) {
  const [most, here] = [Math.max(...bars.map((bar) => bar.count)), longest[index]];
  const graph = element("div", "histogram");
  for (const bar of bars) {
    const [isChosen, length] = [bar.shortest === bounds?.shortest, here ? here.end - here.start : -1];
    const made = button("", () =>
      attempt(choose(name, { bounds: isChosen ? null : { shortest: bar.shortest, longest: bar.longest } })),
    );
    const fill = element("span", length >= bar.shortest && length <= bar.longest ? "here" : "");
    fill.style.height = `${bar.count && Math.max(6, 100 * Math.sqrt(bar.count / most))}%`;
    made.title = made.ariaLabel = `${count(bar.count)} from ${duration(bar.shortest)} to ${duration(bar.longest)}`;
    [made.dataset.key, made.ariaPressed] = [String(bar.shortest), String(isChosen)];
    if (bar.count) made.tabIndex = (bounds ? isChosen : bar === bars.at(-1)) ? 0 : -1;
    made.toggleAttribute("disabled", !bar.count);
    made.append(fill);
    graph.append(made);
  }
  moveFocusByKeys(graph, "ArrowLeft", "ArrowRight");
  const ends = [bars[0].shortest, bars[bars.length - 1].longest].map((end) => element("span", "", duration(end)));
  return [graph, element("div", "scale faint", ends[0], element("span", "", "duration, on a log scale"), ends[1])];
}

/**
 * @param {Subject} subject
 * @returns {HTMLElement[]}
 */
export function describeSubject(subject) {
  const { name, bounds, found, index } = subject;
  const close = button("×", closeSubject);
  close.title = close.ariaLabel = "Stop highlighting (Esc)";
  const title = element("h3", "", element("span", "", name), close);
  title.title = name;
  if (!found) return [title, element("p", "faint", "Looking…")];
  if (!found.count)
    return [
      title,
      element("p", "faint", `Nothing on the timeline has this name${view.selection ? " in the selected span" : ""}.`),
    ];
  const among = bounds
    ? `${count(found.inBounds)} from ${duration(bounds.shortest)} to ${duration(bounds.longest)}`
    : counted(found.count, ...NOUNS[found.kind]);
  const place = index < 0 ? "" : `${count(index + 1)} of `;
  const order =
    found.inBounds > found.longest.length
      ? `; the ${count(found.longest.length)} longest come in order`
      : found.inBounds > 1
        ? ", longest first"
        : "";
  const words = `${place}${among}${order}${bounds ? "" : `; ${duration(found.total)} in all`}`;
  const names = [...new Set(found.longest.map((one) => one.name))];
  const others = `${names.slice(0, 3).join(", ")}${names.length > 3 ? " and others" : ""}`;
  const remark = found.isPartial
    ? [element("p", "lead faint", `No event has just this name, so the figures here may differ. These are ${others}.`)]
    : [];
  return [
    title,
    ...remark,
    stepper(words, (step) => attempt(stepSubject(step))),
    ...(found.bars.length > 1 ? histogram(subject, found) : []),
  ];
}
