// Ties the list, the finding and the keys together.

import { confirmAll, pick, prepareExport } from "./dialogs.js";
import { byId, counted, element, thousands } from "./dom.js";
import { findingView, imageAddresses } from "./finding.js";
import { List } from "./list.js";
import { Store } from "./store.js";

const KINDS = { leaks: "Leaks", duplicates: "Duplicates", relabels: "Labels", boxes: "Boxes" };
const CHOOSING = { leaks: "Choose split", duplicates: "Keep another", relabels: "Relabel", boxes: "Reclass" };
const AHEAD = 3; // findings that are fetched before they are reached

let store, list;
let shown = { key: null, number: null, finding: null };
const filters = [{ name: "All kinds" }]; // one for each entry of the menu of kinds

const isOpen = (number) => store.states[number][0] === "open";
const isGuess = (number) => store.findings[number][4];
const chosenFilter = () => filters[byId("kind").value];

// A rule that guesses is accepted in bulk only if it is chosen alone.
const acceptable = () => list.numbers.filter((number) => isOpen(number) && (chosenFilter().rule || !isGuess(number)));

function warn(message) {
  byId("alert").textContent = message;
  byId("alert").hidden = !message;
}

function fillMenu() {
  const option = (filter, count) =>
    element("option", { value: filters.push(filter) - 1 }, `${filter.name} (${thousands(count)})`);
  byId("kind").append(element("option", { value: 0 }, `All kinds (${thousands(store.findings.length)})`));
  for (const [kind, name] of Object.entries(KINDS)) {
    const own = store.findings.filter((each) => each[0] === kind);
    const rules = new Map();
    for (const [, rule] of own) rules.set(rule, (rules.get(rule) ?? 0) + 1);
    const byRule = [...rules].map(([rule, count]) => option({ name: rule, kind, rule }, count));
    const all = option({ name: `All ${name.toLowerCase()}`, kind }, own.length);
    if (own.length) byId("kind").append(element("optgroup", { label: name }, all, byRule));
  }
}

// A finding stays in the list once it is decided, until the filters are next changed.
function applyFilters() {
  const [{ kind, rule }, state] = [chosenFilter(), byId("state").value];
  const passes = ([ownKind, ownRule]) => (!kind || ownKind === kind) && (!rule || ownRule === rule);
  list.numbers = [...store.findings.keys()].filter(
    (number) => passes(store.findings[number]) && (!state || store.states[number][0] === state),
  );
  goTo(list.numbers.findIndex(isOpen));
}

function goTo(at) {
  list.goTo(at);
  draw();
}

function nextOpen() {
  const later = list.numbers.findIndex((number, at) => at > list.at && isOpen(number));
  const at = later >= 0 ? later : list.numbers.findIndex(isOpen);
  goTo(at >= 0 ? at : list.at);
}

function draw() {
  const total = store.findings.length;
  const decided = store.states.filter(([state]) => state !== "open").length;
  const open = acceptable().length;
  const hasGuesses = list.numbers.filter(isOpen).length > open;
  Object.assign(byId("progress"), { max: total || 1, value: decided });
  byId("tally").textContent = `${thousands(decided)} of ${thousands(total)} decided`;
  byId("saved").textContent = store.pending ? "Saving…" : decided && byId("alert").hidden ? "Saved" : "";
  byId("accept-all").firstChild.textContent = `Accept ${thousands(open)} open${hasGuesses ? ", no guesses" : ""}`;
  byId("accept-all").disabled = !open;
  byId("undo").disabled = !store.canUndo;
  byId("export").classList.toggle("primary", decided === total);
  list.draw();
  drawFinding().catch((error) => warn(error.message));
}

async function drawFinding() {
  const number = list.current;
  if (number === undefined) {
    const skipped = Object.entries(store.skipped).map(([name, why]) => `Not checked: ${name} (${why}).`);
    const lines = store.findings.length ? ["No finding passes these filters."] : ["The audit found nothing.", ...skipped];
    shown = {};
    return byId("finding").replaceChildren(...lines.map((line) => element("p", { class: "quiet" }, line)));
  }
  const finding = await store.detail(number);
  const place = `${thousands(list.at + 1)} of ${thousands(list.numbers.length)}`;
  const key = JSON.stringify([number, place, store.states[number], finding.title, finding.suggestion, finding.new]);
  if (number !== list.current || key === shown.key) return;
  byId("finding").replaceChildren(...findingView(store.edition, finding, store.states[number], place, choose));
  if (number !== shown.number) byId("finding").scrollTop = 0;
  shown = { key, number, finding };
  byId("finding").dataset.number = number;
  byId("relabel").firstChild.textContent = CHOOSING[finding.kind];
  byId("relabel").disabled = !finding.choices.length && !finding.any_text;
  for (const next of list.numbers.slice(list.at + 1, list.at + 1 + AHEAD)) {
    store.detail(next).then((ahead) => {
      for (const address of imageAddresses(store.edition, ahead).slice(0, 2)) new Image().src = address;
    }, () => {});
  }
}

// Only what is on the screen can be decided.
function decide(state, choice = null) {
  if (shown.number === undefined || shown.number !== list.current) return;
  store.decide([shown.number], state, choice);
  if (state === "open") return;
  if (list.numbers.some(isOpen)) nextOpen();
  else goTo(list.at + 1);
}

function choose(value) {
  if (value !== undefined) decide("accepted", value);
}

function undo() {
  const number = store.undo();
  if (number === undefined) return;
  if (!list.numbers.includes(number)) {
    byId("kind").value = 0;
    byId("state").value = "";
    applyFilters();
  }
  goTo(list.numbers.indexOf(number));
}

function acceptAll() {
  const open = acceptable();
  const left = list.numbers.filter(isOpen).length - open.length;
  const question = `Accept ${counted(open.length, "open finding")} (${chosenFilter().name.toLowerCase()})?`;
  let caution = open.some(isGuess) ? "This rule guesses, and is often wrong." : "";
  if (left) caution = `That leaves out ${counted(left, "guess", "guesses")}. Look at each, or choose one rule in the menu.`;
  confirmAll(question, caution, () => store.decide(open.filter(isOpen), "accepted"));
}

function toggleBoxes() {
  byId("boxes").setAttribute("aria-pressed", String(!document.body.classList.toggle("no-boxes")));
}

// Each button's keys, and what it does.
const ACTIONS = {
  accept: [["a"], () => decide("accepted", store.states[list.current]?.[1] ?? null)],
  reject: [["r"], () => decide("rejected")],
  relabel: [["l"], ({ finding } = shown) => finding && pick(CHOOSING[finding.kind], finding.choices, finding.any_text, choose)],
  undo: [["u", "z"], undo],
  reopen: [["o"], () => decide("open")],
  boxes: [["b"], toggleBoxes],
  previous: [["k", "arrowleft", "arrowup"], () => goTo(list.at - 1)],
  next: [["j", "arrowright", "arrowdown"], () => goTo(list.at + 1)],
  "next-open": [["n"], nextOpen],
  "accept-all": [["shift+a"], acceptAll],
  export: [["e"], () => byId("exporter").showModal()],
};

function onKey(event) {
  // By place on the keyboard too, for layouts without Latin letters or with shifted digits.
  const byPlace = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const name = (/^\w+$/.test(event.key) ? event.key : (byPlace ?? "")).toLowerCase();
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  const isMenuKey = event.target.matches("select") && name.length > 1;
  if (document.querySelector("dialog[open]") || isMenuKey || (isCommand && name !== "z")) return;
  const key = event.shiftKey && name === "a" ? "shift+a" : name;
  const id = Object.keys(ACTIONS).find((each) => ACTIONS[each][0].includes(key));
  if (!id && !/^[1-9]$/.test(key)) return;
  event.preventDefault();
  if (event.repeat && id !== "next" && id !== "previous") return; // a held key decides once
  if (id) byId(id).click();
  else choose(shown.finding?.choices[key - 1]);
}

try {
  store = await Store.open(draw, warn);
  list = new List(store, goTo);
  byId("name").textContent = store.name;
  document.title = `${store.name} · boxsift review`;
  fillMenu();
  prepareExport(store);
  for (const [id, [, action]] of Object.entries(ACTIONS)) byId(id).onclick = () => action();
  for (const menu of [byId("kind"), byId("state")]) menu.onchange = applyFilters;
  addEventListener("keydown", onKey);
  addEventListener("beforeunload", (event) => store.pending && event.preventDefault());
  applyFilters();
} catch (error) {
  warn(error.message);
}
