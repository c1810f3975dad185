// The strip that shows the whole recording, and which part of it is in view.

import { ask } from "./api.js";
import { themed } from "./colors.js";
import { byId, element, freshCanvas } from "./dom.js";
import { changed, view } from "./view.js";

/** Each is a colour, and heights from 0 to 1. @type {[string, number[]][]} */
let series = [];

export async function loadOverview() {
  const { cpu, gpu } = await ask("overview");
  const busiest = Math.max(...cpu, 1e-9);
  series = [["accent", cpu.map((events) => Math.sqrt(events / busiest))]];
  byId("legend").replaceChildren(element("i", "cpu"), " CPU events ");
  if (gpu.some((busy) => busy > 0)) {
    series.push(["gpu", gpu.map((busy) => Math.min(1, busy))]);
    byId("legend").append(element("i", "gpu"), " GPU busy");
  }
  changed();
}

export function drawOverview() {
  const { pen, width, height } = freshCanvas("overview");
  series.forEach(([color, values], row) => {
    const [room, step] = [height / series.length, width / values.length];
    pen.fillStyle = themed(color);
    values.forEach((value, place) => {
      const [left, tall] = [Math.round(place * step), value > 0 ? Math.max(1, value * (room - 3)) : 0];
      pen.fillRect(left, (row + 1) * room - tall, Math.round((place + 1) * step) - left, tall);
    });
  });
  const [left, right] = [view.from, view.to].map((time) => ((time - view.start) / view.duration) * width);
  pen.fillStyle = themed("back");
  pen.globalAlpha = 0.6;
  pen.fillRect(0, 0, left, height);
  pen.fillRect(right, 0, width - right, height);
  pen.globalAlpha = 1;
  pen.strokeStyle = themed("text");
  pen.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 2), height - 1);
}
