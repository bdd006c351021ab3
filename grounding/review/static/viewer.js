// One hit playing with its box, over a timeline of the other hits in its video.

import { boxAt, byId, clock, drawBox, element, keyBox, scoreOf, showEvidence, showMark, showProblem, spanOf, toast, when } from "./drawing.js";
import { Playback } from "./playback.js";

export class Viewer {
  hit = null;
  playback = null;
  #others = [];
  #frame;
  #isMuted = false;

  // `othersOf(hit, signal)` gives the hits of the same search in its video.
  constructor(summary, othersOf) {
    Object.assign(this, { summary, othersOf });
    byId("seek").addEventListener("input", (event) => this.playback.seek(event.target.valueAsNumber));
    byId("timeline").addEventListener("click", (event) => {
      const { left, width } = byId("timeline").getBoundingClientRect();
      if (event.target.tagName === "BUTTON") return;
      this.playback.seek(((event.clientX - left) / width) * this.hit.duration_s);
    });
  }

  // `poster` is a picture of its middle box, shown until the video comes.
  async open(hit, poster) {
    const isSameVideo = this.hit?.video_id === hit.video_id && this.hit.sentence === hit.sentence;
    this.#stop();
    const { signal } = (this.asking = new AbortController());
    this.hit = hit;
    this.#others = [...new Set([...(isSameVideo ? this.#others : []), hit])];
    byId("screen").replaceChildren(...(poster ? [poster.cloneNode()] : []));
    this.playback = new Playback(byId("screen"), hit, this.summary.piece_s, () => this.#loop());
    this.playback.setMuted(this.#isMuted);
    this.playback.seek(spanOf(hit)[0]);
    if (!byId("viewer").open) byId("viewer").showModal();
    this.refresh();
    byId("viewer").focus();
    this.#draw();
    try {
      this.#others = [...new Set([...(await this.othersOf(hit, signal)), hit])];
      if (!signal.aborted) this.refresh();
    } catch (error) {
      if (!signal.aborted) toast(`The timeline lacks the other hits. ${error.message}`, true);
    }
  }

  close() {
    this.#stop();
    this.hit = null;
    byId("viewer").close();
    document.body.append(byId("toast"));
  }

  toggleSound() {
    this.playback.setMuted((this.#isMuted = !this.#isMuted));
    byId("sound").setAttribute("aria-pressed", this.#isMuted);
  }

  refresh() {
    const { hit } = this;
    if (!hit) return;
    byId("viewer-title").textContent = hit.sentence || hit.video_id;
    byId("viewer-facts").textContent = `${hit.video_id} · ${when(hit)} · score ${scoreOf(hit)}`;
    byId("length").textContent = clock(hit.duration_s);
    showMark(byId("viewer"), hit);
    showEvidence(byId("viewer"), hit);
    const [min, max] = this.#loop();
    Object.assign(byId("seek"), { min, max });
    place(byId("span"), spanOf(hit), [min, max]);
    // The longest go first, so that they hide none.
    const others = this.#others.toSorted((a, b) => b.end_s - b.start_s - (a.end_s - a.start_s));
    byId("others").replaceChildren(...others.map((other) => this.#tick(other)));
  }

  #tick(hit) {
    const tick = element("button");
    tick.title = `${spanOf(hit).map(clock).join(" to ")}, score ${scoreOf(hit)}`;
    tick.dataset.mark = hit.mark?.answer ?? "";
    tick.setAttribute("aria-current", hit === this.hit);
    tick.addEventListener("click", () => this.open(hit));
    place(tick, spanOf(hit), [0, hit.duration_s]);
    return tick;
  }

  #loop() {
    const [[start, end], context] = [spanOf(this.hit), this.summary.context_s];
    return [Math.max(start - context, 0), Math.min(end + context, this.hit.duration_s)];
  }

  #draw() {
    const { hit, playback } = this;
    playback.keepInLoop();
    const [[start, end], stage] = [spanOf(hit), byId("stage")];
    const shown = playback.shownTime ?? keyBox(hit)[0];
    const rect = drawBox(stage, hit, boxAt(hit.boxes, shown));
    rect.style.visibility = shown >= start - 0.002 && shown <= end + 0.002 ? "visible" : "hidden";
    rect.classList.toggle("held", shown < hit.start_s - 0.002 || shown > hit.end_s + 0.002);
    stage.classList.toggle("waiting", playback.isWaiting);
    if (stage.querySelector(".problem").textContent !== playback.problem) showProblem(stage, playback.problem);
    byId("seek").value = playback.time;
    byId("time").value = clock(playback.time);
    byId("playhead").style.left = `${(100 * playback.time) / hit.duration_s}%`;
    const action = playback.isPaused ? "Play" : "Pause";
    if (byId("pause").textContent !== action) byId("pause").textContent = action;
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #stop() {
    cancelAnimationFrame(this.#frame);
    this.playback?.close();
    this.asking?.abort();
  }
}

function place(bar, [start, end], [first, last]) {
  bar.style.left = `min(${(100 * (start - first)) / (last - first)}%, 100% - 6px)`;
  bar.style.width = `${(100 * (end - start)) / (last - first)}%`;
}
