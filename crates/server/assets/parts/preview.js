// What the last day would have been under settings that are not saved yet.

import { Refusal, call, servicePath } from "../lib/api.js";
import { h, muted, notice, table } from "../lib/dom.js";
import { money, number, percent, seconds } from "../lib/format.js";

const CANNOT_REPLAY = 409;

/** It fails if the settings cannot be used. @param {Values} changes */
export async function preview(changes) {
  try {
    return comparison(await call("POST", `${servicePath}/preview`, changes));
  } catch (error) {
    if (!(error instanceof Refusal && error.status === CANNOT_REPLAY)) throw error;
    return [notice("info", `These settings are valid, but there is no estimate: ${error.message}.`)];
  }
}

/** @param {Preview} preview */
function comparison({ current, proposed, price_per_hour: price, counted, seconds: length }) {
  /** @param {string} label @param {keyof Estimate} key @param {(value: number) => string} format */
  const row = (label, key, format) => {
    const [before, after] = [format(current[key]), format(proposed[key])];
    const trend = before === after ? undefined : proposed[key] > current[key] ? "more" : "less";
    return [label, before, h("strong", { class: trend }, after)];
  };
  const rows = [
    row("Replica-hours", "replica_hours", number),
    ...(price ? [row("Cost", "replica_hours", (hours) => money(hours * price))] : []),
    row("Late work", "late_share", percent),
    row("Wait (p99)", "p99_wait", seconds),
    row("Changes", "changes", number),
  ];
  return [
    table("figures", [`The last ${seconds(length)}`, "Today", "New"], rows),
    muted(
      "Both are estimates on the same work, and each is late by its own promise.",
      !counted && " The source counts no finished work, so the load is inferred from the queue.",
    ),
  ];
}
