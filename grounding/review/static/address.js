// The browser's history: an entry for each search, and one more while the player is open.

export class Address {
  #query = location.search;
  #places = new Map(); // where the user was in each search, by its query
  #leaving = null; // a promise, while the player's entry is being dropped
  #left;

  // `page` has `place()`, `follow(parameters, place)` and `setPlaying(isPlaying)`.
  constructor(page) {
    this.page = page;
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => {
      if (this.#leaving) this.#left();
      else if (location.search === this.#query) page.setPlaying(Boolean(history.state?.isPlaying));
      else this.#follow(true);
    });
  }

  get parameters() {
    return Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));
  }

  async go(parameters) {
    if (this.#leaving) await this.#leaving;
    const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => (value ?? "") !== ""));
    const search = query.size ? `?${query}` : "";
    const isNew = search !== this.#query && !history.state?.isPlaying;
    history[isNew ? "pushState" : "replaceState"](null, "", `/${search}`);
    this.#follow(false);
  }

  async enterPlayer() {
    if (this.#leaving) await this.#leaving;
    if (!history.state?.isPlaying) history.pushState({ isPlaying: true }, "");
  }

  async leavePlayer() {
    while (this.#leaving) await this.#leaving;
    if (!history.state?.isPlaying) return;
    this.#leaving = new Promise((resolve) => {
      this.#left = () => resolve((this.#leaving = null));
    });
    history.back();
  }

  #follow(isReturn) {
    this.#places.set(this.#query, this.page.place());
    this.#query = location.search;
    this.page.follow(this.parameters, isReturn ? this.#places.get(this.#query) : undefined);
  }
}
