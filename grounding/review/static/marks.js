// Saving marks, in the order in which they were made, and taking them back.

import { post } from "./api.js";
import { toast } from "./drawing.js";

export class Marks {
  #history = [];
  #queue = Promise.resolve();
  #changed;

  // The page shows a mark only once the server has saved it, by calling `changed(hit)`.
  constructor(changed) {
    this.#changed = changed;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  // `choose` gives the new mark. It is called when those before it have been saved.
  set(hit, choose) {
    return this.#inTurn(async () => {
      const before = hit.mark;
      await this.#save(hit, choose());
      this.#history.push({ hit, before });
      return hit;
    });
  }

  undo() {
    return this.#inTurn(async () => {
      const last = this.#history.at(-1);
      if (!last) return null;
      await this.#save(last.hit, last.before);
      this.#history.pop();
      return last.hit;
    });
  }

  async #save(hit, mark) {
    hit.mark = await post("mark", { hit, mark });
  }

  #inTurn(work) {
    this.#queue = this.#queue.then(work).then(
      (hit) => (hit && this.#changed(hit), hit),
      (error) => toast(`Not saved. ${error.message}`, true),
    );
    return this.#queue;
  }
}
