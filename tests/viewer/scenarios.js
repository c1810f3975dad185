// node scenarios.js NAME URL BROWSER: drives the viewer as a user would. The tests in tests/cli make each trace.

import { open } from "./browser.js";
import drawing from "./drawing.js";
import moving from "./moving.js";
import reading from "./reading.js";
import sharing from "./sharing.js";

const [name, url, browser] = process.argv.slice(2);
const viewer = await open(url, browser);
try {
  await { ...drawing, ...moving, ...reading, ...sharing }[name](viewer);
} finally {
  await viewer.close();
}
