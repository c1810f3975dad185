// The column of names. Only the entries on screen have elements, and an element is reused until its entry changes.

/** @import { Entry } from "./layout.js" */
import { button, byId, element } from "./dom.js";
import { toggle, view } from "./view.js";

/** @type {Map<string, HTMLElement>} */
let shown = new Map();

/**
 * @param {Entry} entry
 * @returns {HTMLElement}
 */
function describe({ type, key, name, note, isOpen, isPinned, height, bands }) {
  const title = element(
    "div",
    "title",
    isOpen ? "▾" : "▸",
    element("span", "name", name),
    element("span", "note", note),
  );
  title.title = `${name} ${note}`;
  title.addEventListener("click", () => toggle(view.toggled, key));
  if (type === "row") title.append(button(isPinned ? "unpin" : "pin", () => toggle(view.pinned, key)));
  const made = element("div", isPinned ? `${type} pinned` : type, title);
  made.style.height = `${height}px`;
  // A strip that is drawn beside the row's name needs no name of its own.
  for (const { strip, top } of bands.filter((band) => band.top > 10)) {
    const label = element("span", "strip", strip.name);
    label.style.top = `${top + (strip.kind === "sample" ? -2 : 1)}px`;
    made.append(label);
  }
  return made;
}

/** @param {{entry: Entry, y: number}[]} visible */
export function drawNames(visible) {
  const before = shown;
  shown = new Map();
  for (const { entry, y } of visible) {
    const look = `${entry.key} ${entry.isOpen} ${entry.isPinned} ${entry.height}`;
    const made = before.get(look) ?? byId("names").appendChild(describe(entry));
    before.delete(look);
    made.style.top = `${y}px`;
    shown.set(look, made);
  }
  before.forEach((gone) => gone.remove());
}
