// Buttons for the previous and the next of something. They come before the words, so they keep still as those change.

import { button, element } from "./dom.js";

/**
 * @param {string} words
 * @param {(step: number) => void} step
 */
export function stepper(words, step) {
  const [back, on] = [button("←", () => step(-1)), button("→", () => step(1))];
  back.title = back.ariaLabel = "Previous (Shift+N)";
  on.title = on.ariaLabel = "Next (N)";
  return element("div", "stepper", back, on, element("span", "", words));
}
