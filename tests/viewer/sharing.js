// Several traces, a trace that is growing, and an exported page.

import assert from "node:assert/strict";
import { renameSync } from "node:fs";

export default {
  /** Four ranks, of which rank 2 is slow. */
  async ranks({ page, search, selected, fact, press, find }) {
    await page.locator(".odd").waitFor();
    const groups = await page.evaluate(() =>
      [...document.querySelectorAll("#names .group")]
        .sort((a, b) => a.offsetTop - b.offsetTop)
        .map((row) => row.innerText.replace(/\s+/g, " ")),
    );
    assert.deepEqual(
      groups.map((text) => text.slice(0, 8)),
      ["▸ rank 2", "▸ rank 0", "▸ rank 1", "▸ rank 3"],
    );
    await find("load");
    await search("MPI_Barrier");
    await selected("MPI_Barrier");
    assert.equal(await page.innerText("#matches"), "1 of 40");
    // The last rank to enter is the one that the others waited for.
    assert.equal(await page.locator(".links button").count(), 3);
    await press("Escape", "l");
    assert.match(await fact("process"), /rank 2\)$/);
    await page.locator("#findings button").first().click();
    await page.getByText(/^1 of the \d+ worst instances$/).waitFor();
    assert.equal(await page.locator("#names .group").count(), 4);
  },

  /** In the second run, `parse` takes three times as long and `solve` a third less. */
  async compared({ page, press, openTab }) {
    assert.match(await page.innerText("#command"), /lined up by their starts/);
    await press("v");
    assert.match(await page.innerText("#content"), /The run went from 10.0 s to 12.5 s[^]*\+5.00 s.*parse/);
    await openTab("New flame graph, by change");
    const boxes = await page
      .locator(".flame div")
      .evaluateAll((all) => all.map((box) => [box.textContent, getComputedStyle(box).backgroundColor.match(/\d+/g)]));
    assert.deepEqual(
      boxes.map(([text, [red, , blue]]) => `${text} ${Number(red) > Number(blue) ? "red" : "blue"}`),
      ["app+2.50 s red", "main+2.50 s red", "parse+5.00 s red", "solve−2.50 s blue"],
    );
  },

  /** The program emits a range that is called `first`, and then others until the test tells it to end. */
  async live({ page, span, press, search, selected }) {
    await page.locator("#live").waitFor();
    assert.doesNotMatch(await page.innerText("#warnings"), /truncated/);
    const [, end] = await span();
    const grown = (time) => page.waitForFunction((time) => Number(location.hash.match(/at=\d+_(\d+)/)[1]) > time, time);
    await grown(end);
    assert.equal((await span())[0], 0);
    await search("first");
    await selected("first");
    await press("Escape", "f");
    const [still, totals] = [await span(), await page.innerText("#totals")];
    await page.waitForFunction((totals) => document.getElementById("totals").textContent !== totals, totals);
    assert.deepEqual(await span(), still);
  },

  /** It has been told the folder in which `next.trace` waits to replace `out.trace`. */
  async replaced({ page, press, openTab }) {
    await press("r");
    await openTab("Flame graph");
    await page.getByText("10,000 samples in all").waitFor();
    const folder = new URL(page.url()).searchParams.get("folder");
    renameSync(`${folder}next.trace`, `${folder}out.trace`);
    await page.locator("#totals").getByText("12.5 s").waitFor();
    await press("r");
    await page.getByText("12,500 samples in all").waitFor();
  },

  /** The page of `write_known_trace`, from disk. */
  async exported({ page, find, search, selected, fact, press, openTab, written }) {
    await find('<img src=x onerror="alert(1)">');
    await find("1,234 lost: ring full");
    assert.equal(await page.locator("body img, body script").count(), 0);
    assert.match(await page.innerText("#warnings"), /exported: this page has less detail/);
    assert.match(await page.innerText("#findings"), /\S{3}[^…]*$/);
    await search("tiny");
    await selected("tiny");
    assert.deepEqual([await page.innerText("#matches"), await fact("duration")], ["1 of 200,000", "5.00 µs"]);
    assert((await written()).some(({ text }) => text === "tiny"));
    await press("Escape", "Escape", "0", "r");
    await openTab("NVTX ranges");
    await page.getByRole("button", { name: "Instances", exact: true }).click();
    await written();
    assert.equal(await page.locator("#content tbody td:last-child").first().innerText(), "tiny");
    await page.locator("#content tbody tr", { hasText: "early" }).click();
    await selected("early");
    assert.equal(await fact("duration"), "2.00 s");
    await search("hitch");
    assert.deepEqual([await page.innerText("#matches"), await fact("duration")], ["1 of 1", "1.00 s"]);
    await search("tid 8");
    await selected("lonely");
  },

  /** A part of a trace that has too many events for one page. */
  async folded({ page, span, press, written }) {
    assert.deepEqual(await span(), [1e9, 9e9]);
    await page.click("#warnings summary");
    assert.match(
      await page.innerText("#warnings"),
      /Neighbouring events shorter than [\d.]+ .s are merged into blocks/,
    );
    await press("r");
    await page.locator("#list").getByText("Flame graph", { exact: true }).click();
    await page.getByText("8,001 samples in all").waitFor();
    assert((await written()).some(({ text }) => text.startsWith("main")));
  },
};
