// Lets drawing code name the answer that it needs, and be called again when that arrives.

/** @import { Answers } from "./types.js" */
import { ask } from "./api.js";
import { element } from "./dom.js";
import { redraw } from "./view.js";

/**
 * Neither is there while the answer is on its way.
 * @template Answer
 * @typedef {{answer?: Answer, error?: string}} Reply
 */

let edition = 0;

/** Has everything asked for again, since the trace has changed. */
export function forgetReplies() {
  edition++;
  redraw();
}

/**
 * The function that this gives asks again only when its fields change, and gives the same reply until then.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {(answer: Answers[Name]) => void} onAnswer
 * @returns {(fields: object) => Reply<Answers[Name]>}
 */
export function remote(name, onAnswer = () => {}) {
  let asked = "";
  /** @type {Reply<Answers[Name]>} */
  let reply = {};
  return (fields) => {
    const wanted = JSON.stringify([edition, fields]);
    /** @param {Reply<Answers[Name]>} arrived */
    const take = (arrived) => {
      if (asked !== wanted) return;
      reply = arrived;
      if (arrived.answer !== undefined) onAnswer(arrived.answer);
      redraw();
    };
    if (wanted !== asked) {
      [asked, reply] = [wanted, {}];
      ask(name, fields).then(
        (answer) => take({ answer }),
        (error) => take({ error: error.message }),
      );
    }
    return reply;
  };
}

/**
 * What to show for a reply: the answer, or else the error, or else that it is coming.
 * @template Answer
 * @param {Reply<Answer>} reply
 * @param {(answer: Answer) => (Node | string)[]} describe
 * @returns {(Node | string)[]}
 */
export function whenAnswered({ answer, error }, describe) {
  if (answer !== undefined) return describe(answer);
  return [error ? element("p", "error", error) : element("p", "faint", "Adding up…")];
}
