// Makes elements. Text only ever becomes text nodes, so no name can be taken for markup.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {() => void} action
 * @returns {HTMLElement}
 */
export function button(text, action, className = "") {
  const made = element("button", className, text);
  made.dataset.key = text;
  made.addEventListener("click", (event) => {
    event.stopPropagation();
    action();
  });
  return made;
}

/**
 * Clears a canvas and sizes it to its element, so that it can be drawn on in CSS pixels.
 * @param {string} id
 * @returns {{pen: CanvasRenderingContext2D, width: number, height: number}}
 */
export function freshCanvas(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/** What each element was last drawn from. @type {WeakMap<HTMLElement, unknown[]>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element again, but only if one of `sources` is not what it was. The new content starts at its top. If the
 * focus was inside, it goes to whatever has the same `data-key` now.
 * @param {HTMLElement} parent
 * @param {unknown[]} sources
 * @param {() => (Node | string)[]} build
 */
export function render(parent, sources, build, keepsScroll = false) {
  const before = drawnFrom.get(parent);
  if (before?.length === sources.length && before.every((source, place) => source === sources[place])) return;
  drawnFrom.set(parent, sources);
  const [focused, scrollTop] = [document.activeElement, parent.scrollTop];
  const hadFocus = focused instanceof HTMLElement && parent.contains(focused);
  parent.replaceChildren(...build());
  parent.scrollTo(0, keepsScroll ? scrollTop : 0);
  if (!hadFocus || parent.contains(document.activeElement)) return;
  const keyed = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("[data-key]")]);
  (keyed.find((one) => one.dataset.key === focused.dataset.key) ?? keyed[0] ?? parent).focus({ preventScroll: true });
}

/**
 * A sentence of trace's own, in which a command or a flag is between backticks.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export const prose = (text) =>
  text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? element("code", "", part) : part));

/**
 * Lets the arrow keys move the focus among the children of an element, which Tab then passes as one.
 * @param {HTMLElement} parent
 * @param {string} back The key that moves back, such as `ArrowUp`.
 * @param {string} on
 */
export function moveFocusByKeys(parent, back, on) {
  /** @type {Record<string, number>} */
  const steps = { [back]: -1, [on]: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  const items = () =>
    /** @type {HTMLElement[]} */ ([...parent.children].filter((child) => child.hasAttribute("tabindex")));
  parent.addEventListener("keydown", (event) => {
    const [all, step] = [items(), steps[event.key]];
    const place = all.findIndex((item) => item === event.target);
    if (!step || place < 0) return;
    event.preventDefault();
    all[Math.min(Math.max(place + step, 0), all.length - 1)].focus();
  });
  parent.addEventListener("focusin", ({ target }) => {
    if (items().some((item) => item === target)) for (const item of items()) item.tabIndex = item === target ? 0 : -1;
  });
}
