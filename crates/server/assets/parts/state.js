// A service's state, as every page shows it.

import { h, subject } from "../lib/dom.js";
import { milliseconds } from "../lib/format.js";

/** @type {Record<State, [string, string]>} */
const STATES = {
  failing: ["Platform failing", "bad"],
  stale: ["Stale data", "warn"],
  late: ["Late", "bad"],
  starting: ["Starting", "plain"],
  paused: ["Paused", "info"],
  pinned: ["Pinned", "info"],
  passive: ["Standing by", "plain"],
  ok: ["On time", "good"],
};

/** @param {string} label @param {string} tone */
export const badge = (label, tone) => h("span", { class: `badge ${tone}` }, label);

/** @param {Service} service @param {Maybe} limit Without a promise, nothing can be said to be on time. */
export function badges({ state, dry_run }, limit) {
  const [label, tone] = STATES[state];
  return h(
    "span",
    { class: "badges" },
    badge(state === "ok" && !limit ? "Running" : label, tone),
    dry_run && badge("Dry run", "outline"),
  );
}

/** The wait beside its promise, in figures and as a bar. @param {Maybe} wait @param {Maybe} limit */
export function promise(wait, limit) {
  const bar =
    limit &&
    h("progress", { class: (wait ?? 0) > limit && "bad", value: wait ?? 0, max: limit, "aria-hidden": "true" });
  return [
    h(
      "p",
      {},
      h("strong", {}, milliseconds(wait)),
      limit && h("span", { class: "muted" }, ` of ${milliseconds(limit)}`),
    ),
    bar,
  ];
}

/** What there is to say beside the count. @param {Service} service */
export function readiness({ replicas, ready, count, dry_run }) {
  const heading = count !== replicas && `${dry_run ? "advises" : "going to"} ${count}`;
  return [typeof ready === "number" && ready !== replicas && `${ready} ready`, heading].filter(Boolean).join(", ");
}

/** What to do about a service that has never had data. @param {Service} service */
export function nextStep({ state, data_at, sources }) {
  if (data_at || !["starting", "stale"].includes(state)) return undefined;
  if (sources.length === 0) return ["No data yet. Give it a ", h("code", {}, "source"), " in the configuration."];
  return sources.includes("agent")
    ? [
        "No data yet. Point the application's agent at ",
        h("code", {}, `${location.origin}/api/TOKEN`),
        ", with this service's agent token.",
      ]
    : ["No data yet. Run ", h("code", {}, "tidegate check"), " to test its source."];
}

/** The top of a service's two pages. @param {Status} status */
export function heading(status) {
  const tab = (/** @type {string} */ href, /** @type {string} */ label) =>
    h("a", { href, "aria-current": href === location.pathname && "page" }, label);
  const about = [
    status.kind,
    status.platform ?? "no platform",
    status.sources.length > 0 && `fed by ${status.sources.join(" and ")}`,
  ];
  return [
    h(
      "div",
      {},
      h("div", { class: "row" }, h("h1", {}, subject), badges(status, status.limits.max_wait_ms)),
      h("p", { class: "muted" }, about.filter(Boolean).join(" · ")),
    ),
    h(
      "nav",
      { class: "choices", "aria-label": "Service" },
      tab(`/services/${subject}`, "Activity"),
      tab(`/services/${subject}/settings`, "Settings"),
    ),
  ];
}
