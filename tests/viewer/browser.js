// Opens the viewer in Chromium or Firefox, and reads what it shows: its elements, and the text and pixels of its canvases.

import assert from "node:assert/strict";
import { chromium, firefox } from "playwright-core";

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

const LAUNCHERS = {
  // Chromium's own sandbox refuses to start as root.
  chromium: () =>
    chromium.launch({
      executablePath: "/usr/bin/chromium",
      chromiumSandbox: false,
      ignoreDefaultArgs: ["--hide-scrollbars"],
    }),
  // Debian's own Firefox, through WebDriver BiDi, with scrollbars that are always there. From 1.65, Playwright sends it a
  // command that it does not know.
  firefox: () =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: "/usr/bin/firefox-esr",
      firefoxUserPrefs: { "widget.gtk.overlay-scrollbars.enabled": false },
    }),
};

export async function open(url, name) {
  const browser = await LAUNCHERS[name]();
  // A laptop's window.
  const page = await browser.newPage({ viewport: { width: 1366, height: 700 } });
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on(
    "request",
    (request) =>
      [url.split(/[#?]/)[0], "data:"].some((start) => request.url().startsWith(start)) || errors.push(request.url()),
  );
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
  const viewer = {
    page,
    settled,
    written,
    errors,
    /** Waits for a text or a pattern on the tracks, and gives where it is. */
    async find(text) {
      const pattern = text.source ?? `^${text.replace(/\W/g, "\\$&")}$`;
      await page.waitForFunction((pattern) => window.written.tracks?.some((one) => one.text.match(pattern)), pattern);
      return (await written()).find((one) => one.text.match(pattern));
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
    /** The address's fields, once it has caught up with the view. */
    async address() {
      await settled();
      await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 250)));
      return new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
    },
    /** The nanoseconds at which the view begins and ends. */
    async span() {
      return (await viewer.address()).get("at").split("_").map(Number);
    },
    async press(...keys) {
      for (const key of keys) await page.keyboard.press(key).then(settled);
    },
    async drag([x1, y1], [x2, y2]) {
      await page.mouse.move(x1, y1);
      await page.mouse.down();
      await page.mouse.move(x2, y2, { steps: 4 });
      await page.mouse.up();
      await settled();
    },
    /** The second click of a double click. Firefox's driver cannot count clicks, so there the event is made by hand. */
    async clickAgain(x, y) {
      if (name === "chromium") return page.mouse.down({ clickCount: 2 }).then(() => page.mouse.up({ clickCount: 2 }));
      await page.evaluate(
        ([clientX, clientY]) => {
          for (const type of ["mousedown", "click"])
            document
              .elementFromPoint(clientX, clientY)
              .dispatchEvent(new MouseEvent(type, { clientX, clientY, detail: 2, bubbles: true }));
        },
        [x, y],
      );
    },
    async search(text) {
      await page.keyboard.press("/");
      await page.fill("#search", text);
      await viewer.press("Enter");
    },
    /** Waits until the event of this name is selected. */
    selected: (name) => page.locator("#tabs strong").getByText(name, { exact: true }).waitFor(),
    fact: (key) =>
      page
        .locator(".facts tr", { has: page.getByText(key, { exact: true }) })
        .locator("td")
        .innerText(),
    async openTab(title) {
      await page.locator("#list").getByText(title, { exact: true }).click();
      await settled();
    },
    async middleOf(locator) {
      const { y, height } = await locator.boundingBox();
      return y + height / 2;
    },
    async close() {
      await browser.close();
      assert.deepEqual(errors, []);
    },
  };
  return viewer;
}
