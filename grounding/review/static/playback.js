// Plays any part of a video from the short H.264 pieces that the server makes on demand.

import { get } from "./api.js";

const PIECES_KEPT = 6;

export class Playback {
  isPaused = false;
  isWaiting = true;
  problem = "";
  #pieces = new Map(); // promises, by number, with the last used last
  #piece = null;
  #isMuted = false;
  #sought = 0;
  #turn = 0;
  #closed = new AbortController();

  // `loop()` gives the start and end of what is played over and over.
  constructor(screen, { video_id, content_hash, duration_s }, pieceS, loop) {
    Object.assign(this, { screen, videoId: video_id, content: content_hash, durationS: duration_s, pieceS, loop });
  }

  // In the whole video.
  get time() {
    return this.isWaiting || !this.#piece ? this.#sought : this.shownTime;
  }

  get shownTime() {
    return this.#piece && this.#piece.startS + this.#piece.video.currentTime;
  }

  async seek(time) {
    const turn = ++this.#turn;
    time = Math.max(0, Math.min(time, this.durationS - 0.001));
    [this.#sought, this.isWaiting] = [time, true];
    this.#piece?.video.pause();
    try {
      let number = Math.floor(time / this.pieceS);
      let piece = await this.#load(number);
      // Nothing was recorded then, so go on to where something was.
      while (!piece && turn === this.#turn && ++number * this.pieceS < this.durationS) {
        piece = await this.#load(number);
      }
      if (turn !== this.#turn) return;
      if (piece) this.#show(piece, time);
      else if (this.#piece && time > this.loop()[0]) return this.seek(this.loop()[0]);
      else this.problem = "The video has no picture at this time.";
    } catch (error) {
      if (turn !== this.#turn) return;
      this.problem = error.message;
    }
    this.isWaiting = false;
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    if (isPaused) this.#piece?.video.pause();
    else if (!this.isWaiting && this.#piece?.video.ended) this.#goOn(this.#piece);
    else if (!this.isWaiting) this.#play();
  }

  setMuted(isMuted) {
    this.#isMuted = isMuted;
    if (this.#piece) this.#piece.video.muted = isMuted;
  }

  // Call for each drawn frame. After a seek beyond the loop, the video plays on.
  keepInLoop() {
    const [start, end] = this.loop();
    if (!this.isPaused && !this.isWaiting && this.#sought < end && this.time >= end) this.seek(start);
  }

  close() {
    this.#turn++;
    this.#closed.abort();
    this.#piece?.video.pause();
    for (const number of this.#pieces.keys()) this.#drop(number);
  }

  #show(piece, time) {
    [this.#piece, this.problem] = [piece, ""];
    piece.video.muted = this.#isMuted;
    piece.video.currentTime = Math.max(time - piece.startS, 0);
    if (piece.video.parentNode !== this.screen) this.screen.replaceChildren(piece.video);
    if (!this.isPaused) this.#play();
    const [nextS, endS] = [(piece.number + 1) * this.pieceS, this.loop()[1]];
    // A failure is told when that piece's turn comes.
    if (nextS < (time < endS ? endS : this.durationS)) this.#load(piece.number + 1).catch(() => {});
  }

  #play() {
    this.#piece?.video.play().catch((error) => {
      if (error.name === "NotAllowedError") this.isPaused = true;
    });
  }

  #goOn(piece) {
    if (piece !== this.#piece || this.isPaused || this.isWaiting) return;
    const [nextS, [start, end]] = [(piece.number + 1) * this.pieceS, this.loop()];
    this.seek(nextS < (this.#sought < end ? end : this.durationS) ? nextS : start);
  }

  #load(number) {
    const piece = this.#pieces.get(number) ?? this.#fetch(number);
    this.#pieces.delete(number);
    this.#pieces.set(number, piece);
    piece.catch(() => this.#pieces.delete(number));
    if (this.#pieces.size > PIECES_KEPT) this.#drop(this.#pieces.keys().next().value);
    return piece;
  }

  #drop(number) {
    this.#pieces.get(number).then((piece) => piece && URL.revokeObjectURL(piece.video.src), () => {});
    this.#pieces.delete(number);
  }

  async #fetch(number) {
    const place = { video: this.videoId, content: this.content, at: number * this.pieceS };
    const response = await get("piece", place, this.#closed.signal);
    if (response.status === 204) return null;
    const video = document.createElement("video");
    const piece = { video, number, startS: Number(response.headers.get("Start-Seconds")) };
    const src = URL.createObjectURL(await response.blob());
    await new Promise((resolve, reject) => {
      video.onloadedmetadata = resolve;
      video.onerror = () => reject(new Error("This browser cannot play H.264 video."));
      video.onended = () => this.#goOn(piece);
      Object.assign(video, { playsInline: true, preload: "auto", src });
    });
    return piece;
  }
}
