// The box for SQL, over the tables of `trace query`.

import { ask } from "./api.js";
import { button, element, render } from "./dom.js";
import { scope } from "./navigation.js";
import { remote, whenAnswered } from "./remote.js";
import { tabulate } from "./table.js";
import { runQuery, view } from "./view.js";

const EXAMPLE = "SELECT name, count(*), sum(duration_ns) FROM range GROUP BY name ORDER BY 3 DESC";

const [askForRows, askForSchema] = [remote("query"), remote("schema")];
const box = Object.assign(document.createElement("textarea"), {
  rows: 2,
  spellcheck: false,
  ariaLabel: "SQL",
  value: EXAMPLE,
});
const [result, tables] = [element("div", ""), element("div", "faint")];
const run = () => runQuery(box.value.trim());
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  run();
});

/** It is made once, so that what has been typed stays. */
export const queryPane = [
  element(
    "div",
    "query",
    box,
    Object.assign(button("Run", run), { title: "Enter runs it, and Shift+Enter begins a new line" }),
  ),
  element("details", "", element("summary", "faint", "Tables and columns"), tables),
  result,
];

export const focusQuery = () => box.focus();

export function drawQuery() {
  const [schema, fields] = [askForSchema({}), { ...scope(), sql: view.sql }];
  render(tables, [schema], () =>
    whenAnswered(schema, (all) =>
      Object.entries(all).map(([name, columns]) =>
        element("div", "", element("strong", "", name), `: ${columns.join(", ")}`),
      ),
    ),
  );
  const reply = view.sql ? askForRows(fields) : null;
  render(result, [reply], () => {
    if (reply && document.activeElement !== box) box.value = view.sql;
    return reply
      ? whenAnswered(reply, (first) => tabulate(first, (page) => ask("query", { ...fields, ...page }), false))
      : [];
  });
}
