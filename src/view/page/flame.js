// A flame graph, hanging from its roots. Choosing a box zooms to it, and leads to its function on the timeline.

/** @import { Box, Flame } from "./types.js" */
import { attempt } from "./api.js";
import { colorOf } from "./colors.js";
import { button, element } from "./dom.js";
import { duration, percent } from "./format.js";
import { choose } from "./navigation.js";

const ROW = 18;

/** @param {number} change */
const signed = (change) => `${change < 0 ? "−" : "+"}${duration(Math.abs(change))}`;

/**
 * Red for what takes longer in the new run and blue for what takes less, the stronger the more it changed.
 * @param {number} change
 * @param {number} larger
 */
const colorOfChange = (change, larger) => `hsl(${change > 0 ? 4 : 215} 85% ${92 - 28 * Math.abs(change / larger)}%)`;

/**
 * The box that an arrow key leads to.
 * @param {Box[]} boxes
 * @param {Box} box
 * @param {string} key
 */
function neighbour(boxes, box, key) {
  const at = (/** @type {number} */ depth) => boxes.filter((other) => other.depth === depth);
  if (key === "ArrowLeft") return at(box.depth).findLast((other) => other.left < box.left);
  if (key === "ArrowRight") return at(box.depth).find((other) => other.left > box.left);
  if (key === "ArrowUp") return at(box.depth - 1).findLast((other) => other.left <= box.left);
  return at(box.depth + 1).find((other) => other.left >= box.left && other.left < box.left + box.weight);
}

/**
 * @param {Flame} flame
 * @param {(total: number) => string} amount
 * @param {number} sign In a comparison, 1 if the boxes are the new run's, and -1 if they are the old one's.
 * @returns {HTMLElement[]}
 */
export function flameGraph({ weight, total, other, boxes }, amount, sign = 1) {
  if (!total) return [element("p", "faint", "There are no stacks in this span.")];
  const [graph, status, everything] = [element("div", "flame"), element("span", "status"), { left: 0, weight }];
  const whole = `${amount(total)} in all${other === null ? "" : `. The new run's change is ${signed(sign * (weight - other))}: red took longer, and blue less.`}`;
  const reset = button("Zoom out", () => draw(everything, boxes[0]));
  /** @param {Box} box */
  const wordsFor = (box) =>
    `${box.name}${box.module && !box.name.endsWith(`(${box.module})`) ? ` in ${box.module}` : ""}: ${amount(box.total)}, ${percent(box.weight, weight)} of the time` +
    (box.other === undefined ? "" : `, ${signed(sign * (box.weight - box.other))}`);
  /** @type {Map<Box, HTMLElement>} */
  let shown = new Map();

  /** @param {Box} box */
  function open(box) {
    draw(box, box);
    attempt(choose(box.name));
  }

  /**
   * @param {Box} box
   * @param {KeyboardEvent} event
   */
  function press(box, event) {
    if (event.key === "Enter") open(box);
    else if (event.key === "Backspace") draw(everything, box);
    else if (event.key.startsWith("Arrow")) shown.get(neighbour([...shown.keys()], box, event.key) ?? box)?.focus();
    else return;
    event.preventDefault();
  }

  /**
   * @param {Box} box
   * @param {{left: number, weight: number}} zoomed
   * @returns {[Box, HTMLElement][]}
   */
  function place(box, zoomed) {
    const [left, right] = [box.left, box.left + box.weight].map((edge) =>
      Math.min(Math.max((edge - zoomed.left) / zoomed.weight, 0), 1),
    );
    if (right - left < 0.001) return [];
    const figure = box.other === undefined ? percent(box.weight, weight) : signed(sign * (box.weight - box.other));
    const made = element("div", "", box.name, element("span", "", figure));
    const background =
      box.other === undefined
        ? colorOf(box.name)
        : colorOfChange(sign * (box.weight - box.other), Math.max(box.weight, box.other));
    Object.assign(made.style, {
      left: `${100 * left}%`,
      width: `${100 * (right - left)}%`,
      top: `${box.depth * ROW}px`,
      background,
    });
    [made.title, made.tabIndex] = [wordsFor(box), -1];
    // The second click of a double click would land on another box.
    made.addEventListener("click", ({ detail }) => detail < 2 && open(box));
    made.addEventListener("keydown", (event) => press(box, event));
    for (const name of ["pointerenter", "focus"]) made.addEventListener(name, () => (status.textContent = made.title));
    return [[box, made]];
  }

  /**
   * @param {{left: number, weight: number}} zoomed
   * @param {Box} current
   */
  function draw(zoomed, current, takesFocus = true) {
    shown = new Map(boxes.flatMap((box) => place(box, zoomed)));
    graph.replaceChildren();
    for (const made of shown.values()) graph.append(made);
    graph.style.height = `${[...shown.keys()].reduce((most, box) => Math.max(most, box.depth + 1), 0) * ROW}px`;
    reset.toggleAttribute("disabled", zoomed.weight === weight);
    const [first] = shown.values();
    const focused = shown.get(current) ?? first;
    if (focused) focused.tabIndex = 0;
    if (takesFocus) focused?.focus({ preventScroll: true });
  }

  draw(everything, boxes[0], false);
  return [element("div", "tools stuck", reset, element("strong", "", whole), status), graph];
}
