// The list of findings. Only the rows in sight exist, so its length costs nothing.

import { byId, element, words } from "./dom.js";

const ROW = 48; // pixels, as in the style sheet
const MARKS = { open: "○", accepted: "✓", rejected: "✕" };

export class List {
  numbers = []; // the findings that pass the filters
  at = 0;

  constructor(store, chosen) {
    Object.assign(this, { store, chosen, view: byId("list"), rows: byId("rows") });
    this.view.addEventListener("scroll", () => this.draw(), { passive: true });
    // The rows are replaced whenever a state changes, which could fall between press and release.
    this.rows.addEventListener("pointerdown", (event) => {
      const row = event.target.closest(".row");
      if (row) chosen(Number(row.dataset.at));
    });
    new ResizeObserver(() => this.draw()).observe(this.view);
  }

  get current() {
    return this.numbers[this.at];
  }

  goTo(at) {
    this.at = Math.max(0, Math.min(at, this.numbers.length - 1));
    this.rows.style.height = `${this.numbers.length * ROW}px`;
    const highest = (this.at + 2) * ROW - this.view.clientHeight;
    this.view.scrollTop = Math.min(Math.max(this.view.scrollTop, highest), (this.at - 1) * ROW);
  }

  draw() {
    const first = Math.floor(this.view.scrollTop / ROW);
    const shown = this.numbers.slice(first, first + Math.ceil(this.view.clientHeight / ROW) + 1);
    this.rows.replaceChildren(...shown.map((number, step) => this.#row(number, first + step)));
  }

  #row(number, at) {
    const [, rule, title, file] = this.store.findings[number];
    const [state] = this.store.states[number];
    const row = element(
      "div",
      { class: `row ${state}`, "data-at": at, "aria-current": at === this.at ? "true" : null },
      element("span", { class: "mark", role: "img", "aria-label": state }, MARKS[state]),
      element("span", { class: "line" }, words(title)),
      element("span", { class: "line quiet" }, words(`${rule} · ${file}`)),
    );
    row.style.top = `${at * ROW}px`;
    return row;
  }
}
