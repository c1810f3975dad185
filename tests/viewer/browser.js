// Opens the viewer in Chromium, and reads what it shows: its elements, and the text and pixels of its canvases.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

/** Keeps what has been written on each canvas since it was last cleared. */
function watchText() {
  const { fillText, scale } = CanvasRenderingContext2D.prototype;
  window.written = {};
  CanvasRenderingContext2D.prototype.scale = function (...args) {
    window.written[this.canvas.id] = [];
    return scale.apply(this, args);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y, ...rest) {
    const { left, top } = this.canvas.getBoundingClientRect();
    window.written[this.canvas.id].push({ text, x: left + x, y: top + y });
    return fillText.call(this, text, x, y, ...rest);
  };
}

export async function open(url) {
  // Chromium's own sandbox refuses to start as root.
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", chromiumSandbox: false });
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url.split("#")[0]) || errors.push(request.url()));
  await page.addInitScript(watchText);

  /** Waits until the page has drawn all that it means to. */
  async function settled() {
    await page.evaluate(async () => {
      for (let calm = 0; calm < 3; calm = document.body.ariaBusy === "false" ? calm + 1 : 0)
        await new Promise(requestAnimationFrame);
    });
  }

  async function written(canvas = "tracks") {
    await settled();
    return page.evaluate((id) => window.written[id], canvas);
  }

  await page.goto(url);
  await settled();
  return {
    page,
    settled,
    written,
    /** Waits for a text on the tracks, and gives where it is. */
    async find(text) {
      await page.waitForFunction((text) => window.written.tracks?.some((one) => one.text === text), text);
      return (await written()).find((one) => one.text === text);
    },
    /** The colours along a line of the tracks, as `r,g,b`. */
    async pixels(y) {
      await settled();
      return page.evaluate((y) => {
        const canvas = document.getElementById("tracks");
        const { data } = canvas
          .getContext("2d")
          .getImageData(0, y - canvas.getBoundingClientRect().top, canvas.width, 1);
        return Array.from({ length: canvas.width }, (_, x) => data.slice(4 * x, 4 * x + 3).join());
      }, y);
    },
    /** The nanoseconds at which the view begins and ends, once the address has caught up. */
    async span() {
      await settled();
      return page.evaluate(async () => {
        const { view } = await import("./view.js");
        const at = `${Math.round(view.from)}_${Math.round(view.to)}`;
        while (!location.hash.includes(`at=${at}`)) await new Promise(requestAnimationFrame);
        return at.split("_").map(Number);
      });
    },
    async close() {
      await browser.close();
      assert.deepEqual(errors, []);
    },
  };
}
