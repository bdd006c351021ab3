// The form, the address, and what each key and button does.

import { get } from "./api.js";
import { boxAt, byId, counted, keyBox, spanOf, toast } from "./drawing.js";
import { Grid } from "./grid.js";
import { Marks } from "./marks.js";
import { Results, say } from "./results.js";
import { Viewer } from "./viewer.js";

const FILTERS = ["videos", "since", "until", "zone", "min_score"];
const STEP_S = 0.2;
const KEYS = { y: "right", n: "wrong", u: "undo", m: "like", ArrowLeft: "previous", ArrowRight: "next" };
const GRID_KEYS = { ...KEYS, ArrowUp: "up", ArrowDown: "down", Enter: "open", " ": "open", i: "open", o: "open", d: "doubtful", "/": "type" };
const VIEWER_KEYS = { ...KEYS, " ": "pause", i: "start", o: "end", ",": "back", ".": "forward" };
const REPEATING = ["previous", "next", "up", "down", "back", "forward"];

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
const results = new Results(summary, grid, go);
const viewer = new Viewer(summary, (hit, signal) => results.othersOf(hit, signal));
const marks = new Marks((hit) => {
  results.update(hit);
  results.rerank();
  viewer.refresh();
  byId("undo").disabled = !marks.canUndo;
});

const actions = {
  open: (hit) => viewer.open(hit, grid.pictureOf(hit)),
  close: () => viewer.close(),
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
  type: () => field.focus(),
  async doubtful() {
    if (!results.learns) return;
    await results.rerank();
    const hit = grid.hits.find((other) => other.isDoubtful && !other.mark);
    if (hit) show(hit);
    else toast("No unmarked hit so far is near the threshold.");
  },
  async undo() {
    const undone = await marks.undo();
    if (!undone) return;
    const hit = results.update(undone);
    toast(`Undone: ${hit.video_id}`);
    if (grid.hits.includes(hit) && hit !== viewer.hit) show(hit);
  },
  like(hit) {
    if (summary.sentences) return;
    const now = viewer.hit && viewer.playback.time;
    const at = viewer.hit && now >= hit.start_s && now < hit.end_s ? now : keyBox(hit)[0];
    const box = boxAt(hit.boxes, at).map(Math.round);
    go({ ...results.search, q: hit.sentence, like: hit.video_id, at: at.toFixed(3), box, min_score: null });
  },
};

// A key marks and moves on. A button stays, and a second press clears its mark.
function judge(hit, answer, byKey) {
  marks.set(hit, () => (hit.mark?.answer !== answer ? { answer } : byKey ? hit.mark : null));
  if (byKey && hit === grid.chosen) move(1);
}

function mend(hit, side) {
  const { time, problem } = viewer.playback;
  if (!problem) marks.set(hit, () => ({ answer: "right", span_s: spanOf(hit).with(side, time) }));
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

function show(hit) {
  grid.choose(hit);
  if (viewer.hit) actions.open(hit);
}

function go(parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== ""));
  history.pushState(null, "", `/${query.size ? "?" : ""}${query}`);
  followAddress();
}

function followAddress() {
  const parameters = Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));
  viewer.close();
  field.value = parameters.q ?? "";
  for (const name of FILTERS) form.elements[name].value = parameters[name] ?? "";
  const used = FILTERS.filter((name) => parameters[name]).length;
  byId("show-filters").textContent = used ? `Filters (${used})` : "Filters";
  document.title = `${parameters.q ?? summary.name} · grounding`;
  if (parameters.q || parameters.like || summary.sentences) document.activeElement.blur();
  else field.focus();
  scrollTo(0, 0);
  results.start(parameters);
  byId("doubtful").hidden = !results.learns;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const asked = Object.fromEntries([...new FormData(form)].map(([name, text]) => [name, text.trim()]));
  // Changing only the filters keeps the example.
  const keeps = asked.q === (results.search.q ?? "") && FILTERS.some((n) => asked[n] !== (results.search[n] ?? ""));
  go({ ...(keeps ? results.search : {}), ...asked });
});
byId("sentences").addEventListener("change", () => form.requestSubmit());
byId("show-filters").addEventListener("click", ({ target }) => {
  byId("filters").hidden = !byId("filters").hidden;
  target.setAttribute("aria-expanded", !byId("filters").hidden);
});
byId("doubtful").addEventListener("click", actions.doubtful);
byId("undo").addEventListener("click", actions.undo);
byId("viewer").addEventListener("close", () => viewer.hit || grid.choose(grid.chosen));
byId("stage").addEventListener("click", actions.pause);
addEventListener("popstate", followAddress);

document.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-do]")?.dataset.do;
  if (!name) return;
  const hit = grid.hitAt(target) ?? viewer.hit;
  grid.choose(hit, !viewer.hit);
  actions[name](hit, false);
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input:not([type=range]), select")) return key === "Escape" && target.blur();
  const isOwnKey = key === "Enter" || (key === " " && !viewer.hit);
  if (isOwnKey && target.matches("button, a")) return;
  const name = (viewer.hit ? VIEWER_KEYS : GRID_KEYS)[key.length === 1 ? key.toLowerCase() : key];
  const hit = viewer.hit ?? grid.chosen;
  if (!name || !(hit || ["type", "undo", "doubtful"].includes(name))) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.includes(name)) actions[name](hit, true);
});

if (summary.sentences) {
  document.body.classList.add("no-index");
  Object.assign(byId("sentence"), { hidden: true, disabled: true });
  Object.assign(field, { hidden: false, disabled: false });
  form.elements.videos.placeholder = "part of a name";
  field.add(new Option(`All sentences of ${summary.name}`, ""));
  for (const [sentence, found] of summary.sentences) {
    field.add(new Option(`${sentence} (${counted(found, "hit")})`, sentence));
  }
}
byId("labels").textContent = byId("labels").title = `Marks are saved in ${summary.labels}`;
followAddress();
