// The shapes of the server's answers. Times are nanoseconds from the start of the recording.

/**
 * @typedef {{from: number, to: number}} Span
 * @typedef {{id: number, kind: string, source: string, name: string, lanes: number, isBlocking: boolean, unit: string}} Strip
 * @typedef {{key: number, name: string, note: string, idle: boolean, strips: Strip[]}} Row
 * @typedef {object} Group
 * @property {string} key
 * @property {string} name
 * @property {string} note
 * @property {string} command
 * @property {number | null} rank
 * @property {boolean} idle
 * @property {number[]} summary The strips that it shows when it is folded.
 * @property {Row[]} rows
 * @property {number} more How many of its threads were left out.
 */

/**
 * @typedef {object} Outline
 * @property {string[]} files
 * @property {string} linedUp
 * @property {boolean} isJob
 * @property {string} command
 * @property {number} start
 * @property {number} duration
 * @property {number | null} events It is not known for a part of a trace that was exported.
 * @property {{code: string, message: string}[]} warnings
 * @property {Group[]} groups
 * @property {number} moreGroups
 */

/**
 * @typedef {{name: string, class: string, module?: string}} Label
 * @typedef {{pending: boolean, strips: Record<number, number[][]>, labels: Record<number, Label>}} Tile
 * @typedef {{strip: number, label: number, start: number, end: number, name: string}} Place
 * @typedef {{how: string, isCause: boolean, place: Place, whom: string | null}} Link
 * @typedef {{function: string, module: string, source: string, language: string, subject: string | null}} Frame
 * @typedef {object} Detail
 * @property {Place} place
 * @property {string} kind
 * @property {boolean} open
 * @property {Record<string, string>} owners
 * @property {Record<string, string>} args
 * @property {Record<string, string>} attributes
 * @property {Frame[]} stack
 * @property {Link[]} links
 * @property {string | null} note
 */

/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string} title
 * @property {string[]} columns
 * @property {boolean[]} numeric
 * @property {string[][]} rows
 * @property {Record<number, string>[]} wholeNames For each row, by column, the names that it shows shortened.
 * @property {(string | null)[]} subjects For each row, the name that it leads to.
 * @property {(number | null)[]} starts For each row that is about one event, when that began.
 * @property {(number | null)[][] | null} values
 * @property {boolean} isTree
 * @property {boolean} more
 * @property {string | null} note
 */

/**
 * @typedef {{name: string, module: string, depth: number, left: number, weight: number, total: number, other?: number}} Box
 * @typedef {{weight: number, total: number, other: number | null, boxes: Box[]}} Flame
 * @typedef {{shortest: number, longest: number}} Bounds
 * @typedef {{kind: string, lit: number[] | null, count: number, total: number, bars: (Bounds & {count: number})[], inBounds: number, isPartial: boolean, picked: Place | null, longest: Place[]}} Instances
 * @typedef {{start: number, end: number, strip: number | null, words: string, isWork: boolean}} Piece
 * @typedef {{file: string, text: string | null, problem: string | null, lines: {line: number, samples: number, blocked: number}[]}} Source
 * @typedef {{rank: number, trace: number, working: number, remark: string | null}} Rank
 * @typedef {object} Finding
 * @property {string} rule
 * @property {number} cost_ns
 * @property {string} cause
 * @property {string[]} evidence
 * @property {string} advice
 * @property {number} trace
 * @property {number | null} queue
 * @property {(Span & {strip: number | null})[]} instances The worst first.
 */

/**
 * @typedef {object} Answers
 * @property {{version: string, recording: string, lacksEnd: boolean, isLive: boolean}} version
 * @property {Outline} outline
 * @property {{cpu: number[], gpu: number[], gpus: {number: number, trace: number, share: number, copyShare: number, busy: number[], computing: number[]}[], gpuCount: number}} overview
 * @property {Rank[]} ranks
 * @property {Tile} tile
 * @property {Detail | null} event
 * @property {{count: number, kind: string, lit: number[] | null, number: number | null, rank: number | null, place: Place | null}} search
 * @property {Instances} instances
 * @property {Source | null} source
 * @property {Table[]} reports
 * @property {Table} table
 * @property {Table} query
 * @property {Record<string, string[]>} schema
 * @property {Flame} flame
 * @property {{pieces: Piece[], table: Table} | null} path
 * @property {{findings: Finding[], overview: string[][], verdict: string, notes: string[]}} findings
 */

export {};
