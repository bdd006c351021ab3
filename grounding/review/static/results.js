// The search that the address names, and its hits, of which more come as the page is scrolled.

import { download, get, post } from "./api.js";
import { byId, counted, element, toast } from "./drawing.js";
import { showExample, showReading } from "./reading.js";

const PAGE = 24;
const MOST_HITS = 10000;
const MOST_IN_TIMELINE = 100;
const WEAK_SCORE = 0.1;
const CHECKS_EVERY_MS = 2000;
const PROBLEMS_NAMED = 3;

// Learning may move a hit's ends or its box a little, and so change its id.
function isSameMoment(one, other) {
  const shared = Math.min(one.end_s, other.end_s) - Math.max(one.start_s, other.start_s);
  const shorter = Math.min(one.end_s - one.start_s, other.end_s - other.start_s);
  return one.video_id === other.video_id && shared > shorter / 2;
}

export class Results {
  search = {};
  #known = new Map(); // by id, so that the grid and the timeline share each hit's mark
  #asking = new AbortController();
  #limit = 0;
  #hasMore = false;
  #loading = null;
  #ranking = null;
  #isRankingStale = false;
  #isReranked = false;
  #doubtful = [];
  #undatedCount = 0;
  #callsLeft = 0;
  #checksTimer;
  #end = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.more(), { rootMargin: "700px" });

  // `go(parameters)` starts another search.
  constructor(summary, grid, go) {
    Object.assign(this, { summary, grid, go });
  }

  // `place` is where the user was in this search before, if they come back to it.
  async start(parameters, place) {
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    const search = (this.search = { ...parameters, box: parameters.box?.split(",") });
    [this.#limit, this.#hasMore, this.#loading] = [0, false, null];
    [this.#ranking, this.#isReranked, this.#doubtful] = [null, false, []];
    this.#known.clear();
    clearTimeout(this.#checksTimer);
    byId("csv").hidden = true;
    this.grid.clear();
    for (const id of ["reading", "count"]) byId(id).replaceChildren();
    if (!search.q && !search.like && !this.summary.sentences) return this.#welcome();
    say("", "Searching…");
    try {
      if (search.like) {
        const size = await (await get("video", { video: search.like }, signal)).json();
        if (search.box) showExample(search, size);
      } else if (search.q) {
        showReading(search.q, await (await get("reading", { q: search.q }, signal)).json());
      }
    } catch (error) {
      return signal.aborted || say("The search failed", error.message);
    }
    this.#hasMore = true;
    await this.more(place?.limit);
    if (!place || signal.aborted) return;
    const { hits } = this.grid;
    const { chosen, scrollY } = place;
    scrollTo(0, scrollY);
    if (chosen) this.grid.choose(hits.find(({ id }) => id === chosen.id) ?? hits.find((hit) => isSameMoment(hit, chosen)), false);
  }

  get place() {
    return { limit: this.#limit, chosen: this.grid.chosen, scrollY };
  }

  // Resolves to whether a page of hits came. Each request repeats some of the work before it, so the pages grow.
  more(limit) {
    limit ||= Math.min(this.#limit + Math.max(PAGE, this.#limit >> 1), MOST_HITS);
    if (this.#hasMore) this.#loading ??= this.#load(limit, this.#asking.signal);
    return this.#loading;
  }

  get learns() {
    return Boolean(this.summary.learns && this.search.q && !this.search.like);
  }

  // Marks that come while the server is learning are taken in together, in one more turn.
  rerank() {
    if (!this.learns) return null;
    this.#isRankingStale = true;
    return (this.#ranking ??= this.#rank(this.#asking.signal));
  }

  // Brings the unmarked hit nearest the threshold to where the user is.
  async offerDoubtful() {
    const { signal } = this.#asking;
    if (!this.learns) return null;
    if (!(await this.rerank()) || signal.aborted) return null;
    const [hit] = this.#unshown(this.#doubtful, this.grid.reached).map((other) => this.#shared(other));
    if (!hit) return toast("No unmarked hit so far is near the threshold.");
    hit.isDoubtful = true;
    this.grid.putNext(hit);
    this.#count();
    return hit;
  }

  // As many hits as the page has asked for so far.
  saveAsCsv() {
    return download("csv", { search: this.#asked, limit: Math.max(this.#limit, PAGE) });
  }

  async othersOf(hit, signal) {
    const search = { ...this.#asked, q: hit.sentence };
    const { hits } = await post("hits", { search, video_id: hit.video_id, limit: MOST_IN_TIMELINE }, signal);
    const shown = this.grid.hits.filter((h) => h.video_id === hit.video_id && h.sentence === hit.sentence);
    return [...shown, ...hits.map((other) => this.#shared(other))];
  }

  // Shows its mark on every copy of its footage. Returns the hit that stands for it in this search.
  update(hit) {
    for (const other of this.#known.values()) {
      if (other.label_id !== hit.label_id) continue;
      this.grid.refresh(Object.assign(other, { mark: hit.mark, isUnsaved: hit.isUnsaved }));
    }
    this.#count();
    return this.#known.get(hit.id) ?? hit;
  }

  get #asked() {
    return this.search.weaker ? { ...this.search, min_score: WEAK_SCORE } : this.search;
  }

  async #rank(signal) {
    byId("grid").setAttribute("aria-busy", true);
    try {
      await this.#loading;
      while (this.#isRankingStale && !signal.aborted) {
        this.#isRankingStale = false;
        const limit = Math.max(this.#limit, PAGE);
        const seen = this.grid.reached.map((hit) => hit.id);
        const ranking = await post("ranking", { search: this.#asked, limit, seen }, signal);
        this.#rearrange(ranking);
        this.#takeNotes(ranking);
        this.#hasMore = ranking.has_more && this.#limit < MOST_HITS;
        this.#count();
        this.#sayEnd(ranking.has_more);
      }
      return true;
    } catch (error) {
      if (!signal.aborted) toast(`The hits were not ranked again. ${error.message}`, true);
      return false;
    } finally {
      byId("grid").setAttribute("aria-busy", false);
      if (!signal.aborted) this.#ranking = null;
    }
  }

  // What the user has reached stays where it is, and the best of the rest follow.
  #rearrange({ hits, below, doubtful }) {
    const { settled, hits: shown } = this.grid;
    const scored = [...hits, ...below];
    const withId = new Map(scored.map((hit) => [hit.id, hit]));
    [this.#isReranked, this.#doubtful] = [true, doubtful];
    for (const hit of shown) {
      const byMark = { right: 1, wrong: 0 }[hit.mark?.answer];
      const now = withId.get(hit.id) ?? scored.find((other) => !other.mark && isSameMoment(hit, other));
      hit.score = byMark ?? now?.score;
      if (now && !hit.mark) Object.assign(hit, { parts: now.parts, notes: now.notes }); // a marked card keeps its own, and so its height
    }
    const marked = shown.filter((hit) => hit.mark && !settled.includes(hit));
    const rest = this.#unshown(hits, settled).map((hit) => Object.assign(this.#shared(hit), { score: hit.score, parts: hit.parts, notes: hit.notes }));
    this.grid.replaceAfter(settled.length, [...new Set([...rest, ...marked])]);
  }

  #unshown(hits, shown) {
    const ids = new Set(shown.map((hit) => hit.id));
    const unmarked = this.#isReranked ? shown.filter((hit) => !hit.mark) : [];
    return hits.filter((hit) => !ids.has(hit.id) && (hit.mark || !unmarked.some((old) => isSameMoment(old, hit))));
  }

  async #load(limit, signal) {
    const seen = this.grid.hits.map((hit) => hit.id);
    this.#end.disconnect();
    say("", seen.length ? "Looking for more…" : "Searching…");
    try {
      const { hits, has_more, ...notes } = await post("hits", { search: this.#asked, limit, seen }, signal);
      this.#takeNotes(notes);
      [this.#limit, this.#hasMore] = [limit, has_more && limit < MOST_HITS];
      this.grid.add(this.#unshown(hits, this.grid.hits).map((hit) => this.#shared(hit)), !this.search.q && !this.search.like);
      this.#count();
      this.#sayEnd(has_more);
      this.#end.observe(byId("end"));
      return true;
    } catch (error) {
      if (!signal.aborted) say("The search failed", error.message, button("Try again", () => this.more()));
      return false;
    } finally {
      if (!signal.aborted) this.#loading = null;
    }
  }

  #takeNotes({ undated_count, label_problems, gaps, calls_left }) {
    [this.#undatedCount, this.#callsLeft] = [undated_count, calls_left];
    clearTimeout(this.#checksTimer);
    if (calls_left) this.#checksTimer = setTimeout(() => this.rerank(), CHECKS_EVERY_MS);
    showProblems(label_problems, gaps);
  }

  #shared(hit) {
    const known = this.#known.get(hit.id) ?? hit;
    this.#known.set(hit.id, known);
    return known;
  }

  #count() {
    const { hits } = this.grid;
    const marked = ["right", "wrong"].map((answer) => [hits.filter((h) => h.mark?.answer === answer).length, answer]);
    const total = counted(hits.length, "hit") + (this.#hasMore ? " so far" : "") + (this.search.weaker ? ", with weaker matches" : "");
    const parts = [total, ...marked.filter(([count]) => count).map((pair) => pair.join(" "))];
    const undated = this.#undatedCount;
    const note = undated ? [`${counted(undated, "video")} with no recording time left out`] : [];
    if (this.#callsLeft) note.push(`taking a second look, ${this.#callsLeft} to go`);
    byId("csv").hidden = !hits.length;
    byId("count").textContent = [...(hits.length ? parts : []), ...note].join(" · ");
  }

  #sayEnd(isCutShort) {
    if (this.#hasMore) return say("", "");
    if (isCutShort) return say("", "The page holds no more. Narrow the search with filters.");
    const weaker = button("Show weaker matches", () => this.go({ ...this.search, weaker: 1 }));
    const offers = Number(this.#asked.min_score ?? (this.search.like ? 0 : 1)) > WEAK_SCORE ? [weaker] : [];
    // A search of an index looks at as much footage as its limit pays for, likeliest first.
    const isPartial = !this.summary.sentences && this.#limit < MOST_HITS;
    if (isPartial) offers.push(button("Search further", () => this.#searchFurther()));
    const where = isPartial ? " in the likeliest parts of the archive" : "";
    if (this.grid.hits.length) say("", `No more hits${where}.`, ...offers);
    else say("Nothing found", `There is no hit${where}. Try other words, or fewer filters.`, ...offers);
  }

  #searchFurther() {
    [this.#limit, this.#hasMore] = [3 * this.#limit, true];
    this.more();
  }

  #welcome() {
    const { name, video_count, footage_s } = this.summary;
    const length = footage_s < 5400 ? counted(Math.ceil(footage_s / 60), "minute") : counted(Math.round(footage_s / 3600), "hour");
    say(
      `Search ${counted(video_count, "video")}`,
      `${name} holds ${length}. Describe a thing, such as “a person in red next to a car”.`,
    );
  }
}

function showProblems(problems = [], gaps = []) {
  const heading = `${counted(problems.length, "line")} of the saved marks cannot be read. The others still count.`;
  const ofLabels = problems.length ? [heading, ...problems.slice(0, PROBLEMS_NAMED)] : [];
  const text = [...gaps.map((gap) => `${gap}.`), ...ofLabels].join("\n");
  Object.assign(byId("problems"), { textContent: text, hidden: !text });
}

export function say(title, text, ...buttons) {
  byId("message").replaceChildren(...(title ? [element("h2", "", title)] : []), element("p", "", text), element("div", "actions", ...buttons));
}

function button(text, onclick) {
  return Object.assign(element("button", "", text), { onclick });
}
