// Which action a key stands for. Letters act only while the focus is on a hit, and are typing elsewhere.

const MOVES = { ArrowLeft: "previous", ArrowRight: "next" };
const ON_HIT = { ...MOVES, y: "right", n: "wrong", u: "undo", m: "like", d: "doubtful", "/": "type" };
const ON_CARD = { ...ON_HIT, ArrowUp: "up", ArrowDown: "down", Enter: "open", " ": "open", i: "open", o: "open" };
const IN_PLAYER = { ...ON_HIT, Escape: "close", " ": "pause", i: "start", o: "end", ",": "back", ".": "forward" };
const ELSEWHERE = { ArrowLeft: "enter", ArrowRight: "enter", ArrowDown: "enter", "/": "type" };
const REPEATING = ["previous", "next", "up", "down", "back", "forward"];
const LETTER = /^[\p{L}\p{N}]$/u;

export const isTyping = () => document.activeElement.matches("#search :is(input, select)");

// `act(name)` does an action.
export function onKey(event, isPlaying, act) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("button, a") && (key === "Enter" || (key === " " && !isPlaying))) {
    if (event.repeat) event.preventDefault(); // or it would set and clear a mark by turns
    return;
  }
  const name = keysAt(target, isPlaying)[key.length === 1 ? key.toLowerCase() : key];
  if (name) {
    event.preventDefault();
    if (!event.repeat || REPEATING.includes(name)) act(name);
  } else if (LETTER.test(key) && !event.repeat && !isTyping()) {
    act("type"); // it starts a sentence, so it lands in the field, and so do the keys after it
  }
}

function keysAt(target, isPlaying) {
  if (isTyping()) return { Escape: "leave", ArrowDown: target.id === "sentence" && "enter" };
  if (isPlaying) return IN_PLAYER;
  return target.closest(".card") ? ON_CARD : ELSEWHERE;
}
