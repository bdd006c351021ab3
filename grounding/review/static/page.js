// The form, and what each key and button does.

import { Address } from "./address.js";
import { download, get } from "./api.js";
import { boxAt, byId, counted, keyBox, spanOf, toast } from "./drawing.js";
import { Grid } from "./grid.js";
import { isTyping, onKey } from "./keys.js";
import { Marks } from "./marks.js";
import { Results, say } from "./results.js";
import { Viewer } from "./viewer.js";

const FILTERS = ["videos", "since", "until", "zone", "min_score"];
const STEP_S = 0.2;
const REACTION_MS = 700; // a key that comes sooner after a failure was meant for another hit

const summary = await get("summary").then(
  (response) => response.json(),
  (error) => {
    say("The archive cannot be opened", error.message);
    throw error;
  },
);
const form = byId("search");
const field = byId(summary.sentences ? "sentences" : "sentence");
const grid = new Grid();
const address = new Address({ follow, place: () => results.place, setPlaying });
const results = new Results(summary, grid, (parameters) => address.go(parameters));
const viewer = new Viewer(summary, (hit, signal) => results.othersOf(hit, signal));
const marks = new Marks((hit) => {
  results.update(hit);
  results.rerank();
  viewer.refresh();
  byId("undo").disabled = !marks.canUndo;
});

// Y and N wait while the page is on a hit that they have just marked, or has just come back to one.
let justMarked = null;
let failedAt = -Infinity;

const actions = {
  open(hit) {
    viewer.open(hit, grid.pictureOf(hit));
    address.enterPlayer();
  },
  close() {
    setPlaying(false);
    address.leavePlayer();
  },
  enter() {
    justMarked = null;
    grid.choose(grid.chosen ?? grid.hits[0]);
  },
  leave() {
    if (document.activeElement === field) field.value = results.search.q ?? "";
    document.activeElement.blur();
  },
  previous: () => move(-1),
  next: () => move(1),
  up: () => move(-grid.columns),
  down: () => move(grid.columns),
  right: (hit, byKey) => judge(hit, "right", byKey),
  wrong: (hit, byKey) => judge(hit, "wrong", byKey),
  start: (hit) => mend(hit, 0),
  end: (hit) => mend(hit, 1),
  pause: () => viewer.playback.setPaused(!viewer.playback.isPaused),
  back: () => step(-STEP_S),
  forward: () => step(STEP_S),
  sound: () => viewer.toggleSound(),
  clip(hit) {
    const { video_id, content_hash, start_s } = hit;
    const [from, to] = spanOf(hit);
    const start_at = hit.start_at && new Date(Date.parse(hit.start_at) + 1000 * (from - start_s));
    toast("Cutting the clip…");
    download("clip", { video_id, content_hash, start_s: from, end_s: to, start_at }).catch(notSaved);
  },
  type() {
    if (viewer.hit) actions.close();
    field.focus();
    field.select?.();
  },
  async doubtful() {
    const hit = await results.offerDoubtful();
    if (hit) show(hit);
  },
  async undo() {
    const undone = await marks.undo();
    const hit = undone && results.update(undone);
    if (hit) justMarked = null;
    if (hit && hit !== viewer.hit && (viewer.hit || grid.hits.includes(hit))) show(hit);
  },
  like(hit) {
    if (summary.sentences) return;
    const now = viewer.hit && viewer.playback.time;
    const at = viewer.hit && now >= hit.start_s && now < hit.end_s ? now : keyBox(hit)[0];
    const box = boxAt(hit.boxes, at).map(Math.round);
    const example = { q: hit.sentence, like: hit.video_id, content: hit.content_hash, at: at.toFixed(3), box };
    address.go({ ...results.search, ...example, min_score: null, weaker: null });
  },
};

// A key marks and moves on. A button stays, and a second press clears its mark.
async function judge(hit, answer, byKey) {
  if (byKey && performance.now() - failedAt < REACTION_MS) return;
  if (byKey && hit === justMarked) return toast("You have just marked this hit. U takes that back.");
  const saving = marks.set(hit, () => (hit.mark?.answer !== answer ? { answer } : byKey ? hit.mark : null));
  if (byKey) moveOnFrom(hit);
  if ((await saving) || !byKey || performance.now() - failedAt < REACTION_MS) return;
  failedAt = performance.now();
  if (viewer.hit || grid.hits.includes(hit)) show(hit);
}

// To the next hit with no mark. After one from the timeline, that may be the chosen card's.
async function moveOnFrom(hit) {
  const from = grid.chosen;
  const next = () => grid.hits.slice(grid.hits.indexOf(from)).find((other) => !marks.isMarked(other));
  justMarked = hit;
  while (!next() && justMarked === hit && (await results.more()));
  if (justMarked !== hit || grid.chosen !== from) return;
  if (next()) show(next());
  else toast("No unmarked hit comes after this one.");
}

function notSaved(error) {
  toast(`Nothing was downloaded. ${error.message}`, true);
}

function mend(hit, side) {
  const { time, problem } = viewer.playback;
  if (hit.mark?.answer === "wrong") toast("This hit is marked wrong. Mark it right before you mend its span.");
  else if (!problem) marks.set(hit, () => ({ answer: "right", span_s: spanOf(hit).with(side, time) }));
}

function step(seconds) {
  viewer.playback.setPaused(true);
  viewer.playback.seek(viewer.playback.time + seconds);
}

async function move(by) {
  const from = grid.chosen;
  const place = grid.hits.indexOf(from) + by;
  if (place >= grid.hits.length) await results.more();
  if (grid.hits[place] && grid.chosen === from) show(grid.hits[place]);
}

// The server may answer after the user has started to type, and the focus must then stay in the field.
function show(hit) {
  if (isTyping()) return;
  justMarked = null;
  grid.choose(hit);
  if (viewer.hit) actions.open(hit);
}

function setPlaying(isPlaying) {
  if (isPlaying && grid.chosen) return actions.open(grid.chosen);
  if (!viewer.hit) return;
  viewer.close();
  grid.choose(grid.chosen);
}

function follow(parameters, place) {
  viewer.close();
  if (field.value.trim() !== (parameters.q ?? "")) field.value = parameters.q ?? "";
  for (const name of FILTERS) form.elements[name].value = parameters[name] ?? "";
  const used = FILTERS.filter((name) => parameters[name]).length;
  byId("show-filters").textContent = used ? `Filters (${used})` : "Filters";
  document.title = `${parameters.q ?? summary.name} · grounding`;
  if (!parameters.q && !parameters.like && !summary.sentences) field.focus();
  scrollTo(0, 0);
  justMarked = null;
  marks.follow(parameters);
  results.start(parameters, place);
  byId("undo").disabled = !marks.canUndo;
  byId("doubtful").hidden = !results.learns;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const asked = Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, text.trim()]));
  const isSame = (name) => asked[name] === (results.search[name] ?? "");
  // Changing only the filters keeps the example, and the weaker matches.
  const kept = isSame("q") && !FILTERS.every(isSame) ? results.search : {};
  address.go({ ...kept, ...asked, weaker: isSame("min_score") ? kept.weaker : null });
  if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur(); // puts a phone's keyboard away
});
byId("sentences").addEventListener("change", () => form.requestSubmit());
byId("show-filters").addEventListener("click", ({ target }) => {
  byId("filters").hidden = !byId("filters").hidden;
  target.setAttribute("aria-expanded", !byId("filters").hidden);
});
byId("doubtful").addEventListener("click", actions.doubtful);
byId("csv").addEventListener("click", () => results.saveAsCsv().catch(notSaved));
byId("undo").addEventListener("click", actions.undo);
byId("viewer").addEventListener("close", () => byId("viewer").open || (viewer.hit && actions.close()));
byId("stage").addEventListener("click", actions.pause);
addEventListener("focus", () => grid.retryPictures());

document.addEventListener("click", ({ target, detail }) => {
  const name = target.closest("[data-do]")?.dataset.do;
  if (!name || (detail > 1 && ["right", "wrong"].includes(name))) return; // a double click is one press
  const hit = grid.hitAt(target) ?? viewer.hit;
  justMarked = null;
  grid.choose(hit, !viewer.hit);
  if (viewer.hit && detail) byId("viewer").focus(); // or Enter would press that button again
  actions[name](hit, false);
});

document.addEventListener("keydown", (event) => {
  onKey(event, Boolean(viewer.hit), (name) => actions[name](viewer.hit ?? grid.chosen, true));
});

if (summary.sentences) {
  document.body.classList.add("no-index");
  Object.assign(byId("sentence"), { hidden: true, disabled: true });
  Object.assign(field, { hidden: false, disabled: false });
  byId("way-in").textContent = "Esc ↓";
  field.add(new Option(`All sentences of ${summary.name}`, ""));
  for (const [sentence, found] of summary.sentences) {
    field.add(new Option(`${sentence} (${counted(found, "hit")})`, sentence));
  }
}
byId("labels").textContent = byId("labels").title = `Marks are saved in ${summary.labels}`;
follow(address.parameters);
