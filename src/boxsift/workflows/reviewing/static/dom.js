// Builds elements. Strings become text nodes, so a name in a dataset is never markup.

export const byId = (id) => document.getElementById(id);
export const thousands = (number) => number.toLocaleString("en");
export const counted = (number, one, several = `${one}s`) => `${thousands(number)} ${number === 1 ? one : several}`;

// Cut in the middle, as the report does.
export function cut(name, length) {
  const [letters, half] = [[...name], Math.floor((length - 1) / 2)];
  return letters.length > length ? [...letters.slice(0, half), "…", ...letters.slice(-half)].join("") : name;
}

const RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+";
const RIGHT_TO_LEFT_NAME = new RegExp(`(${RIGHT_TO_LEFT}(?:[\u200c\u200d\\d _-]+${RIGHT_TO_LEFT})*)`);

// A sentence with its long names cut, and those from right to left set apart: "old → new" would turn round.
export function words(text) {
  const parts = text.replace(/\S{60,}/g, (name) => cut(name, 60)).split(RIGHT_TO_LEFT_NAME);
  return parts.map((part, at) => (at % 2 ? element("bdi", {}, part) : part));
}

export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}
