// A flame graph, hanging from its roots. A click zooms to a box.

/** @import { Box, Flame } from "./api.js" */
import { colorOf } from "./colors.js";
import { element } from "./dom.js";

const ROW = 18;

/**
 * @param {Flame} flame
 * @param {(total: number) => string} amount
 * @returns {HTMLElement}
 */
export function flameGraph({ weight, boxes }, amount) {
  const graph = element("div", "flame");
  /** @param {{left: number, weight: number}} focus */
  const draw = (focus) => {
    /** @param {Box} box */
    const place = (box) => {
      const [left, right] = [box.left, box.left + box.weight].map((edge) =>
        Math.min(Math.max((edge - focus.left) / focus.weight, 0), 1),
      );
      if (right - left < 0.001) return [];
      const made = element("div", "", box.name);
      made.title = `${box.name}${box.module && ` in ${box.module}`}: ${amount(box.total)}, ${((100 * box.weight) / weight).toFixed(1)}%`;
      Object.assign(made.style, {
        left: `${100 * left}%`,
        width: `${100 * (right - left)}%`,
        top: `${box.depth * ROW}px`,
        background: colorOf(box.name),
      });
      made.addEventListener("click", () => draw(box === focus ? { left: 0, weight } : box));
      return [made];
    };
    graph.replaceChildren(...boxes.flatMap(place));
  };
  draw({ left: 0, weight });
  return graph;
}
