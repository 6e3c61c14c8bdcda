"use strict";
// Elements are built from nodes and strings are appended as text, so nothing from a model or a file becomes markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const h = (name, attributes, ...children) => fill(document.createElement(name), attributes, children);
const svg = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

const card = (heading, ...children) => h("section", { class: "card" }, heading && h("h2", {}, heading), children);
const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);
const tags = (list) => list.map((each) => tag(...each));
const note = (...text) => h("p", { class: "soft" }, text);
const warning = (...text) => h("p", { class: "sentence warning" }, text);
const whole = (value) => (value === null ? "unknown" : Math.round(value).toLocaleString("en"));
const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const heading = (text) => h("h1", { tabindex: -1 }, text);

// Shows the Markdown that models use most: bold, code, headings and list items. The text has lost its line breaks.
function formatted(text) {
  const inline = (line) => line.split(/(\*\*[^*]+\*\*|`[^`]+`)/).map((part, index) =>
    index % 2 === 0 ? part : part[0] === "`" ? h("code", {}, part.slice(1, -1)) : h("strong", {}, part.slice(2, -2)));
  const lines = text.split(/(?:^|\s)#{2,6}\s|(?<=[.:*])\s(?=(?:[-*]|\d{1,2}\.)\s)(?<!\s\d{1,2}\.\s)/);
  return lines.filter(Boolean).map((line) => h("p", {}, inline(line)));
}
