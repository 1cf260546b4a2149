// Who changed what.

import { get, live } from "../lib/api.js";
import { button, fill, h, muted } from "../lib/dom.js";
import { capital, setting, time } from "../lib/format.js";

/** @param {number} page The records shown at once. @param {string} [subject] One service or gate. */
export function auditLog(page, subject) {
  const node = h("div", { class: "stack" });
  /** @type {number | undefined} */
  let before;
  /** @param {number | undefined} id */
  const turnTo = (id) => {
    before = id;
    refresh();
  };
  const refresh = live(5, async () => {
    const records = /** @type {AuditRecord[]} */ (await get("/v1/audit", { subject, before, limit: page + 1 }));
    const older = records.length > page && button("Older", () => turnTo(records[page - 1].id), { "data-key": "older" });
    const entries = records.slice(0, page).map((record) => entry(record, !subject));
    fill(
      node,
      records.length > 0 ? h("ol", { class: "log" }, entries) : muted("Nobody has changed anything yet."),
      h("div", { class: "row" }, before && button("Newest", () => turnTo(undefined)), older),
    );
  });
  return { node, refresh };
}

/** @param {AuditRecord} record @param {boolean} namesSubject */
function entry({ id, at, actor, action, subject, before, after }, namesSubject) {
  const whom = namesSubject && ` · ${subject === "*" ? "everything" : subject}`;
  const what = h("p", {}, h("strong", {}, capital(action)), whom, h("span", { class: "muted" }, ` by ${actor}`));
  const how = typeof after?.text === "string" ? after.text : differences(before ?? {}, after ?? {});
  return h("li", { "data-key": id }, h("div", {}, what, h("small", {}, how)), h("time", {}, time(at)));
}

/** @param {Values} before @param {Values} after */
function differences(before, after) {
  const describe = (/** @type {string} */ key) => {
    if (key in before && key in after) return `${key}: ${setting(before[key])} → ${setting(after[key])}`;
    return after[key] ? `${key}: ${setting(after[key])}` : before[key] && `${key} was ${setting(before[key])}`;
  };
  return Object.keys({ ...before, ...after })
    .map(describe)
    .filter(Boolean)
    .join(" · ");
}
