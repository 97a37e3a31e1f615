// Building blocks. Every string becomes a text node, so no message can become markup.

export const $ = (selector) => document.querySelector(selector);

export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const drawn = new WeakMap();

// Rebuilding what has not changed would drop the reader's selection and focus.
export function draw(element, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  element.replaceChildren(...[build()].flat().filter(Boolean));
}

export const empty = (title, text) => h("div.empty", {}, h("strong", {}, title), h("p", {}, text));
export const chip = (text, tone) => h(tone ? `span.chip.${tone}` : "span.chip", {}, text);

export function fill(bar, share) {
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}

// A column is [title, class, cell].
export function table(columns, rows, properties = () => ({})) {
  const head = columns.map(([title, kind]) => h(`th.${kind}`, { scope: "col" }, title));
  const line = (row) => columns.map(([, kind, cell]) => h(`td.${kind}`, {}, cell(row)));
  return h("table", {},
    h("thead", {}, h("tr", {}, head)),
    h("tbody", {}, rows.map((row) => h("tr", properties(row), line(row)))));
}

let toastTimer;

export function toast(text, failed = false) {
  Object.assign($("#toast"), { textContent: text, hidden: false, className: failed ? "failed" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), failed ? 12000 : 4000);
}

export function confirmed(title, text) {
  const dialog = $("#confirm");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = text;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
