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
const note = (...text) => h("p", { class: "soft" }, text);
const table = (headers, rows) =>
  h("table", {},
    h("thead", {}, h("tr", {}, headers.map((header) => h("th", {}, header)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell ?? "–"))))));

const fixed = (value, digits = 3) => value?.toFixed(digits) ?? "–";
const whole = (value) => (value === null ? "unknown" : Math.round(value).toLocaleString("en"));
const dollars = (cost) => (cost === null ? "unknown" : `$${cost.toFixed(cost >= 1 || !cost ? 2 : 4)}`);
const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const link = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;

async function unpack(id) {
  if (id !== "index" && document.readyState === "loading") {
    await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  }
  const bytes = Uint8Array.from(atob(document.getElementById(id).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
