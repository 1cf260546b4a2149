// Every service at a glance, problems first.

import { call, get, live } from "../lib/api.js";
import { button, fill, h, isAdmin, main, muted, notice, svg } from "../lib/dom.js";
import { number, sentence, several } from "../lib/format.js";
import { ask } from "../parts/fields.js";
import { badges, nextStep, promise, readiness } from "../parts/state.js";

const SEARCH_FROM = 10;

const [summary, actions] = [h("p", { class: "muted" }), h("div")];
const [notices, list] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
const search = h("input", {
  type: "search",
  placeholder: "Find a service",
  "aria-label": "Find a service",
  hidden: true,
});
main.append(
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, "Services"), summary),
    h("div", { class: "row" }, search, actions),
  ),
  notices,
  list,
);

/** @type {Record<string, Trend>} */
let trends = {};
/** @type {Overview | undefined} */
let overview;

const query = () => ({ search: search.value || undefined });
const refresh = live(2, async () => {
  overview = await get("/v1/overview", query());
  show();
});
// Apart from the states, which outlast trouble with the database.
const refreshTrends = live(15, async () => {
  trends = await get("/v1/overview/trends", query());
  show();
});
let typing = 0;
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => refresh().then(refreshTrends), 150);
};

function show() {
  if (!overview) return;
  const { all_paused, store_error, total, troubled, replicas, matching, services } = overview;
  const verdict = troubled > 0 ? `${number(troubled)} ${troubled === 1 ? "needs" : "need"} attention` : "no problems";
  fill(summary, total > 0 && `${several(total, "service")} on ${several(replicas, "replica")} · ${verdict}`);
  search.hidden = total < SEARCH_FROM && !search.value;
  fill(
    actions,
    isAdmin && total > 0 && button(all_paused ? "Resume all" : "Pause all", all_paused ? resumeAll : pauseAll),
  );
  fill(
    notices,
    all_paused && notice("warn", "Everything is paused: no count changes until it is resumed."),
    store_error && notice("bad", `History is not being stored: ${store_error}`),
  );
  const titles = ["Service", "Replicas", "Wait and promise", "Last hour"].map((title) => h("span", {}, title));
  fill(
    list,
    total === 0 && welcome(),
    services.length > 0 &&
      h(
        "div",
        { class: "card services" },
        h("div", { class: "titles", "aria-hidden": "true" }, titles),
        h("ul", {}, services.map(row)),
      ),
    total > 0 && matching === 0 && muted("No service has that in its name."),
    matching > services.length &&
      muted(`These are the first ${services.length} of ${number(matching)}. Search to find the others.`),
  );
}

function pauseAll() {
  ask("Pause all", "Every count stays as it is, whatever the load does, until you resume.", () =>
    call("POST", "/v1/pause").then(refresh),
  );
}

function resumeAll() {
  ask("Resume all", "Counts follow the load again. A service with a pause of its own stays paused.", () =>
    call("POST", "/v1/resume").then(refresh),
  );
}

function welcome() {
  const step = (/** @type {string} */ command, /** @type {string} */ text) => h("li", {}, h("code", {}, command), text);
  const steps = [
    step("tidegate init", " in your application's folder writes a configuration."),
    step("tidegate check", " tests its sources and platforms."),
    step("tidegate reload", " brings it into force here."),
  ];
  return h("section", { class: "card empty" }, h("h2", {}, "No services yet"), h("ol", {}, steps));
}

/** @param {Brief} service */
function row(service) {
  const [step, problems] = [nextStep(service), service.problems.join("; ")];
  return h(
    "li",
    { "data-key": service.name },
    h(
      "div",
      { class: "row name" },
      h("a", { href: `/services/${service.name}` }, service.name),
      badges(service, service.max_wait_ms),
    ),
    h("p", { class: problems && !step ? "why problem" : "why" }, step ?? sentence(problems || service.why)),
    h(
      "div",
      { class: "count" },
      h(
        "p",
        {},
        h("strong", {}, service.replicas),
        h("span", { class: "unit" }, service.replicas === 1 ? " replica" : " replicas"),
      ),
      h("small", {}, readiness(service)),
    ),
    h("div", { class: "wait" }, promise(service.wait_ms, service.max_wait_ms)),
    sparkline(trends[service.name], service.max_wait_ms),
  );
}

/** The wait as a line, over the count as an area. @param {Trend | undefined} trend @param {Maybe} limit */
function sparkline(trend, limit) {
  const { wait_ms = [], replicas = [] } = trend ?? {};
  const [fleet, wait] = [scale(replicas, 1), scale(wait_ms, limit ?? 1)];
  const bars = replicas.map((count, x) => (count ? `M${x} 32V${fleet(count)}h1V32z` : ""));
  const line = wait_ms.map((ms, x) =>
    typeof ms === "number" ? `${typeof wait_ms[x - 1] === "number" ? "L" : "M"}${x + 0.5} ${wait(ms)}h0` : "",
  );
  return svg(
    "svg",
    {
      class: "trend",
      viewBox: `0 0 ${replicas.length || 1} 32`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": "The last hour",
    },
    svg("title", {}, "The last hour: the wait as a line, over the replicas as an area"),
    svg("path", { class: "fleet", d: bars.join("") }),
    svg("path", { class: "line", d: line.join("") }),
  );
}

/** From a value to its height in a sparkline. @param {Maybe[]} values @param {number} least The lowest top. */
function scale(values, least) {
  const top = Math.max(least, ...values.map((value) => value ?? 0));
  return (/** @type {number} */ value) => (31 - (29 * value) / top).toFixed(1);
}
