// The panel: tables, histograms, flame graphs and SQL, and where each of them leads.

import assert from "node:assert/strict";

const lastCells = (page) => page.locator("#content tbody td:last-child").allInnerTexts();

export default {
  /** The trace of `tests/cli/viewer_trace.rs`. */
  async tables({ page, press, openTab, settled, selected, fact, errors, search }) {
    await press("r");
    await openTab("NVTX ranges");
    while (await page.getByText("Fetching more…").count()) {
      await page.evaluate(() => document.getElementById("content").scrollTo(0, 1e9));
      await page.waitForTimeout(50);
    }
    const names = await lastCells(page);
    assert.deepEqual([names.length, new Set(names).size], [544, 544]);
    await openTab("Flame graph");
    assert.equal(await page.evaluate(() => document.getElementById("content").scrollTop), 0);
    await page.locator(".flame div", { hasText: "solve" }).dblclick();
    await selected("solve");
    assert.equal(await page.locator(".flame div").count(), 3);
    await page.getByRole("button", { name: "Zoom out" }).click();
    assert.equal(await page.locator(".flame div").count(), 4);

    await press("Escape");
    await openTab("NVTX ranges");
    await page.getByRole("button", { name: "Range", exact: true }).click();
    await settled();
    assert.equal((await lastCells(page))[0], "inner");
    await page.getByPlaceholder("Filter by name").fill("UNEVEN");
    await page.waitForFunction(() => document.querySelectorAll("#content tbody tr").length === 1);
    await page.locator("#content tbody tr").click();
    await selected("uneven");
    assert.match(await page.innerText("#subject"), /1 of 100 instances, longest first; 310 ms in all/);
    const durations = [await fact("duration")];
    for (const key of ["n", "n", "Shift+N"]) await press(key).then(async () => durations.push(await fact("duration")));
    assert.deepEqual(durations, ["90.0 ms", "24.0 ms", "2.00 ms", "24.0 ms"]);
    await page.locator(".histogram button").first().click();
    await settled();
    assert.match(await page.innerText("#subject"), /1 of 98 from 2.00 ms/);
    assert.equal(await fact("duration"), "2.00 ms");

    await openTab("GPU kernels");
    const [short] = await lastCells(page);
    await page.locator("#content tbody tr").click();
    assert.match(
      await page.innerText(".whole"),
      /^void library::gemm<(library::Tile<\d+>, ){19}library::Tile<19>>\(float\*\)$/,
    );

    await press("q");
    await page.fill("textarea", "SELECT name, count(*) AS n FROM range WHERE name LIKE '%er' GROUP BY 1 ORDER BY 1");
    await press("Enter");
    assert.deepEqual(await page.locator("#content tbody td").allInnerTexts(), ["inner", "20000", "outer", "20000"]);
    await page.locator("#content tbody tr").first().click();
    await selected("inner");
    await page.fill("textarea", "SELECT tid, name, start_ns FROM range WHERE name = 'uneven' ORDER BY start_ns");
    await press("Enter");
    await page.locator("#content tbody tr").nth(3).click();
    await selected("uneven");
    assert.equal(await fact("start"), "0.298 000 000 s");
    await page.fill("textarea", "SELECT nothing_at_all FROM range");
    await press("Enter");
    assert.match(await page.innerText("#content .error"), /no such column[^]*the columns of range are/);
    errors.splice(0, errors.length, ...errors.filter((error) => !error.includes("400")));

    for (const [text, kind] of [
      [short, "CUDA kernel on the GPU"],
      ["parse (app.c:12)", "function"],
      ["7", "process"],
      ["app", "process"],
      ["tid 112", "thread"],
    ]) {
      await search(text);
      assert.equal(await page.locator(".facts h3").textContent(), kind, text);
    }
  },

  /** A shell that waits for two sleeps. */
  async processes({ page, press, openTab, selected, fact, search, settled }) {
    await press("r");
    await openTab("Processes, by how long they lived");
    await page.locator("#content tbody tr", { hasText: /sh\s*sleep 0.6$/ }).click();
    await selected("sleep");
    assert.equal(await fact("command"), "sleep 0.6");
    await page.getByRole("button", { name: /^started by bash \(pid \d+\)$/ }).waitFor();
    await press("Escape", "Escape", "0");
    await search("waitpid");
    await page.getByRole("button", { name: "Histogram" }).click();
    await settled();
    await page.locator(".histogram button").last().click();
    await page.getByRole("button", { name: /^waited for sleep \(pid \d+\)$/ }).click();
    await selected("sleep");
    assert.match(await fact("command"), /^sleep 0.6$/);
  },

  /** It has been told the server's pid, and stops it. */
  async stopped({ page, press, errors }) {
    process.kill(Number(new URL(page.url()).searchParams.get("server")));
    await page.getByRole("alert").getByText("The server has stopped").waitFor();
    await press("r");
    assert.match(await page.innerText("#content"), /The server has stopped/);
    await page.goto("about:blank");
    errors.splice(0, errors.length, ...errors.filter((error) => !/ERR_CONNECTION|127\.0\.0\.1/.test(error)));
  },
};
