// Pausing and pinning, which take effect at once.

import { call, servicePath } from "../lib/api.js";
import { button, fill, h, isAdmin, muted, notice } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { COUNT, attempt, form, group, outcome } from "./fields.js";

const PIN = {
  count: { label: "Replicas", attributes: { ...COUNT, required: true } },
  for: { label: "For", attributes: { required: true, placeholder: "30m" } },
};

/** @param {() => Promise<unknown>} refresh Brings the page up to date after a change. */
export function controls(refresh) {
  const [pause, pinned, result, pin] = [h("div", { class: "stack" }), h("div"), outcome(), group(PIN, { for: "30m" })];
  /** @param {string} method @param {string} action @param {unknown} [body] */
  const send = (method, action, body) =>
    attempt(result, () => call(method, `${servicePath}/${action}`, body).then(refresh));
  const pinning = form(
    () => send("PUT", "pin", pin.read()),
    muted("A pin holds one count for a time, whatever the load."),
    pinned,
    pin.node,
    h("div", {}, h("button", {}, "Pin")),
  );
  return {
    node: h(
      "fieldset",
      { class: "card", disabled: !isAdmin },
      h("h2", {}, "Take over"),
      pause,
      h("hr"),
      pinning,
      result,
    ),
    /** @param {Settings} settings */
    show({ paused, all_paused, pin }) {
      fill(
        pause,
        muted(paused ? "Paused: the count stays as it is." : "A pause leaves the count as it is, until you resume."),
        h(
          "div",
          {},
          button(paused ? "Resume" : "Pause", () => send("POST", paused ? "resume" : "pause"), {
            class: paused && "primary",
          }),
        ),
        all_paused && notice("warn", "Everything is paused. Resume it from ", h("a", { href: "/" }, "Services"), "."),
      );
      fill(
        pinned,
        pin &&
          notice(
            "info",
            `Pinned to ${pin.count} until ${time(pin.until)}. `,
            button("Unpin", () => send("DELETE", "pin"), { class: "quiet" }),
          ),
      );
    },
  };
}
