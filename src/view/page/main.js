// Loads the outline of the trace, and starts the page. Each frame is drawn from the view and from the answers so far.

import { loadAddress, saveSoon } from "./address.js";
import { ask, attempt } from "./api.js";
import { drawAxis } from "./axis.js";
import { byId } from "./dom.js";
import { drawFindings } from "./findings.js";
import { drawHeader } from "./header.js";
import { listenToKeys } from "./keys.js";
import { follow, loadTheRest } from "./live.js";
import { loadOutline } from "./outline.js";
import { drawOverview } from "./overview.js";
import { drawPanel } from "./panel.js";
import { isSelecting, listenToPointer } from "./pointer.js";
import { drawSearch, listenToSearch } from "./search.js";
import { drawStage } from "./stage.js";
import { isExported } from "./stored.js";
import { drawTip } from "./tip.js";
import { onChange, redraw } from "./view.js";

/** The timeline has the room that the rest leaves, so it comes last. */
function draw() {
  for (const part of [drawHeader, drawSearch, drawFindings]) part();
  drawPanel(isSelecting);
  for (const part of [drawStage, drawAxis, drawOverview, drawTip]) part();
}

async function start() {
  const version = isExported ? null : await ask("version");
  await loadOutline();
  onChange(draw, saveSoon);
  attempt(loadAddress());
  listenToPointer();
  listenToKeys();
  listenToSearch();
  addEventListener("hashchange", () => attempt(loadAddress()));
  new ResizeObserver(redraw).observe(byId("scroller"));
  byId("scroller").focus();
  // The first picture is asked for in the next frame, and should not have to wait behind these.
  requestAnimationFrame(() => setTimeout(loadTheRest, 50));
  if (version) await follow(version);
}

attempt(start());
