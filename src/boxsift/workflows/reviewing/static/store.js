// The findings and their states. A decision shows at once, and is saved in the order it was made.

const POLL_MS = 1500;
const DETAILS_KEPT = 50;

async function ask(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, options).catch(() => {
    throw new Error("boxsift does not answer. Run boxsift review again, and open the address that it prints.");
  });
  if (response.status === 409) location.reload(); // a new audit
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const same = (first, second) => first[0] === second[0] && first[1] === second[1];

export class Store {
  pending = 0;
  #details = new Map();
  #history = [];
  #queue = Promise.resolve();
  #saves = 0;

  // `changed` is called when a state changes, and `warn` with a message or, when all is well, none.
  static async open(changed, warn) {
    const store = Object.assign(new Store(), await ask("overview"), { changed, warn });
    store.confirmed = [...store.states];
    store.#poll(false);
    return store;
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  detail(number) {
    if (!this.#details.has(number)) {
      const detail = ask(`${this.edition}/findings/${number}`);
      detail.catch(() => this.#details.delete(number));
      this.#details.set(number, detail);
      if (this.#details.size > DETAILS_KEPT) this.#details.delete(this.#details.keys().next().value);
    }
    return this.#details.get(number);
  }

  decide(numbers, state, choice = null) {
    const steps = numbers.map((number) => ({ number, from: this.states[number], to: [state, choice] }));
    const changes = steps.filter(({ from, to }) => !same(from, to));
    if (!changes.length) return;
    this.#history.push(changes);
    this.#save(changes);
  }

  // Gives the first finding that it reaches.
  undo() {
    const changes = this.#history.pop();
    if (changes) this.#save(changes.map(({ number, from, to }) => ({ number, from: to, to: from })));
    return changes?.[0].number;
  }

  async export(settings) {
    await this.#queue;
    return ask(`${this.edition}/export`, settings);
  }

  #save(changes) {
    for (const { number, to } of changes) this.states[number] = to;
    this.pending++;
    this.#saves++;
    this.#queue = this.#queue.then(async () => {
      try {
        const verdicts = changes.map(({ number, from, to }) => [number, ...to, from]);
        const saved = new Set((await ask(`${this.edition}/decisions`, verdicts)).saved);
        for (const { number, from, to } of changes) {
          if (saved.has(number)) this.confirmed[number] = to;
          // It was shown as it had been accepted, perhaps in an earlier audit.
          if (from[0] === "accepted") this.#details.delete(number);
        }
        const missed = changes.length - saved.size;
        this.warn(missed ? `Not saved: ${missed} of these had been decided elsewhere meanwhile, and stay so.` : "");
      } catch (error) {
        this.warn(`Not saved. ${error.message}`);
      }
      if (--this.pending === 0) this.states = [...this.confirmed];
      this.changed();
    });
    this.changed();
  }

  // Takes in what other tabs and servers decide.
  #poll(wasDown) {
    setTimeout(async () => {
      let isDown = false;
      try {
        const saves = this.pending ? -1 : this.#saves;
        const { revision, states } = await ask(`${this.edition}/states?revision=${this.revision}`);
        if (wasDown) this.warn("");
        if (states && saves === this.#saves) {
          Object.assign(this, { revision, states, confirmed: [...states] });
          this.changed();
        }
      } catch (error) {
        isDown = true;
        this.warn(error.message);
      }
      this.#poll(isDown);
    }, POLL_MS);
  }
}
