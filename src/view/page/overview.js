// The strip that shows the whole recording, and which part of it is in view.

import { ask } from "./api.js";
import { themed } from "./colors.js";
import { byId, element, freshCanvas } from "./dom.js";
import { counted, fileName } from "./format.js";
import { outline } from "./outline.js";
import { redraw, view } from "./view.js";

const CPU_HEIGHT = 22;
const GPU_HEIGHT = 16;
/** More GPUs than this get thinner strips, with one line of legend for them all. */
const FEW_GPUS = 2;

/** Each has heights from 0 to 1. Only the part that is `strong` is in full colour. @type {{color: string, values: number[], strong?: number[], height: number}[]} */
let series = [];

/** @param {number[]} shares */
const meanOf = (shares) => `${Math.round((100 * shares.reduce((sum, share) => sum + share, 0)) / shares.length)}%`;

/** @param {number} trace */
const fileOf = (trace) => (outline.files.length > 1 ? ` in ${fileName(outline.files[trace])}` : "");

/** @type {(color: string, text: string) => HTMLElement} */
const key = (color, text) => element("div", "", element("i", color), ` ${text}`);

export async function loadOverview() {
  const { cpu, gpu, gpus, gpuCount } = await ask("overview");
  const [busiest, areFew] = [Math.max(...cpu, 1e-9), gpuCount <= FEW_GPUS];
  series = [
    { color: "accent", values: cpu.map((events) => Math.sqrt(events / busiest)), height: gpuCount ? CPU_HEIGHT : 36 },
  ];
  series.push(
    ...gpus.map(({ busy, computing }) => ({
      color: "gpu",
      values: busy,
      strong: computing,
      height: areFew ? GPU_HEIGHT : GPU_HEIGHT / 2,
    })),
  );
  const words = areFew
    ? gpus.map(
        ({ number, trace, share, copyShare }) =>
          `GPU ${number}: ${meanOf([share])} busy${fileOf(trace)}${copyShare >= 0.05 ? `, ${meanOf([copyShare])} only copying` : ""}`,
      )
    : [`${counted(gpuCount, "GPU")}: ${meanOf(gpu)} busy${gpuCount > gpus.length ? `; the first ${gpus.length}` : ""}`];
  byId("legend").replaceChildren(
    key("cpu", "CPU events, over the whole recording"),
    ...words.map((text) => key("gpu", text)),
  );
  byId("overview").style.height = `${series.reduce((sum, { height }) => sum + height, 2)}px`;
  redraw();
}

export function drawOverview() {
  const { pen, width, height } = freshCanvas("overview");
  let bottom = 0;
  for (const { color, values, strong = values, height: room } of series) {
    const step = width / values.length;
    bottom += room;
    pen.fillStyle = themed(color);
    for (const heights of [values, strong]) {
      pen.globalAlpha = heights === strong ? 1 : 0.35;
      heights.forEach((value, place) => {
        const [left, tall] = [Math.round(place * step), value > 0 ? Math.max(1, value * (room - 2)) : 0];
        pen.fillRect(left, bottom - tall, Math.round((place + 1) * step) - left, tall);
      });
    }
  }
  const [left, right] = [view.from, view.to].map((time) => ((time - view.start) / view.duration) * width);
  pen.fillStyle = themed("back");
  pen.globalAlpha = 0.6;
  pen.fillRect(0, 0, left, height);
  pen.fillRect(right, 0, width - right, height);
  pen.globalAlpha = 1;
  pen.strokeStyle = themed("text");
  pen.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 2), height - 1);
}
