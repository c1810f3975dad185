// One event: its arguments, links and stack, or a function's source.

/** @import { Detail, Frame } from "./types.js" */
import { attempt } from "./api.js";
import { button, element, moveFocusByKeys } from "./dom.js";
import { duration, moment, quantity } from "./format.js";
import { choose, chooseSelected, followLink, scope } from "./navigation.js";
import { homeOf } from "./outline.js";
import { PATH_TAB } from "./path.js";
import { remote, whenAnswered } from "./remote.js";
import { describeSource } from "./source.js";
import { isExported } from "./stored.js";
import { selectSpan, view } from "./view.js";

/** Arguments that the panel gives in other ways. */
const HIDDEN = ["links", "waker_tid", "device_name"];

const askForSource = remote("source");

/**
 * @param {string} title
 * @param {string} className
 * @param {(Node | string)[]} content
 * @returns {HTMLElement[]} Nothing when there is no content.
 */
const column = (title, className, content) =>
  content.length ? [element("div", className, element("h3", "", title), ...content)] : [];

/** @param {string[][]} entries */
function pairs(entries) {
  const rows = entries.map(([key, value]) => element("tr", "", element("th", "", key), element("td", "", value)));
  return rows.length ? [element("table", "", ...rows)] : [];
}

/**
 * A number gets its unit, which its key or its counter tells.
 * @param {[string, string]} entry
 * @param {string} counterUnit
 */
function withUnit([key, value], counterUnit = "") {
  const unit = key === "value" ? counterUnit : /bytes$/.test(key) ? "bytes" : key.endsWith("_ns") ? "ns" : "";
  const number = /^-?[\d.]+(e[-+]?\d+)?$/.test(value) ? Number(value) : NaN;
  if (!unit || Number.isNaN(number)) return [key, value];
  const exact = unit === "bytes" && number >= 1000 ? ` (${number.toLocaleString("en-US")})` : "";
  return [key.replace(/_ns$/, ""), quantity(number, unit) + exact];
}

/** @param {Frame[]} stack */
function stackTable(stack) {
  const rows = stack.map((frame, place) => {
    const row = element(
      "tr",
      "",
      element("td", "", frame.function),
      ...[frame.module, frame.source, frame.language].map((text) => element("td", "faint", text)),
    );
    const open = () => frame.subject && attempt(choose(frame.subject));
    row.tabIndex = place ? -1 : 0;
    row.addEventListener("click", open);
    row.addEventListener("keydown", ({ key }) => key === "Enter" && open());
    return row;
  });
  const body = element("tbody", "choices", ...rows);
  moveFocusByKeys(body, "ArrowUp", "ArrowDown");
  return rows.length ? [element("table", "", body)] : [];
}

/** Selects the span of the selected event, for its reports. The critical path then starts from its thread. */
export function measureEvent(tab = view.tab) {
  const place = view.event?.place;
  if (place) selectSpan({ from: place.start, to: place.end }, { tab, pathFrom: place.strip });
}

/** @param {Detail} detail */
export function eventButtons({ place }) {
  const buttons = [
    ["Histogram", "All the instances of this name (H)", () => attempt(chooseSelected())],
    ["Reports", "Select its span (M)", () => measureEvent()],
    ["Critical path", "What its time went on, through every wait (G)", () => measureEvent(PATH_TAB)],
  ];
  const offered = /** @type {[string, string, () => void][]} */ (
    buttons.slice(0, isExported ? 1 : place.end > place.start ? 3 : 1)
  );
  return offered.map(([text, title, action]) => Object.assign(button(text, action), { title }));
}

/** The source of the selected function. It is null if something else is selected. */
export const shownSource = () =>
  view.event?.kind === "function" ? askForSource({ name: view.event.place.name, ...scope() }) : null;

/** @param {Detail} detail */
export function describeEvent({ place, kind, open, owners, args, attributes, stack, links, note }) {
  const length = duration(place.end - place.start);
  const lasted = place.end > place.start ? [["duration", open ? `${length}, and it never ended` : length]] : [];
  const values = Object.entries(args)
    .filter(([key]) => !HIDDEN.includes(key))
    .map((entry) => withUnit(entry, homeOf(place.strip)?.strip.unit));
  if (kind.endsWith("on the GPU") && Number(args.bytes) > 0 && place.end > place.start)
    values.push(["throughput", quantity((1e9 * Number(args.bytes)) / (place.end - place.start), "bytes/s")]);
  const linkButtons = links.map(({ how, whom, place: other }) => {
    const text = `${how} ${whom ?? other.name}`;
    return Object.assign(
      button(text, () => attempt(followLink(other))),
      { title: text },
    );
  });
  const source = shownSource();
  return [
    element(
      "div",
      "columns",
      ...(source ? [element("div", "source", ...whenAnswered(source, describeSource))] : []),
      ...column(
        kind,
        "facts",
        pairs([["start", moment(place.start)], ...lasted, ...Object.entries(owners), ...values]),
      ),
      ...column("Links", "links", [...linkButtons, ...(note ? [element("p", "faint", note)] : [])]),
      ...column(kind === "function" ? "Commonest stack" : "Stack", "stack", stackTable(stack)),
      ...column("Attributes", "attributes", pairs(Object.entries(attributes).map((entry) => withUnit(entry)))),
    ),
  ];
}
