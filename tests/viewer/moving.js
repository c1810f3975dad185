// Moving around the trace of `tests/cli/viewer_trace.rs`, with a pointer and with keys.

import assert from "node:assert/strict";

const scrollTop = (page) => page.evaluate(() => document.getElementById("scroller").scrollTop);
const near = (found, expected, slack) => assert(Math.abs(found - expected) <= slack, `${found} is not ${expected}`);

/** The names of the rows on screen, each with its height on the page. */
const rowsOnScreen = (page) =>
  page.evaluate(() =>
    [...document.querySelectorAll("#names > div")]
      .map((row) => [row.offsetTop, row.querySelector(".name").textContent])
      .sort((a, b) => a[0] - b[0]),
  );

export default {
  async scrolling({ page, press, settled, drag }) {
    const { x, y, width, height } = await page.locator("#scroller").boundingBox();
    await press("PageDown");
    near(await scrollTop(page), height - 40, 1);
    await press("ArrowDown");
    near(await scrollTop(page), height, 1);
    await press("/", "Escape", "End");
    assert.equal((await rowsOnScreen(page)).at(-1)[1], "Counters");
    await press("Home");
    assert.equal(await scrollTop(page), 0);

    await page.mouse.move(x + 100, y + 100);
    await page.mouse.wheel(0, 330);
    await page.waitForFunction(() => Math.abs(document.getElementById("scroller").scrollTop - 330) < 2);
    await settled();
    near(await scrollTop(page), 330, 2);
    // A row that is half out of sight keeps its name in sight.
    const titles = await page.evaluate(() =>
      [...document.querySelectorAll("#names .title")].map((title) => title.getBoundingClientRect().bottom),
    );
    assert(Math.min(...titles) > y);

    await press("Home");
    await drag([x + width - 6, y + 40], [x + width - 6, y + 240]);
    await page.waitForFunction(() => document.getElementById("scroller").scrollTop > 400);
    await settled();
    assert((await rowsOnScreen(page)).every(([, name]) => name !== "app"));
  },

  async address({ page, press, search, selected, span, settled, address, openTab }) {
    await search("task 37");
    await press("Enter", "Escape", "b", "f");
    await selected("task 37");
    const [before, rows] = [await span(), await rowsOnScreen(page)];
    assert(rows.some(([, name]) => name === "worker 37") && (await scrollTop(page)) > 1000);
    await page.reload();
    await selected("task 37");
    await settled();
    assert.deepEqual([await span(), await rowsOnScreen(page)], [before, rows]);
    assert.match(await page.innerText("#matches"), /^2 of \d+$/);
    assert(await page.isHidden("#findings"));

    await press("0");
    assert.notDeepEqual(await span(), before);
    await page.evaluate(() => history.back());
    assert.deepEqual(await span(), before);

    await press("r");
    await openTab("GPU work");
    assert.equal((await address()).get("tab"), "gpu_sum");
    await page.reload();
    await page.locator("#content h3").getByText("GPU work").waitFor();
  },

  async pointer({ page, press, span, drag, selected, settled, written, pixels, clickAgain }) {
    const [{ x, y, width, height }, whole] = [await page.locator("#tracks").boundingBox(), await span()];
    const low = (await written()).findLast((text) => text.text.startsWith("task") && text.y < y + height - 20);
    await page.mouse.click(low.x + 5, low.y);
    await selected(low.text);
    const panel = await page.locator("#panel").boundingBox();
    assert(low.y > panel.y && (await written()).some(({ text, y }) => text === low.text && y < panel.y));
    await press("Escape", "Home");
    // The panel opens between the two clicks, and takes the second.
    await page.mouse.click(low.x + 5, low.y);
    await selected(low.text);
    await clickAgain(low.x + 5, low.y);
    const [from, to] = await span();
    assert(to - from < whole[1] / 5, `${from} ${to}`);
    await press("Escape", "Home", "0");

    // The lanes below the block that is clicked have blocks at the same time.
    const row = await page.locator(".row", { hasText: "tid 7" }).boundingBox();
    const outline = async (y) => (await pixels(y)).filter((color) => color === "27,31,36").length;
    await page.mouse.click(x + 0.3 * width, row.y + 28);
    await selected("outer");
    assert((await outline(row.y + 28)) > 0 && (await outline(row.y + 62)) === 0);
    await press("Escape");

    const first = (await written()).find(({ text }) => text === "task 1");
    await page.mouse.move(first.x + 2, first.y);
    assert.match(await page.innerText("#tip"), /^task 1\n/);
    await press("w", "w", "w", "w", "w", "w", "w", "w", "d", "d", "d", "d", "d", "d", "d", "d", "d", "d");
    assert(await page.isHidden("#tip"));
    await press("0");
    await page.mouse.move(x + 0.9 * width, y - 10);
    await press("w");
    near((await span())[0], 0.225 * whole[1], 2e7);

    const [overview, zoomed] = [await page.locator("#overview").boundingBox(), await span()];
    const at = (share) => [overview.x + share * overview.width, overview.y + 10];
    await drag(at(0.6), at(0.5));
    const panned = await span();
    near(panned[0], zoomed[0] - 0.1 * whole[1], 3e7);
    near(panned[1] - panned[0], zoomed[1] - zoomed[0], 2);
    await drag(at(0.95), [at(0.95)[0] + 5, at(0)[1]]);
    near((await span())[1] - (await span())[0], zoomed[1] - zoomed[0], 2);
    await page.mouse.wheel(0, -400);
    await page.waitForFunction(() => document.getElementById("span").textContent.startsWith("2.76 s"));

    await press("r");
    const tall = (await page.locator("#panel").boundingBox()).y;
    await drag([x, tall], [x, tall - 140]);
    near((await page.locator("#panel").boundingBox()).y, tall - 140, 8);
    await page.setViewportSize({ width: 800, height: 600 });
    await settled();
    await page.click("#help-button");
  },

  async keyboard({ page, press, selected, fact, search, written }) {
    const hasRow = (name) => page.locator("#names .name").getByText(name, { exact: true }).count();
    await press("j", "c");
    assert.equal(await hasRow("worker 1"), 0);
    await press("c", "j", "j", ".");
    await selected("submit");
    const start = await fact("start");
    await press(".", ",");
    assert.equal(await fact("start"), start);
    await press("p", "End");
    assert.equal(await page.locator(".pinned .name").innerText(), "GPU 0, queue 0");

    // A row that is too tall to pin whole still stays in sight.
    await search("inner");
    await press("Escape", "p", "End");
    assert.equal(await page.locator(".fixed .name", { hasText: "main thread" }).count(), 1);

    await press("0");
    await search("task 3");
    const [steps, button] = [[await page.innerText("#matches")], await page.locator("#next").boundingBox()];
    for (let click = 0; click < 2; click++) {
      await page.mouse.click(button.x + 5, button.y + 5);
      await written();
      steps.push(await page.innerText("#matches"));
    }
    // The eleven threads 3 and 30 to 39 have eight each.
    assert.deepEqual(steps, ["1 of 88", "2 of 88", "3 of 88"]);
    await press("/", "Escape");
    assert.equal(await page.inputValue("#search"), "task 3");
    await press("n");
    assert.equal(await page.innerText("#matches"), "4 of 88");
    await press("Escape");
    assert(!(await page.inputValue("#search")) && (await page.isHidden("#panel")));

    await press("0", "r", "e", "Home", "ArrowDown", "Enter");
    assert.equal(await page.evaluate(() => document.activeElement.textContent), "Flame graph");
    await press("e", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    await selected("parse");
    assert.match(
      await page.innerText("#content .tools"),
      /10,000 samples in all\s+parse in app: 2,500 samples, 25.0% of the time/,
    );
    assert.equal(await page.locator(".flame div").count(), 3);
    await press("Backspace");
    assert.equal(await page.locator(".flame div").count(), 4);
  },
};
