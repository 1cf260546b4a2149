// Builds and updates the page. Strings only ever become text nodes, so no text from outside can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

export const main = /** @type {HTMLElement} */ (document.querySelector("main"));
/** The service or gate that the page is about. */
export const subject = document.body.dataset.subject ?? "";
export const isAdmin = document.body.dataset.admin === "true";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Children} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Children} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [document.createTextNode(String(child))] : [];
}

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * Makes `parent` show `children` by changing only what differs, so that focus, selected text and open details outlast
 * an update. Children that come and go need a `data-key`. Only click handlers are carried over, and no form's values.
 * @param {Element} parent
 * @param {Children} children
 */
export function fill(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.children]) if (keyOf(old) && !keys.has(keyOf(old))) old.remove();
  const kept = new Map([...parent.children].map((old) => [keyOf(old), old]));

  let next = parent.firstChild;
  for (const node of wanted) {
    const old = keyOf(node) ? kept.get(keyOf(node)) : next && !keyOf(next) ? next : undefined;
    if (old?.nodeName !== node.nodeName) {
      parent.insertBefore(node, next);
      continue;
    }
    if (old === next) next = old.nextSibling;
    else parent.insertBefore(old, next);
    update(old, node);
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

/** @param {Node} old @param {Node} node */
function update(old, node) {
  if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  if (!(old instanceof Element && node instanceof Element)) return;
  for (const name of old.getAttributeNames())
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLElement && node instanceof HTMLElement) old.onclick = node.onclick;
  fill(old, [...node.childNodes]);
}

/** @param {string} title @param {Children} children */
export function card(title, ...children) {
  return h("section", { class: "card", "data-key": title }, h("h2", {}, title), children);
}

/** @param {"bad" | "warn" | "info" | "good"} tone @param {Children} children */
export function notice(tone, ...children) {
  return h("p", { class: `notice ${tone}` }, children);
}

/** @param {Children} children */
export function muted(...children) {
  return h("p", { class: "muted" }, children);
}

/** @param {Child} label @param {(event: Event) => unknown} onclick @param {Attributes} attributes */
export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** @param {string} kind `figures` aligns every column but the first right. @param {string[]} header @param {Children[]} rows */
export function table(kind, header, rows) {
  const titles = header.map((title) => h("th", { scope: "col" }, title));
  const cells = (/** @type {Children} */ row) => row.map((cell) => h("td", {}, cell));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body));
}

/** A list of names and values, without those that have no value. @param {[string, string | false][]} pairs */
export function facts(pairs) {
  const rows = pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, rows);
}
