// Text, times and boxes, as the grid and the viewer both show them.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}`;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const scoreOf = (hit) => hit.score?.toFixed(2) ?? "–"; // none if marks have sunk it out of sight
export const spanOf = (hit) => hit.mark?.span_s ?? [hit.start_s, hit.end_s];
export const keyBox = (hit) => hit.boxes[hit.key_box];
export const nameOf = (hit) => `${hit.video_id} at ${clock(hit.start_s)}`;

export function when(hit) {
  const recorded = hit.start_at && `${hit.start_at.slice(0, 19).replace("T", " ")} UTC`;
  const notes = hit.notes.map((note) => note.replaceAll("_", " "));
  return [spanOf(hit).map(clock).join(" to "), recorded, ...notes].filter(Boolean).join(" · ");
}

export function showMark(holder, hit) {
  const [start, end] = spanOf(hit);
  const isMended = Math.abs(start - hit.start_s) + Math.abs(end - hit.end_s) > 0.01;
  const answer = hit.mark?.answer ?? "";
  holder.dataset.mark = answer;
  const said = { right: isMended ? "✓ Right, span mended" : "✓ Right", wrong: "✕ Wrong" }[answer];
  holder.querySelector(".badge").textContent = said ?? (hit.isUnsaved ? "Not saved" : "");
  for (const name of ["right", "wrong"]) {
    holder.querySelector(`button.${name}`).setAttribute("aria-pressed", answer === name);
  }
}

// How well each part of the sentence was seen. A chip is filled as far as its score.
export function showEvidence(holder, { parts }) {
  const chips = parts.map(({ text, score, is_weakest }) => {
    const kind = score === null ? "unjudged" : is_weakest ? "weakest" : "";
    const chip = element("li", kind, element("bdi", "", text), " ", element("span", "", score?.toFixed(2) ?? "not judged"));
    chip.style.setProperty("--seen", `${100 * (score ?? 0)}%`);
    chip.title = { unjudged: `${text}: this footage cannot show it`, weakest: `${text}: the weakest part` }[kind] ?? text;
    return chip;
  });
  holder.querySelector(".evidence").replaceChildren(...chips);
}

export function boxAt(boxes, time) {
  const next = boxes.findIndex((box) => box[0] > time);
  if (next <= 0) return boxes.at(next).slice(1); // held at the first box, or the last
  const [before, after] = [boxes[next - 1], boxes[next]];
  const share = (time - before[0]) / (after[0] - before[0]);
  return [1, 2, 3, 4].map((n) => before[n] + share * (after[n] - before[n]));
}

// The drawing has the video's shape, so the browser fits it just as it fits the picture.
export function drawBox(picture, { width, height }, [x1, y1, x2, y2]) {
  picture.querySelector("svg").setAttribute("viewBox", `0 0 ${width} ${height}`);
  const rect = picture.querySelector("rect");
  for (const [name, value] of Object.entries({ x: x1, y: y1, width: x2 - x1, height: y2 - y1 })) {
    rect.setAttribute(name, value);
  }
  return rect;
}

export function showProblem(picture, text) {
  Object.assign(picture.querySelector(".problem"), { textContent: text, hidden: !text });
}

let toastTimer;

export function toast(text, isFailure = false) {
  const note = byId("toast");
  (document.querySelector("dialog[open]") ?? document.body).append(note);
  Object.assign(note, { textContent: text, hidden: false, className: isFailure ? "failure" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (note.hidden = true), isFailure ? 10000 : 2500);
}
