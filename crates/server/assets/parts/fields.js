// The pieces of forms.

import { messageOf } from "../lib/api.js";
import { button, h, notice } from "../lib/dom.js";
import { sentence } from "../lib/format.js";

/** Part of a form, and the value that it holds now. @typedef {{node: HTMLElement, read: () => unknown}} Editor */
/** @typedef {{label: string, hint?: string, attributes?: import("../lib/dom.js").Attributes}} Field */

export const COUNT = { type: "number", min: 0, step: 1, inputmode: "numeric" };

/** An empty one reads as `undefined`. @param {Field} field @param {unknown} value @returns {Editor} */
export function input({ label, hint, attributes }, value) {
  const box = h("input", {
    value: String(value ?? ""),
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });
  const read = () =>
    box.value.trim() === "" ? undefined : box.type === "number" ? box.valueAsNumber : box.value.trim();
  return { node: h("label", { class: "field" }, label, box, hint && h("small", {}, hint)), read };
}

/** @param {Field} field @param {unknown} value @returns {Editor} */
export function checkbox({ label, hint }, value) {
  const box = h("input", { type: "checkbox", checked: value === true });
  return {
    node: h("label", { class: "check" }, box, h("span", {}, label, h("small", {}, hint))),
    read: () => box.checked,
  };
}

/** Several inputs that read as one object. @param {Record<string, Field>} fields @param {Values} values */
export function group(fields, values) {
  const inputs = Object.entries(fields).map(([key, field]) => ({ key, ...input(field, values[key]) }));
  const read = () => Object.fromEntries(inputs.map(({ key, read }) => [key, read()]));
  return {
    node: h(
      "div",
      { class: "fields" },
      inputs.map(({ node }) => node),
    ),
    read,
  };
}

/**
 * A menu, and under it the editor of the option that is chosen. The others keep what was typed into them.
 * @template {Editor} E
 * @param {string} label
 * @param {Record<string, E & {label: string}>} options
 * @param {string} chosen
 */
export function choice(label, options, chosen) {
  const entries = Object.entries(options).map(([value, option]) =>
    h("option", { value, selected: value === chosen }, option.label),
  );
  const menu = h("select", {}, entries);
  const shown = h("div", {}, options[chosen].node);
  menu.onchange = () => shown.replaceChildren(options[menu.value].node);
  return {
    node: h("div", { class: "stack" }, h("label", { class: "field" }, label, menu), shown),
    chosen: () => options[menu.value],
  };
}

/** Runs an action, and says in `place` why if it fails. @param {HTMLElement} place @param {() => Promise<unknown>} action */
export async function attempt(place, action) {
  if (place.ariaBusy === "true") return;
  place.ariaBusy = "true";
  place.replaceChildren();
  await action().catch((error) => place.replaceChildren(notice("bad", sentence(messageOf(error)))));
  place.ariaBusy = "false";
}

/** Where `attempt` reports. */
export const outcome = () => h("div", { class: "stack", role: "status" });

/** @param {() => unknown} submit @param {import("../lib/dom.js").Children} children */
export function form(submit, ...children) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { class: "stack", onsubmit }, children);
}

/** Asks before an action. @param {string} title @param {import("../lib/dom.js").Child} body @param {() => Promise<unknown>} action */
export function ask(title, body, action) {
  const result = outcome();
  const buttons = [
    button("Cancel", () => dialog.close(), { autofocus: true }),
    h("button", { class: "primary" }, title),
  ];
  const submit = () => attempt(result, () => action().then(() => dialog.close()));
  const content = form(submit, h("h2", {}, `${title}?`), body, result, h("div", { class: "row end" }, buttons));
  const dialog = h("dialog", { class: "card", "aria-label": title }, content);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}
