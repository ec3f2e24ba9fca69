// Choosing a value, confirming many decisions, and exporting.

import { byId, counted, element, thousands } from "./dom.js";

const MOST_OPTIONS = 100;

export function pick(title, choices, takesAnyText, choose) {
  const [dialog, typed, options] = ["picker", "typed", "options"].map(byId);
  let shown = [];
  let at = 0;

  function take(value) {
    dialog.close();
    choose(value);
  }

  function draw() {
    const text = typed.value.trim();
    const isExact = (value) => value.toLowerCase() === text.toLowerCase();
    shown = choices.filter((value) => value.toLowerCase().includes(text.toLowerCase()));
    shown = shown.sort((first, second) => isExact(second) - isExact(first)).slice(0, MOST_OPTIONS);
    const isNew = takesAnyText && text && !shown.some(isExact);
    if (isNew) shown.push(text);
    at = Math.max(0, Math.min(at, shown.length - 1));
    const buttons = shown.map((value, place) =>
      element(
        "button",
        { onclick: () => take(value), "aria-pressed": String(place === at), tabindex: -1 },
        element("bdi", {}, value),
        isNew && place === shown.length - 1 ? element("span", { class: "quiet" }, "a new value") : null,
      ),
    );
    options.replaceChildren(...(buttons.length ? buttons : ["Nothing matches."]));
    buttons[at]?.scrollIntoView({ block: "nearest" });
  }

  typed.oninput = () => {
    at = 0;
    draw();
  };
  typed.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || event.isComposing) return;
    event.preventDefault();
    at += step;
    if (step) draw();
    else if (shown.length) take(shown[at]);
  };
  byId("picker-title").textContent = title;
  typed.value = "";
  dialog.showModal();
  draw();
}

export function confirmAll(question, caution, accept) {
  const dialog = byId("confirm");
  byId("question").textContent = question;
  Object.assign(byId("caution"), { textContent: caution, hidden: !caution });
  dialog.querySelector("[value=yes]").onclick = accept;
  dialog.showModal();
}

export function prepareExport(store) {
  const [out, to, overwrite, outcome, write] = ["out", "to", "overwrite", "outcome", "write"].map(byId);
  const line = (text, kind) => element("p", { class: kind }, text);
  out.value = store.out;
  to.append(...store.formats.map((name) => element("option", {}, name)));
  to.value = store.format;
  out.addEventListener("keydown", (event) => event.key === "Enter" && write.click());
  write.onclick = async () => {
    write.disabled = true;
    outcome.replaceChildren(line("Writing…"));
    try {
      const written = await store.export({ out: out.value, to: to.value, overwrite: overwrite.checked });
      const changes = Object.entries(written.changes).map(([name, count]) => `${name}: ${thousands(count)}`);
      outcome.replaceChildren(
        line(`Wrote ${counted(written.images, "image")} to ${written.out}`, "done"),
        line(changes.join(" · ") || "Nothing was changed."),
        ...written.notes.map((note) => line(note, "quiet")),
      );
    } catch (error) {
      outcome.replaceChildren(line(error.message, "failed"));
    }
    write.disabled = false;
  };
}
