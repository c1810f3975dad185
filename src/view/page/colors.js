// A name has the same colour in every view and every trace.

/** @type {Map<string, string>} */
const ofName = new Map();
/** @type {Map<string, string>} */
const ofTheme = new Map();

/**
 * Light enough for dark text in either theme. Reds are left for what is lost or late.
 * @param {string} name
 * @returns {string}
 */
export function colorOf(name) {
  let color = ofName.get(name);
  if (!color) {
    let hash = 2166136261;
    for (let place = 0; place < name.length; place++) hash = Math.imul(hash ^ name.charCodeAt(place), 16777619);
    hash = Math.imul(hash ^ (hash >>> 15), 2246822507) >>> 8;
    color = `hsl(${25 + (hash % 300)} ${55 + ((hash >> 9) % 20)}% ${66 + ((hash >> 14) % 10)}%)`;
    ofName.set(name, color);
  }
  return color;
}

/**
 * For blocking calls and libraries' functions, which should not outshine the program's own work. The theme's text goes
 * on it.
 * @param {string} name
 */
export const mutedColorOf = (name) => colorOf(name).replace(/ \d+% \d+%/, themed("muted").replace(/^\s*/, " "));

/**
 * One of the style sheet's colours, such as `accent`.
 * @param {string} name
 * @returns {string}
 */
export function themed(name) {
  const color = ofTheme.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  ofTheme.set(name, color);
  return color;
}

/** @param {string} theme `light`, `dark`, or nothing for the system's. */
export function applyTheme(theme) {
  const wanted = theme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  if (wanted === document.documentElement.dataset.theme) return;
  document.documentElement.dataset.theme = wanted;
  ofTheme.clear();
}
