// The time axis, and the selected span on it.

import { themed } from "./colors.js";
import { byId, freshCanvas } from "./dom.js";
import { duration, moment } from "./format.js";
import { view, xOf } from "./view.js";

/**
 * The times of the ticks: round numbers, far enough apart for their labels.
 * @param {number} width
 * @returns {{times: number[], step: number}}
 */
export function ticks(width) {
  const least = Math.max(1, ((view.to - view.from) * 115) / Math.max(width, 1));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least) ?? least;
  const times = [];
  for (let number = Math.ceil(view.from / step); number * step <= view.to && times.length < 200; number++)
    times.push(number * step);
  return { times, step };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 * @param {number} height
 */
export function shadeSelection(pen, width, height) {
  if (!view.selection) return;
  const [left, right] = [view.selection.from, view.selection.to].map((time) =>
    Math.min(Math.max(xOf(time, width), -2), width + 2),
  );
  pen.fillStyle = themed("accent");
  // A tint over everything would say nothing, and dull every colour.
  pen.globalAlpha = left > 1 || right < width - 1 ? 0.1 : 0;
  pen.fillRect(left, 0, right - left, height);
  pen.globalAlpha = 1;
  for (const x of [left, right]) pen.fillRect(Math.round(x), 0, 1, height);
}

export function drawAxis() {
  const { pen, width, height } = freshCanvas("axis");
  const { times, step } = ticks(width);
  for (const time of times) {
    const x = Math.round(xOf(time, width));
    pen.fillStyle = themed("faint");
    pen.fillRect(x, 6, 1, height);
    pen.fillStyle = themed("text");
    pen.fillText(moment(time, step), x + 5, height / 2);
  }
  shadeSelection(pen, width, height);
  byId("span").textContent = `${duration(view.to - view.from)} in view, ${duration(step)} a division`;
}
