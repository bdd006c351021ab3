// The cards. A picture is fetched when its card comes near the screen.

import { get } from "./api.js";
import { byId, drawBox, keyBox, scoreOf, showMark, showProblem, when } from "./drawing.js";

const PICTURES_AT_ONCE = 3; // a browser has six connections, and a mark must not wait for one

export class Grid {
  hits = [];
  chosen = null;
  #cards = new Map(); // by hit
  #hitOf = new WeakMap();
  #wanted = new Set();
  #loading = 0;
  #near = new IntersectionObserver((entries) => this.#approach(entries), { rootMargin: "500px" });

  clear() {
    for (const card of this.#cards.values()) URL.revokeObjectURL(card.querySelector("img").src);
    this.#near.disconnect();
    this.#cards.clear();
    this.#wanted.clear();
    [this.hits, this.chosen] = [[], null];
    byId("grid").replaceChildren();
  }

  add(hits, withSentence) {
    for (const hit of hits) {
      const card = byId("card").content.firstElementChild.cloneNode(true);
      card.querySelector(".sentence").textContent = withSentence ? hit.sentence : "";
      Object.assign(card.querySelector(".video"), { textContent: hit.video_id, title: hit.video_id });
      drawBox(card, hit, keyBox(hit).slice(1));
      card.addEventListener("focusin", () => this.choose(hit, false));
      this.hits.push(hit);
      this.#cards.set(hit, card);
      this.#hitOf.set(card, hit);
      this.refresh(hit);
      byId("grid").append(card);
      this.#near.observe(card);
    }
    if (!this.chosen && hits.length) this.choose(hits[0], false);
  }

  // The cards that must not move: as far as the next after the chosen one, or under the pointer.
  get settled() {
    const pointed = this.hits.findIndex((hit) => this.#cards.get(hit).matches(":hover"));
    return this.hits.slice(0, Math.max(this.hits.indexOf(this.chosen) + 1, pointed) + 1);
  }

  // Puts `hits` in place of all but the first `count`. A card that stays keeps its picture.
  replaceAfter(count, hits) {
    const staying = new Set(hits);
    for (const hit of this.hits.splice(count).filter((hit) => !staying.has(hit))) {
      const card = this.#cards.get(hit);
      URL.revokeObjectURL(card.querySelector("img").src);
      this.#near.unobserve(card);
      this.#wanted.delete(card);
      this.#cards.delete(hit);
      card.remove();
    }
    for (const hit of hits) {
      if (!this.#cards.has(hit)) {
        this.add([hit], false);
        continue;
      }
      this.hits.push(hit);
      byId("grid").append(this.#cards.get(hit));
    }
    for (const hit of this.hits) this.refresh(hit);
  }

  refresh(hit) {
    const card = this.#cards.get(hit);
    if (!card) return;
    showMark(card, hit);
    card.querySelector(".score").textContent = scoreOf(hit);
    card.querySelector(".doubt").hidden = !hit.isDoubtful || Boolean(hit.mark);
    card.querySelector(".when").textContent = when(hit);
  }

  choose(hit, reveal = true) {
    const card = this.#cards.get(hit);
    if (!card) return;
    this.#cards.get(this.chosen)?.classList.remove("chosen");
    card.classList.add("chosen");
    this.chosen = hit;
    if (reveal) {
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "nearest" });
    }
  }

  hitAt(target) {
    return this.#hitOf.get(target.closest(".card"));
  }

  pictureOf(hit) {
    return this.#cards.get(hit)?.querySelector("img[src]");
  }

  get columns() {
    return getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
  }

  #approach(entries) {
    for (const { target, isIntersecting } of entries) {
      this.#wanted[isIntersecting ? "add" : "delete"](target);
    }
    this.#loadPictures();
  }

  #loadPictures() {
    for (const card of this.#wanted) {
      if (this.#loading === PICTURES_AT_ONCE) return;
      this.#wanted.delete(card);
      this.#near.unobserve(card);
      this.#loading++;
      const hit = this.#hitOf.get(card);
      showFrame(card, hit.video_id, keyBox(hit)[0]).then(() => {
        this.#loading--;
        this.#loadPictures();
      });
    }
  }
}

export async function showFrame(holder, video, at) {
  try {
    const blob = await (await get("frame", { video, at })).blob();
    if (!holder.isConnected) return;
    const image = holder.querySelector("img");
    Object.assign(image, { src: URL.createObjectURL(blob), hidden: false });
    await image.decode();
  } catch (error) {
    showProblem(holder, error.message);
  }
}
