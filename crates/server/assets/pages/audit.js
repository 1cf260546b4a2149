// The whole audit log.

import { h, main, muted } from "../lib/dom.js";
import { auditLog } from "../parts/audit-log.js";

const title = h(
  "div",
  {},
  h("h1", {}, "Audit log"),
  muted("Settings, pauses, pins, switches, reloads and tokens, newest first."),
);
main.append(
  h("header", { class: "heading" }, title, h("a", { href: "/v1/audit?limit=10000&format=csv" }, "CSV")),
  h("section", { class: "card" }, auditLog(50).node),
);
