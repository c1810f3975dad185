// A table that sorts, filters, and fetches more rows as it is scrolled. A row leads to its events.

/** @import { Table } from "./types.js" */
import { attempt } from "./api.js";
import { button, element, moveFocusByKeys, prose } from "./dom.js";
import { choose } from "./navigation.js";

/** Each fetch makes the report again, so they grow, up to this many rows. */
const MAX_PAGE = 5000;
const TYPING_MS = 200;

/** @typedef {(fields: {sort?: string, filter?: string, skip: number, rows: number}) => Promise<Table>} Fetch */

/**
 * @param {Table} table
 * @param {boolean[]} numeric
 * @returns {HTMLElement[]}
 */
function rowsOf({ rows, wholeNames, subjects, starts }, numeric) {
  return rows.map((cells, place) => {
    const row = element(
      "tr",
      subjects[place] ? "" : "inert",
      ...cells.map((cell, column) => element("td", numeric[column] ? "number" : "", cell)),
    );
    const names = Object.entries(wholeNames[place]).map(([column, name]) => ({
      cell: /** @type {HTMLElement} */ (row.children[Number(column)]),
      name,
    }));
    for (const { cell, name } of names) cell.title = name;
    const open = () => {
      row.parentElement?.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
      row.ariaSelected = "true";
      // A name that was shortened is shown whole, so that it can be read and copied.
      for (const { cell, name } of names) if (!cell.firstElementChild) cell.append(element("div", "whole", name));
      if (!subjects[place]) return;
      attempt(choose(subjects[place], { at: starts[place] }));
      // The side pane takes some of the table's room.
      const name = [...row.children].find(
        (cell, column) =>
          !numeric[column] && cell.textContent && subjects[place]?.includes(cell.textContent.trim().slice(-8)),
      );
      requestAnimationFrame(() => (name ?? names[0]?.cell)?.scrollIntoView({ block: "nearest", inline: "nearest" }));
    };
    row.tabIndex = -1;
    row.addEventListener("click", open);
    row.addEventListener("keydown", ({ key }) => key === "Enter" && open());
    return row;
  });
}

/**
 * @param {Table} first
 * @param {Fetch | null} fetch With none, the table is all there.
 * @param {boolean} canSteer Whether it can be sorted and filtered.
 * @returns {HTMLElement[]}
 */
export function tabulate(first, fetch, canSteer = fetch !== null) {
  const { columns, numeric, isTree } = first;
  const [body, foot, headings] = [
    element("tbody", "choices"),
    element("p", "faint footnote"),
    columns.map((_, column) => element("th", numeric[column] ? "number" : "")),
  ];
  const table = element("table", "report", element("thead", "", element("tr", "", ...headings)), body);
  let [sort, filter, hasMore, asked] = ["", "", false, 0];
  const watcher = new IntersectionObserver(
    ([end]) => end.isIntersecting && hasMore && attempt(load(body.childElementCount)),
  );

  /** @param {Table} page */
  function add(page) {
    for (const row of rowsOf(page, numeric)) body.append(row);
    if (body.firstElementChild instanceof HTMLElement && !body.querySelector('[tabindex="0"]'))
      body.firstElementChild.tabIndex = 0;
    hasMore = page.more && fetch !== null;
    const remark = hasMore
      ? "Fetching more…"
      : body.childElementCount
        ? ""
        : filter
          ? "No name has this text."
          : "There are no rows.";
    foot.replaceChildren(...prose([remark, page.note].filter(Boolean).join("\n")));
    // A column that is empty in every row only takes room.
    headings.forEach((heading, column) => {
      const cells = [...body.children].map((row) => /** @type {HTMLElement} */ (row.children[column]));
      heading.hidden = cells.length > 0 && cells.every((cell) => !cell.textContent);
      for (const cell of cells) cell.hidden = heading.hidden;
    });
    watcher.disconnect();
    watcher.observe(foot);
  }

  /** @param {number} skip */
  async function load(skip) {
    const number = ++asked;
    hasMore = false;
    const page = await fetch?.({
      sort: sort || undefined,
      filter,
      skip,
      rows: Math.min(Math.max(200, 2 * skip), MAX_PAGE),
    });
    if (number !== asked || !page) return;
    if (!skip) body.replaceChildren();
    add(page);
  }

  /** @param {number} column */
  function sortBy(column) {
    const [usual, other] = numeric[column] ? ["desc", "asc"] : ["asc", "desc"];
    const order = sort === `${columns[column]}:${usual}` ? other : usual;
    sort = `${columns[column]}:${order}`;
    headings.forEach((heading, place) => (heading.ariaSort = place === column ? `${order}ending` : null));
    attempt(load(0));
  }

  headings.forEach((heading, column) =>
    heading.append(canSteer && !isTree ? button(columns[column], () => sortBy(column)) : columns[column]),
  );
  const box = Object.assign(document.createElement("input"), {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
    maxLength: 1000,
  });
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    filter = box.value.trim();
    timer = setTimeout(() => attempt(load(0)), TYPING_MS);
  });
  moveFocusByKeys(body, "ArrowUp", "ArrowDown");
  add(first);
  const title = first.title ? [element("h3", "", first.title), element("code", "faint", first.name)] : [];
  return [element("div", "tools", ...title, ...(canSteer ? [box] : [])), table, foot];
}
