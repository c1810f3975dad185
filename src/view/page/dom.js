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
export function button(text, action) {
  const made = element("button", "", text);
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

/**
 * Opens the panel at the bottom.
 * @param {(Node | string)[]} tabs
 * @param {Node | string} content
 */
export function showPanel(tabs, content) {
  byId("tabs").replaceChildren(...tabs);
  byId("content").replaceChildren(content);
  byId("panel").hidden = false;
}
