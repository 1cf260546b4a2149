// One gate: its clusters and members, and a switch as it happens.

import { call, get, live } from "../lib/api.js";
import { button, card, fill, h, isAdmin, main, muted, subject, table } from "../lib/dom.js";
import { ago, milliseconds, capital } from "../lib/format.js";
import { ask, checkbox } from "../parts/fields.js";
import { badge } from "../parts/state.js";
import { gateBadges, pastSwitch, route, steps } from "../parts/switches.js";

const path = `/v1/gates/${subject}`;
const [top, clusters, progress, past] = [
  h("header"),
  h("div", { class: "clusters" }),
  h("div", { "aria-live": "polite" }),
  h("div"),
];
main.append(top, clusters, progress, past);

const refresh = live(1, async () => {
  const gate = /** @type {Gate} */ (await get(path));
  const [latest, ...earlier] = gate.switch ? [gate.switch, ...gate.history] : gate.history;
  fill(
    top,
    h("div", { class: "row" }, h("h1", {}, subject), gateBadges(gate)),
    muted("Only the active cluster's workers take work."),
  );
  fill(
    clusters,
    gate.clusters.map((name) => cluster(gate, name)),
  );
  fill(progress, latest && card(`${gate.switch ? "Switching" : "Last switch"}: ${route(latest)}`, steps(latest)));
  fill(past, earlier.length > 0 && card("Earlier switches", h("div", {}, earlier.map(pastSwitch))));
});

/** @param {Gate} gate @param {string} name */
function cluster(gate, name) {
  const [isActive, isHeadedFor] = [gate.active === name, (gate.switch?.to ?? gate.active) === name];
  const rows = gate.members
    .filter((member) => member.cluster === name)
    .map((member) => [
      [member.name, h("small", {}, `heard ${ago(member.last_heard_ms / 1000)}`)],
      member.silent
        ? badge("Silent", "warn")
        : badge(capital(member.activity), { working: "good", draining: "info" }[member.activity] ?? "plain"),
      milliseconds(member.lease_left_ms || undefined),
    ]);
  const none = muted(
    "No members. Start its workers with ",
    h("code", {}, `tidegate gate run ${subject} --cluster ${name} -- COMMAND`),
  );
  const title = h(
    "div",
    { class: "row" },
    h("h2", {}, name),
    isActive ? badge("Active", "good") : badge("Passive", "plain"),
  );
  return h(
    "section",
    { class: isActive ? "card active" : "card", "data-key": name },
    h(
      "div",
      { class: "row apart" },
      title,
      isAdmin && !isHeadedFor && button(`Switch to ${name}`, () => confirmSwitch(gate, name)),
    ),
    rows.length > 0 ? table("figures", ["Member", "Activity", "Lease left"], rows) : none,
  );
}

/** @param {Gate} gate @param {string} cluster */
function confirmSwitch({ active }, cluster) {
  const overlap = checkbox(
    { label: "Overlap", hint: `Start ${cluster} while long jobs finish. Both clusters then work at once.` },
    false,
  );
  const force = checkbox(
    { label: "Force", hint: "Do not wait out silent members' leases. Only if you know that they have stopped." },
    false,
  );
  const plan =
    active && active !== cluster
      ? `${cluster} is warmed, ${active} finishes its work, and then ${cluster} starts. If a step fails, ${active} resumes.`
      : `${cluster} becomes the active cluster.`;
  const start = () =>
    call("POST", `${path}/switch`, { cluster, overlap: overlap.read(), force: force.read() }).then(refresh);
  ask(`Switch to ${cluster}`, [h("p", {}, plan), overlap.node, force.node], start);
}
