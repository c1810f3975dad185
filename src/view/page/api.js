// The server's routes, and the shapes of its answers. Times are nanoseconds from the start of the recording.

import { byId } from "./dom.js";

/**
 * @typedef {{id: number, kind: string, source: string, name: string, lanes: number, isBlocking: boolean, unit: string}} Strip
 * @typedef {{name: string, note: string, idle: boolean, strips: Strip[]}} Row
 * @typedef {{name: string, note: string, idle: boolean, rows: Row[]}} Group
 * @typedef {{code: string, message: string}} Warning
 * @typedef {{file: string, command: string, start: number, duration: number, events: number, warnings: Warning[], groups: Group[]}} Outline
 * @typedef {{from: number, to: number}} Span
 * @typedef {{name: string, class: string}} Label
 * @typedef {{pending: boolean, strips: Record<number, number[][]>, labels: Record<number, Label>}} Tile
 * @typedef {{strip: number, label: number, start: number, end: number, name: string}} Place
 * @typedef {{how: string, isCause: boolean, place: Place}} Link
 * @typedef {{function: string, module: string, source: string, language: string}} Frame
 * @typedef {{place: Place, kind: string, open: boolean, args: Record<string, string>, attributes: Record<string, string>, stack: Frame[], links: Link[]}} Detail
 * @typedef {{name: string, title: string, columns: string[], numeric: boolean[], rows: string[][], note: string | null}} Report
 * @typedef {{name: string, module: string, depth: number, left: number, weight: number, total: number}} Box
 * @typedef {{weight: number, total: number, boxes: Box[]}} Flame
 * @typedef {{rule: string, cost_ns: number, start_ns: number, end_ns: number, cause: string, evidence: string[], advice: string, strip: number | null}} Finding
 */

/**
 * @typedef {object} Answers
 * @property {Outline} outline
 * @property {{cpu: number[], gpu: number[]}} overview
 * @property {Tile} tile
 * @property {Detail | null} event
 * @property {{count: number, rank: number | null, place: Place | null}} search
 * @property {Report[]} reports
 * @property {Flame} flame
 * @property {{findings: Finding[], overview: string[][], verdict: string, notes: string[]}} findings
 */

/**
 * A failure is shown at the top of the page, and thrown.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} fields
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, fields = {}) {
  const failure = byId("failure");
  const response = await fetch(name, { method: "POST", body: JSON.stringify(fields) }).catch(() => null);
  failure.hidden = Boolean(response?.ok);
  if (response?.ok) return response.json();
  failure.textContent = response ? await response.text() : "The server has stopped. Run `trace view` again.";
  throw new Error(failure.textContent);
}

/**
 * The server takes whole nanoseconds only.
 * @param {Span} span
 * @returns {Span}
 */
export function whole({ from, to }) {
  return { from: Math.max(0, Math.floor(from)), to: Math.max(0, Math.ceil(to)) };
}
