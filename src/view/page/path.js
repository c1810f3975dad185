// The critical path of the selection. It is drawn on the timeline while its tab is open.

/** @import { Piece } from "./types.js" */
import { attempt, whole } from "./api.js";
import { describeStrips, ranks } from "./outline.js";
import { remote } from "./remote.js";
import { view } from "./view.js";

export const PATH_TAB = "critical-path";
export const EVIDENCE_TAB = "evidence";
/** The threads and queues that have most of the path get a lane each, and the rest share the last. */
const MAX_LANES = 5;

/** @typedef {{strip: number | null, time: number, pieces: Piece[]}} PathLane Its strip is null if it is shared. */

/** @type {PathLane[]} */
let lanes = [];

const askForPath = remote("path", (path) => {
  const byStrip = [...Map.groupBy(path?.pieces ?? [], ({ strip }) => strip)];
  /** @type {(strip: number | null, pieces: Piece[]) => PathLane} */
  const lane = (strip, pieces) => ({
    strip,
    pieces,
    time: pieces.reduce((sum, { start, end }) => sum + end - start, 0),
  });
  lanes = byStrip.map(([strip, pieces]) => lane(strip, pieces)).sort((a, b) => b.time - a.time);
  if (lanes.length > MAX_LANES)
    lanes.push(
      lane(
        null,
        lanes.splice(MAX_LANES - 1).flatMap(({ pieces }) => pieces),
      ),
    );
  attempt(describeStrips(lanes.flatMap(({ strip }) => strip ?? [])));
});

/** It is null when no path is wanted. In a job, the path is that of the rank which worked longest, unless one is chosen. */
export function shownPath() {
  const { selection, tab, trace, pathFrom, finding } = view;
  if (!selection || !(tab === PATH_TAB || (tab === EVIDENCE_TAB && finding))) return null;
  const [longest] = ranks.values();
  return askForPath({
    ...whole(selection),
    trace: trace < 0 ? longest?.trace : trace,
    strip: pathFrom < 0 ? undefined : pathFrom,
  });
}

export const pathLanes = () => (shownPath()?.answer ? lanes : []);
