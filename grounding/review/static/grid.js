// The cards. A picture is fetched when its card comes near the screen.

import { get } from "./api.js";
import { byId, drawBox, keyBox, scoreOf, showEvidence, showMark, showProblem, when } from "./drawing.js";

const PICTURES_AT_ONCE = 3; // a browser has six connections, and a mark must not wait for one

export class Grid {
  hits = [];
  chosen = null;
  #cards = new Map(); // by hit
  #hitOf = new WeakMap();
  #wanted = new Set();
  #failed = new Set(); // cards whose picture did not come
  #loading = 0;
  #near = new IntersectionObserver((entries) => this.#approach(entries), { rootMargin: "500px" });

  clear() {
    for (const card of this.#cards.values()) URL.revokeObjectURL(card.querySelector("img").src);
    this.#near.disconnect();
    this.#cards.clear();
    this.#wanted.clear();
    this.#failed.clear();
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
  }

  // Adds the hit, or moves it, so that marking on from it comes to the first hit that was waiting.
  putNext(hit) {
    if (!this.#cards.has(hit)) this.add([hit], false);
    this.hits.splice(this.hits.indexOf(hit), 1);
    const place = Math.max(this.hits.indexOf(this.chosen), 0) + (this.chosen?.mark ? 1 : 0);
    byId("grid").insertBefore(this.#cards.get(hit), this.#cards.get(this.hits[place]) ?? null);
    this.hits.splice(place, 0, hit);
    this.refresh(hit);
  }

  get reached() {
    return this.hits.slice(0, this.hits.indexOf(this.chosen) + 1);
  }

  // The cards that must not move: as far as the next after the chosen one, or under the pointer.
  get settled() {
    const pointed = this.hits.findIndex((hit) => this.#cards.get(hit).matches(":hover"));
    return this.hits.slice(0, Math.max(this.chosen ? this.hits.indexOf(this.chosen) + 1 : -1, pointed) + 1);
  }

  // Puts `hits` in place of all but the first `count`. A card that stays keeps its picture.
  replaceAfter(count, hits) {
    const staying = new Set(hits);
    for (const hit of this.hits.splice(count).filter((hit) => !staying.has(hit))) {
      const card = this.#cards.get(hit);
      URL.revokeObjectURL(card.querySelector("img").src);
      this.#near.unobserve(card);
      this.#wanted.delete(card);
      this.#failed.delete(card);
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
    showEvidence(card, hit);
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
    this.retryPictures([card]);
    if (reveal) {
      card.focus({ preventScroll: true });
      card.scrollIntoView({ block: "nearest" });
    }
  }

  // A video that was offline may be back, or have been indexed at its new place.
  retryPictures(cards = this.#failed) {
    for (const card of cards) if (this.#failed.delete(card)) this.#near.observe(card);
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
      showFrame(card, { video: hit.video_id, content: hit.content_hash, at: keyBox(hit)[0] }).then((isShown) => {
        if (!isShown && card.isConnected) this.#failed.add(card);
        this.#loading--;
        this.#loadPictures();
      });
    }
  }
}

export async function showFrame(holder, moment) {
  try {
    const blob = await (await get("frame", moment)).blob();
    if (!holder.isConnected) return false;
    const image = holder.querySelector("img");
    Object.assign(image, { src: URL.createObjectURL(blob), hidden: false });
    await image.decode();
    showProblem(holder, "");
    return true;
  } catch (error) {
    showProblem(holder, error.message);
    return false;
  }
}
