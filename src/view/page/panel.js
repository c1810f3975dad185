// The panel at the bottom. It is drawn from the view: the selected span's tabs, the chosen name, and the selected event.

/** @import { Tab } from "./tabs.js" */
import { describeEvent, eventButtons, shownSource } from "./details.js";
import { button, byId, element, moveFocusByKeys, render } from "./dom.js";
import { duration, fileName } from "./format.js";
import { outline } from "./outline.js";
import { drawQuery } from "./query.js";
import { whenAnswered } from "./remote.js";
import { isExported } from "./stored.js";
import { describeSubject } from "./subject.js";
import { QUERY_TAB, selectionTabs } from "./tabs.js";
import { chooseTrace, openTab, view } from "./view.js";

moveFocusByKeys(byId("list"), "ArrowUp", "ArrowDown");

/** Chooses which of several traces the reports are about. */
function tracePicker() {
  const picker = Object.assign(document.createElement("select"), { ariaLabel: "Which trace" });
  picker.append(
    new Option("all the traces together", "-1"),
    ...outline.files.map((file, number) => new Option(fileName(file), String(number))),
  );
  [picker.value, picker.dataset.key] = [String(view.trace), "trace"];
  picker.addEventListener("change", () => chooseTrace(Number(picker.value)));
  return picker;
}

function describeTitle() {
  const { selection, event } = view;
  const parts = [];
  if (selection) {
    const isPart = selection.to - selection.from < view.duration - 1;
    const remark = isExported
      ? "The reports of an exported page are about all of it."
      : "An event that touches the span counts in full, so a total can be longer than the span.";
    parts.push(
      element("b", "", isPart ? `${duration(selection.to - selection.from)} selected` : "The whole recording"),
    );
    if (outline.files.length > 1) parts.push(tracePicker());
    parts.push(element("span", "faint remark", isPart ? remark : ""));
  }
  if (event)
    parts.push(
      Object.assign(element("strong", "", event.place.name), { title: event.place.name }),
      ...eventButtons(event),
    );
  return parts;
}

/**
 * @param {Tab[]} tabs
 * @param {Tab | undefined} current
 */
function describeList(tabs, current) {
  return tabs.map((tab) => {
    const made = button(tab.title, () => openTab(tab.name));
    [made.title, made.ariaPressed, made.tabIndex] = [
      tab.title,
      String(tab === current),
      tab === (current ?? tabs[0]) ? 0 : -1,
    ];
    return made;
  });
}

function drawSelection() {
  const { tabs, current, reports } = selectionTabs();
  const waiting = {
    sources: [reports],
    build: () => whenAnswered(reports, () => [element("p", "faint", "No event touches this span.")]),
  };
  const { sources, build } = current?.open() ?? waiting;
  const names = tabs.map(({ name }) => name).join();
  render(byId("list"), [names, current?.name], () => describeList(tabs, current), true);
  render(byId("content"), [current?.name, ...sources], build);
  if (current?.name === QUERY_TAB) drawQuery();
}

/** @param {boolean} isDragging While a span is being dragged out, the panel waits. */
export function drawPanel(isDragging) {
  if (isDragging) return;
  const { selection, event, subject } = view;
  const isOpen = Boolean(selection || event || subject);
  if (!isOpen && byId("panel").contains(document.activeElement)) byId("scroller").focus();
  [byId("panel").hidden, byId("list").hidden, byId("side").hidden] = [
    !isOpen,
    !selection,
    !(subject || (selection && event)),
  ];
  byId("panel").style.height = `${view.panelHeight}vh`;
  render(byId("tabs"), [selection, event, view.trace], describeTitle);
  render(byId("subject"), [subject], () => (subject ? describeSubject(subject) : []));
  // Beside a report, the event goes at the side.
  const details = () => (event ? describeEvent(event) : []);
  render(byId("instance"), [selection && event, shownSource()], () => (selection ? details() : []));
  if (selection) drawSelection();
  else render(byId("content"), [event, shownSource()], details);
}
