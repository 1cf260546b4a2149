// The smaller cards of a service's page. Names and messages in them come from outside.

import { card, facts, h, muted, table } from "../lib/dom.js";
import { ago, milliseconds, number, seconds, several } from "../lib/format.js";
import { badge } from "./state.js";

/** @param {Maybe} value @param {(value: number) => string} format */
export const known = (value, format) => typeof value === "number" && format(value);

/** @param {Learned} learned @returns {[string, string | false][]} */
export function learnedFacts({ boot, job_length, slots, pace, rate, period, plateau }) {
  const perSecond = (/** @type {number} */ count) => `${number(count)} a second`;
  return [
    ["Work arrives at", known(rate, perSecond)],
    ["One piece of work takes", known(job_length, seconds)],
    ["A replica runs", known(slots, (count) => `${number(count)} at once`)],
    ["A replica finishes", known(pace, perSecond)],
    ["A replica starts in", known(boot, seconds)],
    ["The load repeats every", known(period, seconds)],
    ["No gain past", known(plateau, (count) => several(count, "replica"))],
  ];
}

/** @param {Status} status */
export function learned({ limits, learned }) {
  const pairs = learnedFacts(learned);
  const content = pairs.some(([, value]) => value)
    ? facts(pairs)
    : muted("Nothing yet: it learns from the work that it sees.");
  return limits.rule === "auto" && card("What auto has learned", content);
}

/** The longest wait comes first. @param {Status} status */
export function queues(status) {
  const sorted = Object.entries(status.queues).sort(([, a], [, b]) => (b.wait_ms ?? 0) - (a.wait_ms ?? 0));
  const rows = sorted.map(([name, queue]) => [
    [h("bdi", {}, name), queue.paused && [" ", badge("Paused", "plain")]],
    [queue.capped && "≥\u00a0", number(queue.waiting)],
    [queue.wait_is_lower_bound && "≥\u00a0", milliseconds(queue.wait_ms)],
    number(queue.busy),
    number(queue.due),
  ]);
  return rows.length > 0 && card("Queues", table("figures", ["Queue", "Waiting", "Oldest", "Running", "Due"], rows));
}

/** @param {Status} status */
export function agents({ agents, at }) {
  const rows = agents.map(({ replica, pid, agent, runtime, framework, adapters, last_seen }) => [
    [h("bdi", {}, replica || "unnamed"), !!pid && h("small", {}, `pid ${pid}`)],
    [
      h("bdi", {}, agent || "unknown"),
      h("small", {}, [runtime, framework, ...(adapters ?? [])].filter(Boolean).join(", ")),
    ],
    ago(at - last_seen),
  ]);
  return rows.length > 0 && card("Agents", table("", ["Replica", "Versions", "Reported"], rows));
}

/** @param {Status} status */
export function exceptions({ exceptions, at }) {
  const entries = exceptions.map(({ message, backtrace, count, last_seen }) => {
    const summary = h(
      "summary",
      {},
      h("strong", {}, several(count, "time")),
      h("time", {}, ago(at - last_seen)),
      h("span", { class: "reason" }, message),
    );
    return h(
      "details",
      { class: "entry", "data-key": `:${message}` },
      summary,
      h("pre", {}, backtrace || "No backtrace was sent."),
    );
  });
  return entries.length > 0 && card("Agents' exceptions", h("div", {}, entries));
}
