// Follows traces that are still being written, or that are replaced.

/** @import { Answers } from "./types.js" */
import { saveQuietly } from "./address.js";
import { ask, attempt } from "./api.js";
import { loadFindings } from "./findings.js";
import { setLive } from "./header.js";
import { closePanel } from "./navigation.js";
import { loadOutline, loadRanks } from "./outline.js";
import { loadOverview } from "./overview.js";
import { forgetReplies } from "./remote.js";
import { forgetTiles } from "./tiles.js";
import { recording, show, typeSearch } from "./view.js";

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

/**
 * @param {Answers["version"]} now
 * @param {boolean} isAnother Whether it is another recording, and not the same one grown.
 */
async function reload(now, isAnother) {
  await loadOutline(now.isLive && !isAnother);
  if (isAnother) {
    closePanel();
    typeSearch("");
    show(recording().from, recording().to);
  }
  saveQuietly();
  forgetTiles();
  renewOverview();
}

/** @param {Answers["version"]} known As it was just before the outline was loaded. */
export async function follow(known) {
  for (let [analysed, hadFailed] = [Date.now(), false]; ;) {
    await new Promise((resolve) => setTimeout(resolve, known.lacksEnd ? GROWING_MS : WHOLE_MS));
    try {
      const now = await ask("version");
      const [hasChanged, isAnother] = [now.version !== known.version, now.recording !== known.recording];
      setLive(now.isLive);
      if (hasChanged) await reload(now, isAnother);
      // The panel keeps still while the trace grows, and catches up when it has stopped.
      const hasSettled = isAnother || (!now.isLive && (hasChanged || known.isLive));
      if (hasSettled || hadFailed) forgetReplies();
      if (hasSettled || (hasChanged && Date.now() - analysed > FINDINGS_MS)) {
        analysed = Date.now();
        renewFindings();
      }
      [known, hadFailed] = [now, false];
    } catch {
      // The page says that the server has stopped, and this goes on in case it comes back.
      hadFailed = true;
      setLive(false);
    }
  }
}
