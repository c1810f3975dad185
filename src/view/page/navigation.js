// Going somewhere: to an event, along a link, or through the instances of a name or of a finding.

/** @import { Bounds, Finding, Place } from "./types.js" */
/** @import { Target } from "./view.js" */
import { ask, whole } from "./api.js";
import { unfold } from "./layout.js";
import { describeStrips, homeOf, outline } from "./outline.js";
import { EVIDENCE_TAB } from "./path.js";
import * as actions from "./view.js";
import { view } from "./view.js";

/** Unlike the recording's own span, it does not change as that grows. */
const ALL_TIME = { from: 0, to: Number.MAX_SAFE_INTEGER };

/** Counts requests, so that a slow answer cannot replace a later one. */
let asked = 0;
/** The event from which a link was last followed. @type {Place | null} */
let cameFrom = null;

/**
 * Unfolds and scrolls until a strip, or an event in one, is on screen.
 * @param {Target} target
 */
export async function reveal(target) {
  await describeStrips([target.strip]);
  unfold(target.strip, true);
  actions.bringIntoSight(target);
}

/**
 * Selects the longest event of a label between two moments.
 * @param {Omit<Place, "name">} place
 * @param {boolean} isStep Whether it was reached from the panel, which then stays as it is.
 * @returns {Promise<boolean>} False if there is none, or something else has been asked for since.
 */
export async function select({ strip, label, start, end }, isStep = false) {
  const number = ++asked;
  const detail = await ask("event", { strip, label, from: start, to: end });
  if (number === asked) actions.selectEvent(detail, isStep);
  return number === asked && detail !== null;
}

/**
 * Selects a block that is on screen, and keeps it there when the panel opens.
 * @param {Omit<Place, "name">} place
 */
export async function selectInSight(place) {
  if ((await select(place)) && view.event) actions.bringIntoSight(view.event.place);
}

/**
 * Selects an event, and moves as little as will show it well.
 * @param {Place} place
 */
export async function goTo(place, isStep = false) {
  if (!(await select(place, isStep))) return;
  actions.dropCursor();
  const [length, room] = [place.end - place.start, view.to - view.from];
  const wanted =
    length > 0 && (length < room / (isStep ? 40 : 200) || length > room) ? length * (length > room ? 1.25 : 12) : room;
  const middle = (place.start + place.end) / 2;
  // The other end of its arrow is brought in too, if that leaves it large enough to see.
  const far = view.event?.links[0]?.place.start ?? middle;
  const isNear = Math.abs(far - middle) + length / 2 < 0.8 * wanted;
  const [first, last] = [Math.min(place.start, isNear ? far : Infinity), Math.max(place.end, isNear ? far : 0)];
  const centre = (first + last) / 2;
  if (wanted !== room || first < view.from || last > view.to) actions.show(centre - wanted / 2, centre + wanted / 2);
  await reveal(place);
}

/**
 * Follows one of the selected event's links. By default that is the one back to where we came from, or else the first.
 * @param {Place | undefined} place
 */
export async function followLink(place = undefined) {
  if (!view.event) return;
  const { links, place: here } = view.event;
  // A call may have launched several pieces of work, and each leads back to the call alone.
  const back = links.find(
    ({ place: { strip, label, start } }) =>
      strip === cameFrom?.strip && label === cameFrom.label && start === cameFrom.start,
  );
  const target = place ?? (back ?? links[0])?.place;
  if (!target) return;
  cameFrom = here;
  await goTo(target, true);
}

/** The span and the trace that the panel is about. */
export const scope = () => ({
  ...whole(view.selection ?? ALL_TIME),
  trace: view.trace < 0 || !view.selection ? undefined : view.trace,
});

/**
 * The place of an instance among the longest, or -1.
 * @param {Place[]} longest
 * @param {Place} place
 */
const indexAmong = (longest, place) =>
  longest.findIndex(({ strip, start }) => strip === place.strip && start === place.start);

/**
 * Lights up the instances of a name, and goes to the longest.
 * @param {string} name
 * @param {object} how
 * @param {Bounds | null} [how.bounds] Only instances of these lengths are stepped through.
 * @param {number | null} [how.at] It goes instead to the instance that began then.
 * @param {boolean} [how.stays] It stays at the selected event.
 */
export async function choose(name, { bounds = null, at = null, stays = false } = {}) {
  const waiting = { name, bounds, found: view.subject?.name === name ? view.subject.found : null, index: -1 };
  actions.setSubject(waiting);
  const found = await ask("instances", { name, ...scope(), ...bounds, at });
  if (view.subject !== waiting) return;
  const place = stays ? view.event?.place : (found.picked ?? found.longest.at(0));
  actions.setSubject({ ...waiting, found, index: place ? indexAmong(found.longest, place) : -1 });
  if (stays) return;
  if (place) await goTo(place, true);
  else if (view.selection) actions.selectEvent(null, true);
}

/** Shows the histogram of the selected event's name. */
export async function chooseSelected() {
  if (view.event) await choose(view.event.place.name, { stays: true });
}

/** @param {number} step 1 for the next longest, or -1 for the one before. */
export async function stepSubject(step) {
  const longest = view.subject?.found?.longest;
  if (!view.subject || !longest?.length) return;
  const index = (Math.max(view.subject.index + step, -1) + longest.length) % longest.length;
  actions.stepSubjectTo(index);
  await goTo(longest[index], true);
}

/**
 * Shows one instance of a finding, with its thread and its GPU's queue in sight.
 * @param {Finding} finding
 * @param {number} number Its place in the list.
 * @param {number} index
 */
export async function showFinding({ instances, queue, trace }, number, index) {
  const { from, to, strip } = instances[index];
  asked++;
  await describeStrips([strip ?? [], queue ?? []].flat());
  const finding = { number, index, queue: String(homeOf(queue ?? -1)?.row.key ?? "") };
  actions.selectSpan(
    { from, to },
    { finding, tab: EVIDENCE_TAB, pathFrom: strip ?? -1, trace: outline.files.length > 1 ? trace : -1 },
  );
  actions.frame(from, to);
  if (strip === null) return;
  // A rank stays folded, so that the others stay in sight.
  if (!outline.isJob || queue !== null) unfold(strip);
  actions.bringIntoSight({ strip });
}

export function closePanel() {
  asked++;
  actions.closePanel();
}
