// What the timeline draws, for each kind of trace.

import assert from "node:assert/strict";

export default {
  /** A program that prepares its data while the GPU waits. */
  async findings({ page, find, span, press, fact, selected }) {
    const first = page.locator("#findings button").first();
    assert.match(await first.innerText(), /gpu-idle[^]*running compute[^]*Try:/);
    const whole = await span();
    await first.click();
    const [from, to] = await span();
    assert(to - from < (whole[1] - whole[0]) / 4);
    await find("prepare");
    // The gap's cause is written under it, with the GPU's queue held in sight.
    const code = await find(/^prepare_batch/);
    assert.match(await page.innerText("#names"), /GPU 0/);
    assert.match(await page.innerText("#content"), /1 of the 10 worst instances[^]*critical_path[^]*running\s+compute/);
    await page.waitForFunction(() => window.written.tracks.some(({ text }) => text.startsWith("running compute")));
    await page.mouse.click(code.x + 5, code.y);
    await selected("prepare_batch");
    assert.match(await fact("on the stack for"), /^about/);
    assert.match(await page.locator(".lines tr[style]").first().innerText(), /^\d+\s+\d+\s+OWN prepare_batch\(void\)/);

    await first.click();
    await press("n");
    assert.match(await page.innerText("#content"), /2 of the 10 worst instances/);
    assert.notDeepEqual(await span(), [from, to]);
    await page.click("#findings-button");
    await first.waitFor({ state: "hidden" });
  },

  /** Fifty steps of two kernels each, from Python. */
  async gpu({ page, find, written, span, search, selected, fact, openTab }) {
    const names = await page.locator("#names").innerText();
    for (const name of ["python", "GPU 0", "NVTX, projected", "OpenCL calls", "code, from samples"])
      assert(names.includes(name), names);
    assert((await written("axis")).length > 3);
    const whole = await span();

    await search("STEP");
    await selected("step");
    assert.equal(await page.innerText("#matches"), "1 of 50");
    for (const [key, payload] of [
      ["Enter", 1],
      ["Enter", 2],
      ["Shift+Enter", 1],
      ["Shift+Enter", 0],
      ["Shift+Enter", 49],
    ]) {
      await page.keyboard.press(key);
      await page.locator(".facts tr", { hasText: "payload" }).getByText(String(payload), { exact: true }).waitFor();
    }
    await search("clEnqueueNDRangeKernel");
    await selected("clEnqueueNDRangeKernel");
    const correlation = await fact("correlation");
    await page.fill("#search", "");
    await page.keyboard.press("Escape");
    assert.match(await fact("thread"), /^python.* \(tid \d+\)$/);

    await page.getByRole("button", { name: "launched add" }).click();
    await selected("add");
    assert.deepEqual([await fact("correlation"), await fact("global_size")], [correlation, "[1000,1,1]"]);
    await page.keyboard.press("f");
    const kernel = await find("add");
    await find("launch");
    await page.mouse.move(kernel.x + 20, kernel.y);
    assert.match(await page.innerText("#tip"), /^add\n.*s$/);
    await page.keyboard.press("l");
    await selected("clEnqueueNDRangeKernel");
    assert.equal(await fact("correlation"), correlation);

    const before = await span();
    await page.reload();
    await selected("clEnqueueNDRangeKernel");
    assert.deepEqual(await span(), before);

    await page.keyboard.press("0");
    assert.deepEqual(await span(), whole);
    await page.keyboard.press("r");
    await openTab("GPU kernels");
    const cells = await page.locator("#content tbody td:visible").allInnerTexts();
    console.log(cells.join(" "));
    await openTab("Flame graph");
    await page.locator(".flame div", { hasText: "python" }).first().waitFor();
  },

  /** Ten seconds: see `write_known_trace`. */
  async known({ page, find, span, selected, fact, middleOf, pixels: pixelsAt, openTab, search, press }) {
    const hostile = await find('<img src=x onerror="alert(1)">');
    assert.equal(await page.locator("img, script:not([src])").count(), 0);
    assert((await page.locator("#names").innerText()).includes("<b>app</b>"));
    assert.match(await page.innerText("#warnings"), /events-lost: <i>some<\/i> were lost/);
    await page.mouse.click(hostile.x + 5, hostile.y);
    await selected(hostile.text);
    assert.equal(await fact("duration"), "3.00 s");
    await page.keyboard.press("Escape");

    await find("waiting (never ended)");
    await find("1,234 lost: ring full");
    await find("hitch, 1.00 s");
    await search("hitch");
    assert.deepEqual([await page.innerText("#matches"), await fact("start")], ["1 of 1", "9.000 000 000 s"]);
    await press("Escape", "Escape", "0");
    const lanes = await Promise.all(["first", "second", "early", "late"].map(find));
    assert(lanes[0].y < lanes[1].y && lanes[2].y < lanes[3].y);

    // One event of a nanosecond, at 7.5 s.
    const { x: left, width } = await page.locator("#tracks").boundingBox();
    const y = await middleOf(page.locator(".row", { hasText: "lonely" }));
    const pixels = await pixelsAt(y);
    const marked = pixels.flatMap((color, x) => (["255,255,255", "238,240,243"].includes(color) ? [] : [x]));
    assert(marked.length >= 2 && marked.length <= 4 && marked.some((x) => Math.abs(x - 0.75 * width) < 2), `${marked}`);

    await page.mouse.move(left + 0.75 * width, y);
    await page.mouse.wheel(0, -400);
    await page.waitForFunction(() => document.getElementById("span").textContent.startsWith("3.68 s"));
    const [from, to] = await span();
    assert(Math.abs(from + 0.75 * (to - from) - 7.5e9) < 2e7);
    await page.keyboard.press("a");
    assert(Math.abs((await span())[0] - (from - 0.1 * (to - from))) < 5);
    await page.keyboard.press("d");
    await page.mouse.down();
    await page.mouse.move(left + 0.75 * width + 200, y, { steps: 3 });
    await page.mouse.up();
    assert(Math.abs((await span())[0] - (from - (200 / width) * (to - from))) < 1e6);
    for (const key of "ww") await page.keyboard.press(key);
    await page.waitForFunction(() => document.getElementById("span").textContent.startsWith("2.07 s"));

    await page.keyboard.press("0");
    const axis = await middleOf(page.locator("#axis"));
    await page.mouse.move(left + 0.05 * width, axis);
    await page.mouse.down();
    await page.mouse.move(left + 0.15 * width, axis, { steps: 3 });
    await page.mouse.up();
    await openTab("GPU kernels");
    assert.deepEqual(await page.locator("#content tbody td:last-child").allInnerTexts(), ["first"]);
    await page.keyboard.press("Escape");

    await page.getByText("1,000 idle threads").click();
    await page.locator(".row", { hasText: "lonely" }).hover();
    await page.locator(".row", { hasText: "lonely" }).getByRole("button", { name: "pin" }).click();
    await page.locator(".pinned").waitFor();
    await page.evaluate(() => document.getElementById("scroller").scrollTo(0, 1e6));
    await page.getByText("tid 1999").waitFor();
    assert((await page.locator("#names > div").count()) < 60);
    assert.equal((await page.locator(".pinned").boundingBox()).y, (await page.locator("#tracks").boundingBox()).y);
    await page.evaluate(() => document.getElementById("scroller").scrollTo(0, 0));
    await page.getByText("<b>app</b>").first().click();
    await page.waitForFunction(() => !window.written.tracks.some(({ text }) => text === "early"));
    // Folded, it still shows its GPU's work.
    await find("first");

    await page.keyboard.press("t");
    assert.equal((await pixelsAt(await middleOf(page.locator(".pinned"))))[30], "22,25,29");
    await page.keyboard.press("?");
    assert.match(await page.innerText("dialog[open]"), /Select a time span[^]*Fold the row/);
  },

  /** Four APIs that only the file describes: see `tests/cli/invented.rs`. */
  async invented({ page, find, search, selected, middleOf }) {
    const names = await page.locator("#names").innerText();
    for (const name of [
      "GPU 0, lane 3",
      "Tags, projected",
      "Tags solver",
      "Acme calls",
      "blocking calls",
      "Comms calls",
    ])
      assert(names.includes(name), names);
    await find("up to 71.5 W");
    const y = await middleOf(page.locator(".row", { hasText: "Counters" }));
    const { x: left, width } = await page.locator("#tracks").boundingBox();
    await page.mouse.move(left + 0.15 * width, y);
    assert.match(await page.innerText("#tip"), /^-2.25 W\npower$/);

    await search("comms_send");
    await selected("comms_send");
    await page.getByRole("button", { name: "message to grab_message" }).click();
    await selected("grab_message");
    await page.getByRole("button", { name: "message from comms_send" }).waitFor();
    await search("advance");
    await selected("advance");
    assert.match(await page.innerText(".attributes"), /device pci_address\s+0000:3b:00.0/);
    await search("nap");
    await selected("nap");
    assert.match(await page.innerText(".stack"), /load_batch\s+app.py\s+python/);
  },

  async truncated({ page, find }) {
    assert.match(await page.innerText("#warnings"), /truncated: .* has no end/);
    await find("waiting (never ended)");
  },

  async empty({ page, find }) {
    assert.match(await page.innerText("#warnings"), /no-events: there were no events[^]*record a longer run/);
    await find("This trace has no events.");
  },
};
