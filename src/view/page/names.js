// The column of names. Only the entries on screen have elements, and an element is reused until its entry changes.

/** @import { Entry } from "./layout.js" */
import { attempt } from "./api.js";
import { button, byId, element } from "./dom.js";
import { duration } from "./format.js";
import { TITLE } from "./layout.js";
import { reveal } from "./navigation.js";
import { homeOf, ranks, showMoreRows } from "./outline.js";
import { arrangement, visible } from "./screen.js";
import { isExported } from "./stored.js";
import { toggle, view } from "./view.js";

/** @type {Map<string, HTMLElement>} */
let shown = new Map();

/**
 * Opens or folds it, or shows the rows that it stands for.
 * @param {Entry} entry
 */
export function activate({ type, key, lane }) {
  if (lane) attempt(reveal({ strip: lane.strip ?? lane.pieces[0].strip ?? -1 }));
  else if (type === "more") attempt(showMoreRows());
  else toggle("toggled", key);
}

/**
 * A bar for the time that a rank worked, beside that of the rank which worked longest.
 * @param {Entry} entry
 * @returns {HTMLElement[]}
 */
function rankBar({ group }) {
  const [rank, [longest]] = [ranks.get(group?.rank ?? null), ranks.values()];
  if (!rank) return [];
  const bar = element("span", "");
  bar.style.width = `${(100 * rank.working) / (longest.working || 1)}%`;
  const made = element("span", "work", bar, element("span", "", duration(rank.working)));
  made.title = rank.remark ?? "The time that this rank worked, not counting waits for the others";
  return [made];
}

/**
 * @param {Entry} entry
 * @returns {HTMLElement}
 */
function describe(entry) {
  const { type, key, name, note, isOpen, isPinned, height, bands, group } = entry;
  const words = group && group.rank !== null ? [`rank ${group.rank}`, name] : [name, note];
  const title = element(
    "div",
    "title",
    type === "path" ? element("i", "path") : type === "more" ? "" : isOpen ? "▾" : "▸",
    element("span", "name", words[0]),
    element("span", "note", words[1]),
    ...rankBar(entry),
  );
  title.title = [name, note, group?.command].filter(Boolean).join("\n");
  title.addEventListener("click", () => activate(entry));
  const code = type === "row" && !isExported && bands.find(({ strip }) => strip.kind === "code");
  const buttons = [
    ...(code ? [button(code.isFull ? "fewer frames" : "all frames", () => toggle("full", key))] : []),
    ...(type === "row" && key !== view.finding?.queue
      ? [button(isPinned ? "unpin" : "pin", () => toggle("pinned", key))]
      : []),
  ];
  // The keys do what these do, so Tab need not stop at each.
  for (const made of buttons) made.tabIndex = -1;
  title.append(...buttons);
  const remark = ranks.get(group?.rank ?? null)?.remark;
  const made = element(
    "div",
    [type === "path" ? "row" : type, isPinned && "pinned", entry.isFixed && "fixed", remark && "odd"]
      .filter(Boolean)
      .join(" "),
    title,
  );
  made.style.height = `${height}px`;
  // A strip that is drawn beside the row's name needs no name of its own.
  for (const { strip, top } of bands.filter((band) => band.top > 10 && band.lanes > 0)) {
    const label = element(
      "span",
      "strip",
      group && strip.kind === "gpu" ? (homeOf(strip.id)?.row.name ?? "") : strip.name,
    );
    label.style.top = `${top + (strip.kind === "sample" ? -2 : 1)}px`;
    made.append(label);
  }
  return made;
}

export function drawNames() {
  const before = shown;
  shown = new Map();
  for (const { entry, y } of visible) {
    const { key, name, isOpen, isPinned, isFixed, height, bands, group } = entry;
    const look = [
      key,
      name,
      isOpen,
      isPinned,
      isFixed,
      height,
      bands.map((band) => band.top),
      ranks.get(group?.rank ?? null)?.working,
    ].join();
    const made = before.get(look) ?? byId("names").appendChild(describe(entry));
    before.delete(look);
    made.style.top = `${y}px`;
    // A row that is half scrolled away keeps its name in sight.
    const hidden = isFixed ? 0 : Math.min(Math.max(arrangement.fixedHeight - y, 0), height - TITLE - 1);
    /** @type {HTMLElement} */ (made.firstChild).style.top = `${hidden}px`;
    shown.set(look, made);
  }
  before.forEach((gone) => gone.remove());
}
