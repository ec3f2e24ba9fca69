// One finding, with its evidence and its images.

import { counted, cut, element, shape, thousands, words } from "./dom.js";

const NAMES = { leaks: "Leak", duplicates: "Duplicates", relabels: "Label", boxes: "Box" };
const CHOSEN = {
  leaks: (choice) => `Put these images in ${choice}.`,
  duplicates: () => "Keep the marked image, and remove the others.",
  relabels: (choice, finding) => `Set ${finding.attribute} to ${choice}.`,
  boxes: (choice) => `Take the suggested box, with the class ${choice}.`,
};
const LARGE = 1600;
const SMALL = 640;
const FEW = 4; // so many images are shown large

export function imageAddresses(edition, finding) {
  const side = finding.images.length > FEW ? SMALL : LARGE;
  const addresses = finding.images.map((image) => `${edition}/images/${image.number}?side=${side}`);
  return finding.zoom ? [...addresses, `${addresses[0]}&region=${finding.zoom}`] : addresses;
}

// `choose` takes a value in place of the suggestion.
export function findingView(edition, finding, [state, choice], place, choose) {
  const addresses = imageAddresses(edition, finding);
  const confidence = `confidence ${Math.floor(100 * finding.confidence + 1e-6)}%`;
  const heading = element(
    "div",
    { class: "heading" },
    element("p", { class: "quiet" }, `${place} · ${NAMES[finding.kind]} · `, words(finding.rule), ` · ${confidence}`),
    element("h2", {}, words(finding.title), element("span", { class: `badge ${state}` }, state)),
    element("p", {}, words(finding.reason)),
    element(
      "p",
      { class: "suggestion" },
      element("strong", {}, state === "accepted" ? "Accepted: " : "If accepted: "),
      words(choice ? CHOSEN[finding.kind](choice, finding) : finding.suggestion),
    ),
    finding.kind === "duplicates" ? null : shortcuts(finding, choice, choose),
  );
  const view = { leaks: leak, duplicates: duplicates, relabels: single, boxes: single }[finding.kind];
  const more = finding.more ? element("p", { class: "quiet" }, `And ${thousands(finding.more)} more.`) : null;
  return [heading, view(finding, addresses, choice, choose), more].filter(Boolean);
}

function shortcuts(finding, choice, choose) {
  if (!finding.choices.length) return null;
  const buttons = finding.choices.slice(0, 9).map((value, at) =>
    element(
      "button",
      { onclick: () => choose(value), "aria-pressed": String(value === choice), title: value },
      element("kbd", {}, String(at + 1)),
      element("bdi", {}, value),
    ),
  );
  const lead = finding.kind === "leaks" ? "Or keep them in" : "Or relabel as";
  return element("div", { class: "shortcuts" }, element("span", { class: "quiet" }, lead), buttons);
}

function duplicates(finding, addresses, choice, choose) {
  const kept = choice ?? finding.images[0].image;
  const figures = finding.images.map((image, at) => {
    const isKept = image.image === kept;
    const keep = element(
      "button",
      { onclick: () => choose(image.image), "aria-pressed": String(isKept) },
      at < 9 ? element("kbd", {}, String(at + 1)) : null,
      isKept ? "Stays" : "Keep this",
    );
    return figure(image, picture(image, addresses[at]), keep);
  });
  return element("div", { class: figures.length > FEW ? "pictures many" : "pictures few" }, figures);
}

function leak(finding, addresses) {
  const splits = [...new Set(finding.images.map((image) => image.split))];
  const columns = splits.map((split) => {
    const own = finding.images.flatMap((image, at) =>
      image.split === split ? [figure(image, picture(image, addresses[at]))] : [],
    );
    const count = element("span", { class: "quiet" }, ` ${thousands(finding.splits[split] ?? own.length)}`);
    const grid = element("div", { class: finding.images.length > FEW ? "pictures many" : "pictures" }, own);
    return element("section", {}, element("h3", {}, split ?? "no split", count), grid);
  });
  return element("div", { class: "splits" }, columns);
}

function single(finding, addresses, choice) {
  const [image] = finding.images;
  const marks = finding.kind === "boxes" ? boxMarks(finding, choice) : [];
  const whole = figure(image, picture(image, addresses[0], null, marks, finding.zoom));
  if (finding.kind !== "boxes") return element("div", { class: "pictures" }, whole);
  const key = element(
    "p",
    { class: "key" },
    finding.old && element("span", { class: "labelled" }, "this label"),
    finding.new && element("span", { class: "suggested" }, "suggested"),
    element("span", { class: "other" }, "other labels"),
  );
  const close = finding.zoom && element("figure", {}, picture(image, addresses[1], finding.zoom, marks));
  return element("div", {}, key, element("div", { class: "pictures" }, close, whole));
}

function boxMarks(finding, choice) {
  return [
    finding.old && { kind: "labelled", name: finding.old_class, xyxy: finding.old },
    finding.new && { kind: "suggested", name: choice ?? finding.new_class, xyxy: finding.new },
  ].filter(Boolean);
}

function figure(image, view, button) {
  const boxes = counted(image.box_count, "box", "boxes");
  const attributes = Object.entries(image.attributes).map(([name, value]) => `${name}: ${value}`);
  const facts = [image.split, image.width && `${image.width} × ${image.height}`, boxes, ...attributes];
  const line = facts.filter(Boolean).join(" · ");
  const caption = element(
    "figcaption",
    {},
    button,
    element("span", { class: "file", title: image.image }, words(image.image)),
    element("span", { class: "facts quiet", title: line }, words(line)),
  );
  return element("figure", {}, view, caption);
}

// The boxes are drawn over the image in its own pixels. `frame` outlines the close-up.
function picture(image, address, region, marks = [], frame = null) {
  const [x1, y1, x2, y2] = region ?? [0, 0, image.width ?? 640, image.height ?? 480];
  const letter = Math.max(x2 - x1, y2 - y1) / 38;
  const others = image.boxes.map(([name, isIgnored, ...xyxy]) =>
    outline(xyxy, isIgnored ? "other ignored" : "other", name ?? "every class"),
  );
  // Where there is a close-up, the names are on that.
  const tags = (frame ? [] : marks).map(({ kind, name, xyxy }) => {
    const y = kind === "labelled" ? xyxy[1] - letter / 3 : xyxy[3] + letter;
    const isRight = xyxy[0] > (x1 + x2) / 2;
    const place = {
      x: isRight ? Math.min(xyxy[2], x2) : Math.max(xyxy[0], x1),
      y: Math.min(Math.max(y, y1 + letter), y2 - letter / 3),
      "text-anchor": isRight ? "end" : "start",
    };
    return shape("text", { class: kind, "font-size": letter, "stroke-width": letter / 5, ...place }, cut(name ?? "", 24));
  });
  const drawing = shape(
    "svg",
    { viewBox: `${x1} ${y1} ${x2 - x1} ${y2 - y1}`, "aria-hidden": "true" },
    others,
    frame && outline(frame, "frame", "the close-up"),
    marks.map(({ kind, name, xyxy }) => outline(xyxy, kind, name)),
    tags,
  );
  const onerror = () => view.classList.add("absent");
  const pixels = element("img", { loading: "lazy", src: address, alt: "", onerror });
  const view = element("div", { class: "picture", role: "img", "aria-label": image.image }, pixels, drawing);
  view.style.setProperty("--shape", (x2 - x1) / (y2 - y1));
  return view;
}

function outline([x1, y1, x2, y2], kind, name) {
  const [width, height] = [Math.max(x2 - x1, 0.01), Math.max(y2 - y1, 0.01)];
  return shape("rect", { class: `box ${kind}`, x: x1, y: y1, width, height }, shape("title", {}, name));
}
