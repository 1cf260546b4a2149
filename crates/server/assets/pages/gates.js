// Every gate, with its active cluster.

import { get, live } from "../lib/api.js";
import { fill, h, main, muted } from "../lib/dom.js";
import { several } from "../lib/format.js";
import { gateBadges } from "../parts/switches.js";

const list = h("div", { class: "stack" });
main.append(
  h(
    "header",
    {},
    h("h1", {}, "Gates"),
    muted("A gate lets only one cluster's workers work during a blue/green release."),
  ),
  list,
);

live(2, async () => {
  const gates = /** @type {Gate[]} */ (await get("/v1/gates"));
  const example = h("pre", {}, `[gate.jobs]\nclusters = ["blue", "green"]\ntoken = "\${GATE_TOKEN}"`);
  const none = h(
    "section",
    { class: "card empty" },
    h("h2", {}, "No gates yet"),
    h("p", {}, "Add one to the configuration:"),
    example,
  );
  fill(list, gates.length > 0 ? gates.map(row) : none);
});

/** @param {Gate} gate */
function row(gate) {
  const counts = gate.clusters.map(
    (name) => `${name}: ${several(gate.members.filter(({ cluster }) => cluster === name).length, "member")}`,
  );
  const title = h("h2", {}, h("a", { href: `/gates/${gate.name}` }, gate.name));
  return h(
    "section",
    { class: "card", "data-key": gate.name },
    h("div", { class: "row" }, title, gateBadges(gate)),
    muted(counts.join(" · ")),
  );
}
