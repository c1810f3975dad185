// Follows traces that are still being written, or that are replaced.

import { saveQuietly } from "./address.js";
import { ask, attempt } from "./api.js";
import { loadFindings } from "./findings.js";
import { setLive } from "./header.js";
import { loadOutline, loadRanks } from "./outline.js";
import { loadOverview } from "./overview.js";
import { forgetTiles } from "./tiles.js";

/** How often to ask about a trace that has no end yet, and about one that has. */
const GROWING_MS = 200;
const WHOLE_MS = 1500;
/** The findings read the whole trace, so they are renewed less often. */
const FINDINGS_MS = 10_000;

/**
 * Gives a function that starts some work or, if that is under way, starts it again when it has ended.
 * @param {() => Promise<unknown>} work
 */
function oneAtATime(work) {
  let [isRunning, isWanted] = [false, false];
  async function run() {
    isRunning = true;
    try {
      for (; isWanted; await work()) isWanted = false;
    } finally {
      isRunning = false;
    }
  }
  return () => {
    isWanted = true;
    if (!isRunning) attempt(run());
  };
}

const renewOverview = oneAtATime(loadOverview);
const renewFindings = oneAtATime(() => loadRanks().then(loadFindings));

/** Loads what the first picture does not need. */
export function loadTheRest() {
  renewOverview();
  renewFindings();
}

export async function follow() {
  for (let [known, analysed] = [0, Date.now()]; ;) {
    // If the server has stopped, the page says so, and this goes on in case it comes back.
    const now = await ask("version").catch(() => null);
    setLive(now?.isLive ?? false);
    if (now && now.version !== known) {
      known = now.version;
      await loadOutline(now.isLive).catch(() => (known = -1));
      saveQuietly();
      forgetTiles();
      renewOverview();
      if (!now.lacksEnd || Date.now() - analysed > FINDINGS_MS) {
        analysed = Date.now();
        renewFindings();
      }
    }
    await new Promise((resolve) => setTimeout(resolve, now?.lacksEnd ? GROWING_MS : WHOLE_MS));
  }
}
