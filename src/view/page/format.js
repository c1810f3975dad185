// Numbers, for people to read.

/**
 * @param {number} value
 * @param {string[]} units
 * @returns {string}
 */
function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const decimals = unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} nanoseconds */
export const duration = (nanoseconds) => scaled(nanoseconds, ["ns", "µs", "ms", "s"]);

/** @param {number} bytes */
export const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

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
