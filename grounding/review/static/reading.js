// How a search was understood, shown above its hits.

import { byId, clock, drawBox, element } from "./drawing.js";
import { showFrame } from "./grid.js";

const WORD = /([\p{L}\p{N}\p{M}]+)/u;

const part = (name, words, kind = "") =>
  element("span", `part ${kind}`, element("small", "", name), words && ` ${words}`);

export function showReading(sentence, { parts, ignored }) {
  const words = new Set(ignored.flatMap((text) => text.toLowerCase().match(new RegExp(WORD, "gu")) ?? []));
  const pieces = sentence.split(WORD).map((word) => (words.has(word.toLowerCase()) ? element("mark", "", word) : word));
  const said = Object.assign(element("span", "said", ...pieces), { dir: "auto" });
  const chips = parts.map(([name, text, judge]) =>
    Object.assign(part(name, text), { title: judge && `Judged by ${judge}` }),
  );
  if (ignored.length) chips.push(part("ignored", ignored.join(", "), "ignored"));
  byId("reading").replaceChildren(said, ...chips);
}

export async function showExample({ q, like, content, at, box }, size) {
  const picture = byId("card").content.querySelector(".picture").cloneNode(true);
  picture.removeAttribute("data-do");
  picture.querySelector(".score").remove();
  const chips = [part("in", `${like} at ${clock(Number(at ?? 0))}`)];
  if (q) chips.push(part("marks are saved for", q));
  byId("reading").replaceChildren(picture, element("span", "said", "Like this"), ...chips);
  drawBox(picture, size, box.map(Number));
  await showFrame(picture, { video: like, at: at ?? 0, ...(content && { content }) });
  picture.hidden = picture.querySelector("img").hidden;
}
