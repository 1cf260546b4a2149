// A service's changes of count. Each opens to its reason and inputs.

import { get, live, servicePath } from "../lib/api.js";
import { button, facts, fill, h, muted } from "../lib/dom.js";
import { milliseconds, number, sentence, time } from "../lib/format.js";
import { known, learnedFacts } from "./details.js";

const PAGE = 8;

export function changesCard() {
  const node = h("section", { class: "card changes" });
  /** Where the list starts; at the newest change, if empty. @type {{before?: number, to?: number}} */
  let start = {};
  /** @param {typeof start} place */
  const turnTo = (place) => {
    start = place;
    return refresh();
  };
  const refresh = live(3, async () => {
    const isNewest = !start.before && !start.to;
    const changes = /** @type {Change[]} */ (await get(`${servicePath}/changes`, { ...start, limit: PAGE + 1 }));
    const older =
      changes.length > PAGE && button("Older", () => turnTo({ before: changes[PAGE - 1].id }), { "data-key": "older" });
    const csv = h("a", { href: `${servicePath}/changes?limit=10000&format=csv` }, "CSV");
    fill(
      node,
      h("div", { class: "row apart" }, h("h2", {}, "Changes of count"), csv),
      h(
        "div",
        {},
        changes.slice(0, PAGE).map(entry),
        changes.length === 0 && muted(isNewest ? "None yet." : "None before then."),
      ),
      h("div", { class: "row" }, !isNewest && button("Newest", () => turnTo({})), older),
    );
  });
  /** Opens the last change before a time. @param {number} to */
  const showUpTo = async (to) => {
    await turnTo({ to });
    for (const [index, details] of node.querySelectorAll("details").entries()) details.open = index === 0;
    node.querySelector("details")?.scrollIntoView({ block: "nearest" });
  };
  return { node, refresh, showUpTo };
}

/** @param {Change} change */
function entry({ id, at, from, to, reason, inputs }) {
  const { observation: seen, limits, target, learned } = inputs;
  const counts = h("strong", { class: to > from ? "up" : "down" }, `${from} → ${to}`);
  const summary = h("summary", {}, counts, h("time", {}, time(at)), h("span", { class: "reason" }, sentence(reason)));
  const figures = facts([
    ["Wait", known(seen?.wait_ms, milliseconds)],
    ["Promise", known(limits?.max_wait_ms, milliseconds)],
    ["Waiting", known(seen?.waiting, number)],
    ["Due", known(seen?.due, number)],
    ["In flight", known(seen?.busy, number)],
    ["Just finished", known(seen?.completed, number)],
    ["Just late", known(seen?.late, number)],
    ["Ready replicas", known(seen?.ready, number)],
    ["The rule's count", known(target, number)],
    ["Limits", limits ? `${limits.min} to ${limits.max}` : false],
    ...(learned ? learnedFacts(learned) : []),
  ]);
  const raw = h("details", {}, h("summary", {}, "All inputs"), h("pre", {}, JSON.stringify(inputs, null, 2)));
  return h(
    "details",
    { class: "entry", "data-key": id },
    summary,
    seen ? [figures, raw] : muted("No decision of tidegate's is behind this change."),
  );
}
