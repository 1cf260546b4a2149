// The editor of a service's schedules.

import { button, h, muted } from "../lib/dom.js";
import { COUNT, choice, group } from "./fields.js";

const NAME = {
  name: { label: "Name", hint: "Optional" },
  time_zone: { label: "Time zone", hint: "Such as Europe/Paris", attributes: { list: "zones", required: true } },
};
const WEEKLY = {
  days: { label: "Days", hint: "weekdays, mon-thu or sat, sun. Empty is every day.", attributes: { list: "days" } },
  hours: { label: "Hours", hint: "8-18, or 22:00-06:00. Empty is all day." },
};
const CRON = {
  cron: { label: "Starts", hint: "Five fields, such as 0 2 1 * *", attributes: { required: true } },
  length: { label: "Lasts", hint: "Such as 2h", attributes: { required: true } },
};
const DATES = {
  from: { label: "First day", hint: "Optional: 2027-11-26, or with 18:00" },
  until: { label: "Last day", hint: "Optional, and included" },
};
const LIMITS = {
  min: { label: "Fewest meanwhile", attributes: { ...COUNT, placeholder: "as usual" } },
  max: { label: "Most meanwhile", attributes: { ...COUNT, placeholder: "as usual" } },
  max_wait: { label: "Promise meanwhile", attributes: { placeholder: "as usual" } },
};

/** @param {string} id @param {string[]} values */
const suggestions = (id, values) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );
document.body.append(
  suggestions("zones", ["UTC", ...Intl.supportedValuesOf("timeZone")]),
  suggestions("days", ["weekdays", "sat, sun", "mon-thu"]),
);

/** @param {unknown} schedules @returns {import("./fields.js").Editor} */
export function schedulesEditor(schedules) {
  /** @type {WeakMap<Element, () => Values>} */
  const readers = new WeakMap();
  const list = h("ol", { class: "stack schedules" });
  /** @param {() => void} edit @param {HTMLElement | null} focus */
  const change = (edit, focus) => {
    edit();
    focus?.focus();
    list.dispatchEvent(new Event("input", { bubbles: true }));
  };

  /** @param {Values} schedule */
  const entry = (schedule) => {
    const [name, dates, limits] = [NAME, DATES, LIMITS].map((fields) => group(fields, schedule));
    const repeats = {
      weekly: { label: "By day and hour", ...group(WEEKLY, schedule) },
      cron: { label: "By a cron line", ...group(CRON, schedule) },
    };
    const when = choice("When", repeats, schedule.cron ? "cron" : "weekly");
    const up = button("Move up", () => change(() => item.previousElementSibling?.before(item), item), {
      class: "quiet up",
    });
    const remove = button("Remove", () => change(() => item.remove(), add), { class: "quiet" });
    /** @type {HTMLElement} */
    const item = h(
      "li",
      { class: "stack", tabindex: -1 },
      h("div", { class: "row" }, up, remove),
      name.node,
      when.node,
      dates.node,
      limits.node,
    );
    readers.set(item, () => ({ ...name.read(), ...when.chosen().read(), ...dates.read(), ...limits.read() }));
    return item;
  };

  const add = button("Add a schedule", () => {
    const item = entry({
      time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      days: "weekdays",
      hours: "8-18",
    });
    change(() => list.append(item), item.querySelector("input"));
  });
  list.append(.../** @type {Values[]} */ (schedules).map(entry));
  const about = muted(
    "A schedule replaces the limits or the promise at certain times, and starts early by the time that a replica takes to boot. Where two set the same thing, the later in the list wins.",
  );
  return {
    node: h("div", { class: "stack" }, about, list, h("div", {}, add)),
    read: () => [...list.children].map((item) => readers.get(item)?.()),
  };
}
