// Saving marks, in the order in which they were made, and taking them back.

import { post } from "./api.js";
import { nameOf, toast } from "./drawing.js";

export class Marks {
  #histories = new Map(); // by sentence and example, so that Undo stays within a search
  #history = [];
  #queue = Promise.resolve();
  #waiting = [];
  #changed;

  // The page shows a mark only once the server has saved it, by calling `changed(hit)`.
  constructor(changed) {
    this.#changed = changed;
  }

  follow({ q, like, at, box }) {
    const key = JSON.stringify([q, like, at, box]);
    this.#history = this.#histories.get(key) ?? [];
    this.#histories.set(key, this.#history);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  isMarked(hit) {
    return Boolean(hit.mark) || this.#waiting.some((other) => other.label_id === hit.label_id);
  }

  // `choose` gives the new mark, once those before it have been saved. Resolves to whether all went well.
  set(hit, choose) {
    const history = this.#history;
    this.#waiting.push(hit);
    return this.#inTurn(async () => {
      const [before, mark] = [hit.mark, choose()];
      const isSaved = mark === before || (await this.#save(hit, mark, before, "Not saved"));
      if (isSaved && mark !== before) history.push({ hit, before, after: hit.mark });
      hit.isUnsaved = !isSaved;
      this.#waiting.shift();
      if (mark !== before) this.#changed(hit);
      return isSaved;
    });
  }

  // Resolves to the hit whose mark was taken back, if any was.
  undo() {
    const history = this.#history;
    return this.#inTurn(async () => {
      if (!history.length) return toast("This search has no mark to undo.");
      const { hit, before, after } = history.at(-1);
      const isSaved = await this.#save(hit, before, after, "Not undone");
      // A mark that has changed elsewhere is no longer this page's to undo.
      if (isSaved !== undefined) history.pop();
      this.#changed(hit);
      if (!isSaved) return null;
      toast(`Undone: “${hit.sentence}” in ${nameOf(hit)} is ${before ? `marked ${before.answer}` : "unmarked"} again.`);
      return hit;
    });
  }

  // False if the saved mark is no longer the one that this `replaces`, and undefined if saving failed.
  async #save(hit, mark, replaces, failure) {
    const tell = (cause) => toast(`${failure}: ${nameOf(hit)}. ${cause}`, true);
    try {
      const reply = await post("mark", { hit, mark, replaces });
      hit.mark = reply.mark;
      if (!reply.is_saved) tell(`It has been ${hit.mark ? `marked ${hit.mark.answer}` : "cleared"} elsewhere, such as in another tab.`);
      return reply.is_saved;
    } catch (error) {
      tell(error.message);
    }
  }

  #inTurn(work) {
    return (this.#queue = this.#queue.then(work, work));
  }
}
