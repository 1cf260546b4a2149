// One service's settings: edit, preview, save.

import { call, get, live, servicePath } from "../lib/api.js";
import { button, card, fill, h, isAdmin, main, muted, notice, subject } from "../lib/dom.js";
import { setting } from "../lib/format.js";
import { auditLog } from "../parts/audit-log.js";
import { controls } from "../parts/controls.js";
import { COUNT, attempt, checkbox, form, input, outcome } from "../parts/fields.js";
import { preview } from "../parts/preview.js";
import { ruleEditor } from "../parts/rule.js";
import { schedulesEditor } from "../parts/schedules.js";
import { badge, heading } from "../parts/state.js";

/** @type {Record<string, (value: unknown) => import("../parts/fields.js").Editor>} */
const EDITORS = {
  max_wait: (value) => input({ label: "Promise", hint: "The longest wait, such as 250ms or 30s" }, value),
  min: (value) => input({ label: "Fewest replicas", attributes: { ...COUNT, required: true } }, value),
  max: (value) => input({ label: "Most replicas", attributes: { ...COUNT, required: true } }, value),
  dry_run: (value) => checkbox({ label: "Dry run", hint: "Decide and record, but leave the platform alone" }, value),
  rule: ruleEditor,
  schedule: schedulesEditor,
};

const top = h("header", { class: "heading" });
const editors = h("fieldset", { class: "stack", disabled: !isAdmin });
const [estimate, saved] = [outcome(), outcome()];
const log = auditLog(6, subject);
const takeOver = controls(() => Promise.all([refresh(), log.refresh()]));
const editing = form(showPreview, editors);
editing.id = "settings";
const buttons = h(
  "div",
  { class: "row" },
  h("button", { class: "primary", form: editing.id }, "Preview"),
  button("Save", save),
);
const about = muted("Preview replays the last day. A saved setting overrides the file until that key changes there.");
const saving = isAdmin
  ? card("Try it, then save", about, buttons, saved, estimate)
  : notice("info", "A read token cannot change settings.");
const side = h("div", { class: "stack beside-form" }, saving, takeOver.node, card("Audit log", log.node));
main.append(top, h("div", { class: "columns" }, editing, side));

/** The form's rows, and the settings that it was filled from. @type {ReturnType<typeof row>[]} */
let rows = [];
let filledFrom = "";

const refresh = live(2, async () => {
  const [status, settings] = /** @type {[Status, Settings]} */ (
    await Promise.all([get(servicePath), get(`${servicePath}/settings`)])
  );
  fill(top, heading(status));
  takeOver.show(settings);
  // Someone else's change shows at once, but never over an edit in progress.
  if (filledFrom !== fingerprint(settings) && !hasEdits()) fillForm(settings);
});
editing.oninput = clearResults;
addEventListener("beforeunload", (event) => hasEdits() && event.preventDefault());

/** @param {Settings} settings */
function fingerprint({ values, file, overridden }) {
  return JSON.stringify([values, file, overridden]);
}

/** @param {Settings} settings */
function fillForm(settings) {
  filledFrom = fingerprint(settings);
  rows = Object.keys(EDITORS).map((key) => row(key, settings));
  const { max_wait, min, max, dry_run, rule, schedule } = Object.fromEntries(rows.map(({ key, node }) => [key, node]));
  editors.replaceChildren(
    card("Promise and limits", h("div", { class: "fields" }, max_wait, min, max), dry_run),
    card("Rule", rule),
    card("Schedules", schedule),
  );
}

/** One key's editor, with the way back to the file's value. @param {string} key @param {Settings} settings */
function row(key, { values, file, overridden }) {
  let editor = EDITORS[key](values[key]);
  let isReverted = false;
  const initial = JSON.stringify(editor.read());
  const revert = () => {
    [editor, isReverted] = [EDITORS[key](file[key]), true];
    node.replaceChildren(editor.node, h("small", {}, "Save to go back to the file."));
    node.focus();
    clearResults();
  };
  const mark = h(
    "small",
    {},
    badge("Overridden", "info"),
    ` The file has ${setting(file[key])}. `,
    button("Use that", revert, { class: "quiet" }),
  );
  const node = h("div", { class: "setting", tabindex: -1 }, editor.node, overridden.includes(key) && mark);
  return {
    key,
    node,
    isEdited: () => isReverted || JSON.stringify(editor.read()) !== initial,
    read: () => editor.read() ?? null,
  };
}

/** The edited keys alone, so that saving undoes nobody's change to another. */
function changes() {
  return Object.fromEntries(rows.filter((row) => row.isEdited()).map((row) => [row.key, row.read()]));
}

function hasEdits() {
  return rows.some((row) => row.isEdited());
}

function clearResults() {
  estimate.replaceChildren();
  saved.replaceChildren();
}

async function showPreview() {
  clearResults();
  await attempt(estimate, async () => {
    const asked = changes();
    const answer = hasEdits() ? await preview(asked) : [notice("info", "Change a setting first.")];
    // A replay can take seconds, and the form may have moved on.
    if (JSON.stringify(changes()) === JSON.stringify(asked)) estimate.replaceChildren(...answer);
  });
  estimate.scrollIntoView({ block: "nearest" });
}

function save() {
  if (!editing.reportValidity()) return;
  clearResults();
  attempt(saved, async () => {
    if (hasEdits()) fillForm(await call("PATCH", `${servicePath}/settings`, changes()));
    saved.replaceChildren(notice("good", "Saved, and in force."));
    log.refresh();
  });
}
