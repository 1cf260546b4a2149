// The editor of a service's rule.

import { h, muted } from "../lib/dom.js";
import { COUNT, choice, group } from "./fields.js";

/** @type {Record<string, {label: string, about: string, fields: Record<string, import("./fields.js").Field>}>} */
const RULES = {
  auto: {
    label: "auto: the fewest replicas that keep the promise",
    about: "It learns how fast replicas start and work, so it has nothing to tune.",
    fields: {},
  },
  backlog: {
    label: "backlog: a replica for each so many jobs",
    about: "It counts waiting jobs, and does not look at the promise.",
    fields: {
      per_replica: { label: "Jobs per replica", attributes: { ...COUNT, min: 1, required: true } },
      downscale_window: { label: "Wait before shrinking", hint: "Such as 5m" },
      min_scale_interval: { label: "Time between changes", hint: "Such as 30s" },
      ramp_at: { label: "Keep adding from", hint: "Waiting jobs; optional", attributes: COUNT },
    },
  },
  band: {
    label: "band: step to keep the wait between two marks",
    about: "It adds replicas above the high mark, and removes them below the low one.",
    fields: {
      high: { label: "High mark", hint: "Such as 100ms", attributes: { required: true } },
      step: { label: "Add at a time", attributes: COUNT },
      up_delay: { label: "Time between steps up", hint: "Longer than a boot" },
      low: { label: "Low mark", hint: "Such as 25ms", attributes: { required: true } },
      down_step: { label: "Remove at a time", attributes: COUNT },
      down_delay: { label: "Calm before a step down", hint: "Such as 10m" },
    },
  },
};

/** @param {unknown} rule `"auto"`, or an object such as `{band: {...}}`. @returns {import("./fields.js").Editor} */
export function ruleEditor(rule) {
  const [chosen, values] =
    typeof rule === "string" ? [rule, {}] : Object.entries(/** @type {Record<string, Values>} */ (rule))[0];
  const options = Object.entries(RULES).map(([name, { label, about, fields }]) => {
    const inputs = group(fields, name === chosen ? values : {});
    const read = () => (name === "auto" ? name : { [name]: inputs.read() });
    return [name, { label, node: h("div", { class: "stack" }, muted(about), inputs.node), read }];
  });
  const menu = choice("How the count is chosen", Object.fromEntries(options), chosen);
  return { node: menu.node, read: () => menu.chosen().read() };
}
