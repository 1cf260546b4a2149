// One service: whether its promise holds, why it has its count, and what that costs.

import { get, live, servicePath } from "../lib/api.js";
import { fill, h, main, muted, notice, subject } from "../lib/dom.js";
import { ago, money, number, percent, sentence, time } from "../lib/format.js";
import { changesCard } from "../parts/changes.js";
import { createCharts } from "../parts/charts.js";
import { agents, exceptions, learned, queues } from "../parts/details.js";
import { heading, nextStep, promise, readiness } from "../parts/state.js";

/** By the page's fragment, so that a link keeps its range. */
const RANGES = new Map([
  ["#15m", "15 minutes"],
  ["#1h", "hour"],
  ["#6h", "6 hours"],
  ["#24h", "24 hours"],
  ["#7d", "7 days"],
  ["#30d", "30 days"],
  ["#90d", "90 days"],
]);
let usualRange = "#1h";
const range = () => (RANGES.has(location.hash) ? location.hash : usualRange);
const since = () => range().slice(1);

const [top, notices, tiles] = [
  h("header", { class: "heading" }),
  h("div", { class: "stack" }),
  h("div", { class: "tiles" }),
];
const [toolbar, why, figures, software] = [
  h("div", { class: "row apart" }),
  h("section", { class: "card why" }),
  h("div", { class: "stack" }),
  h("div", { class: "stack" }),
];
const changes = changesCard();
const charts = createCharts(changes.showUpTo);
const left = h(
  "div",
  { class: "stack" },
  h("section", { class: "card", "aria-label": "History" }, toolbar, charts.node),
  software,
);
main.append(
  top,
  notices,
  tiles,
  h("div", { class: "columns" }, why, left, h("div", { class: "stack" }, changes.node, figures)),
);

/** @type {Status | undefined} */
let status;
/** @type {Past | undefined} */
let past;

live(1, async () => {
  const before = status;
  status = await get(servicePath);
  show();
  if (before && before.replicas !== status?.replicas) changes.refresh();
});
const refreshPast = live(2, async () => {
  const isFirst = !past;
  past = await readPast();
  // A new service would fill only a sliver of an hour.
  if (isFirst && !location.hash && past.totals.seconds < 900) {
    usualRange = "#15m";
    past = await readPast();
  }
  charts.show(past);
  show();
  return Math.min(60, past.step / 4);
});
addEventListener("hashchange", refreshPast);

/** @returns {Promise<Past>} */
function readPast() {
  return get(`${servicePath}/history`, { since: since(), limit: Math.round(Math.min(360, innerWidth / 2)) });
}

function show() {
  if (!status) return;
  const { decision, holds, data_at, at, limits } = status;
  fill(top, heading(status));
  fill(notices, noticesOf(status));
  fill(tiles, tilesOfNow(status), tilesOfPast(status));
  fill(
    why,
    h("h2", {}, status.dry_run ? `Why it advises ${status.count}` : `Why ${status.count}`),
    [decision.reason, ...holds].map((reason) => h("p", {}, sentence(reason))),
    muted(`Rule ${limits.rule}`, data_at && ` · last data ${ago(at - data_at)}`),
  );
  const links = [...RANGES].map(([href, name]) =>
    h("a", { href, title: `The last ${name}`, "aria-current": href === range() && "true" }, href.slice(1)),
  );
  fill(
    toolbar,
    h("nav", { class: "choices", "aria-label": "Range" }, links),
    h("a", { href: `${servicePath}/history?since=${since()}&format=csv` }, "CSV"),
  );
  fill(figures, learned(status));
  fill(software, queues(status), agents(status), exceptions(status));
  charts.showAdvice(status.dry_run);
}

/** @param {Status} status */
function noticesOf(status) {
  const { problems, warnings, paused, pin, overridden, limits } = status;
  const [step, settings] = [nextStep(status), () => h("a", { href: `/services/${subject}/settings` }, "Settings")];
  return [
    step && notice("info", step),
    problems.map(({ message }) => notice("bad", sentence(message))),
    warnings.map((warning) => notice("warn", sentence(warning))),
    paused && notice("info", "Paused: the count stays as it is. ", settings()),
    pin && notice("info", `Pinned to ${pin.count} until ${time(pin.until)}. `, settings()),
    limits.schedules.length > 0 && notice("info", `Schedules in force: ${limits.schedules.join("; ")}.`),
    overridden.length > 0 && notice("info", `Overridden: ${overridden.join(", ")}. `, settings()),
  ];
}

/** @param {string} title @param {import("../lib/dom.js").Children} content */
const tile = (title, ...content) => h("section", { class: "card tile" }, h("h2", {}, title), content);
/** @param {string | number} figure @param {string} unit */
const big = (figure, unit) => h("p", {}, h("strong", {}, figure), unit && h("span", { class: "muted" }, ` ${unit}`));

/** @param {Status} status */
function tilesOfNow(status) {
  const { kind, observation, limits } = status;
  return [
    tile(
      kind === "web" ? "Queue time now (p95)" : "Oldest job's wait now",
      promise(observation.wait_ms, limits.max_wait_ms),
    ),
    tile("Replicas", big(status.replicas, readiness(status)), h("small", {}, `Limits ${limits.min} to ${limits.max}`)),
  ];
}

/** @param {Status} status */
function tilesOfPast({ kind, dry_run }) {
  const { cost, totals } = past && past.totals.seconds > 0 ? past : {};
  const [period, isPriced] = [`last ${RANGES.get(range())}`, typeof cost?.money === "number"];
  const work = `of ${number(totals?.work)} ${kind === "web" ? "requests" : "jobs"}`;
  const whole = cost?.late_share === null ? "Needs a wait and a promise" : totals?.counts_work ? work : "of the time";
  const saving = cost?.fixed_replica_hours ? 1 - cost.replica_hours / cost.fixed_replica_hours : 0;
  const fixed = `a fixed fleet of ${totals?.peak_replicas} (${isPriced ? money(cost?.fixed_money) : number(cost?.fixed_replica_hours)})`;
  return [
    tile(`Late, ${period}`, big(percent(cost?.late_share), ""), cost && h("small", {}, whole)),
    tile(
      `Cost, ${period}`,
      isPriced
        ? big(money(cost?.money), `for ${number(cost?.replica_hours)} replica‑hours`)
        : big(number(cost?.replica_hours), "replica‑hours"),
      cost && h("small", {}, saving >= 0.005 ? `${percent(saving)} less than ${fixed}` : `The same as ${fixed}`),
      cost && dry_run && h("small", {}, `Its advice: ${number(cost.advised_replica_hours)} replica‑hours`),
    ),
  ];
}
