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
const LEAST_SHARE = 0.02;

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
  const least = lanes.reduce((sum, { time }) => sum + time, 0) * LEAST_SHARE;
  const own = Math.min(lanes.filter(({ time }) => time >= least).length, MAX_LANES - 1);
  if (lanes.length > own + 1)
    lanes.push(
      lane(
        null,
        lanes.splice(own).flatMap(({ pieces }) => pieces),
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

/** A lane that would be all but empty is left to the table. */
export const pathLanes = () => (shownPath()?.answer ? lanes.filter(({ time }) => time >= lanes[0].time / 1000) : []);
