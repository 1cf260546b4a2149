// A gate's state and switches.

import { h, muted } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { badge } from "./state.js";

/** @param {Gate} gate */
export function gateBadges({ active, listening, switch: current, history }) {
  const state = active
    ? badge(`${active} is active`, "good")
    : listening
      ? badge("Listening", "plain")
      : badge("No cluster is active", "warn");
  const latest = current
    ? badge(`${current.to === active ? "Watching" : "Switching to"} ${current.to}`, "info")
    : history[0]?.step === "undone" && badge("Last switch undone", "bad");
  return h("span", { class: "badges" }, state, latest);
}

/** @param {Switch} change */
export const route = ({ from, to }) => (from ? `${from} → ${to}` : `To ${to}`);

/** @param {Switch} change */
export function steps({ steps, waiting_for }) {
  const items = steps.map(({ step, at, text }) =>
    h("li", { class: step }, h("span", {}, text), h("time", {}, time(at))),
  );
  return [
    h("ol", { class: "steps" }, items),
    waiting_for.length > 0 && muted(`Waiting for ${waiting_for.join(", ")}.`),
  ];
}

/** One that has ended, which opens to its steps. @param {Switch} change */
export function pastSwitch(change) {
  const last = change.steps[change.steps.length - 1];
  const summary = h(
    "summary",
    {},
    h("strong", {}, route(change)),
    h("time", {}, time(last.at)),
    h("span", { class: "reason" }, last.text),
  );
  return h("details", { class: "entry", "data-key": change.id }, summary, steps(change));
}
