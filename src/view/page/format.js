// Numbers, for people to read.

/**
 * @param {number} value
 * @param {string[]} units
 * @returns {string}
 */
function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const magnitude = Math.abs(value);
  const decimals = unit === 0 || magnitude >= 99.95 ? 0 : magnitude >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} nanoseconds */
export const duration = (nanoseconds) => scaled(nanoseconds, ["ns", "µs", "ms", "s"]);

/** @param {number} bytes */
const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/**
 * A counter's reading. A unit that this version does not know is shown by its name.
 * @param {number} value
 * @param {string} unit
 * @returns {string}
 */
export function quantity(value, unit) {
  if (unit === "bytes") return size(value);
  if (unit === "bytes/s") return `${size(value)}/s`;
  if (unit === "ns") return duration(value);
  const digits = Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  const number = value.toLocaleString("en-US", digits);
  if (unit === "percent") return `${number}%`;
  if (unit === "celsius") return `${number} °C`;
  return unit === "" || unit === "count" ? number : `${number} ${unit}`;
}

/**
 * @param {number} number
 * @param {string} one
 * @param {string} several
 */
export const counted = (number, one, several = `${one}s`) => `${count(number)} ${number === 1 ? one : several}`;

/**
 * A moment in seconds, to the nearest `step`, with its digits in threes: 1.250 300 s.
 * @param {number} nanoseconds
 * @param {number} step
 * @returns {string}
 */
export function moment(nanoseconds, step = 1) {
  const decimals = Math.max(0, 9 - Math.floor(Math.log10(step)));
  return `${(nanoseconds / 1e9).toFixed(decimals).replace(/(?<=\.(\d{3})+)(?=\d)/g, " ")} s`;
}

/** @param {string} path */
export const fileName = (path) => path.split(/[/\\]/).at(-1) ?? "";

/**
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
