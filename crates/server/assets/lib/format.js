// Figures as people read them. What is unknown shows as a dash, never as zero.

import { h } from "./dom.js";

const UNKNOWN = "–";

const plain = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const cents = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @param {(value: number) => string} format @returns {(value: Maybe) => string} */
const ifKnown = (format) => (value) => (value === null || value === undefined ? UNKNOWN : format(value));

export const number = ifKnown(plain.format);
export const compact = ifKnown(short.format);
/** Prices are in the operator's own currency, so this has no symbol. */
export const money = ifKnown(cents.format);
export const percent = ifKnown((share) =>
  share > 0 && share < 1e-4 ? "<0.01%" : `${+(share * 100).toFixed(share < 0.1 ? 2 : 0)}%`,
);

export const seconds = ifKnown((length) => {
  const [size, unit] =
    length < 1
      ? [1e-3, "ms"]
      : length < 120
        ? [1, "s"]
        : length < 7200
          ? [60, "min"]
          : length < 172_800
            ? [3600, "h"]
            : [86_400, "days"];
  return `${+(length / size).toFixed(length / size < 10 ? 1 : 0)}\u00a0${unit}`;
});
export const milliseconds = ifKnown((length) => seconds(length / 1000));

/** @param {number} length In seconds. */
export const ago = (length) => (length < 2 ? "just now" : `${seconds(Math.round(length))} ago`);

/** @param {number} count @param {string} noun */
export const several = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** One of the server's phrases, which start in lower case and put keys in backticks. @param {string} text */
export function sentence(text) {
  return capital(text)
    .split(/`([\w.]+)`/)
    .map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** A Unix time in the browser's zone, with its day unless that is today. @param {number} at */
export function time(at) {
  const date = new Date(at * 1000);
  const clock = date.toLocaleTimeString("en-GB");
  return date.toDateString() === new Date().toDateString() ? clock : `${day(at)} ${clock}`;
}

/** @param {number} at */
export const day = (at) => new Date(at * 1000).toLocaleDateString("en-GB", { day: "numeric", month: "short" });

/** A setting's value on one line. @param {unknown} value @returns {string} */
export function setting(value) {
  if (value === null || value === undefined) return "none";
  if (Array.isArray(value)) return value.map((item) => `(${setting(item)})`).join(", ") || "none";
  if (typeof value !== "object") return String(value);
  const pairs = Object.entries(value).filter(([, inner]) => inner !== null);
  return pairs
    .map(([key, inner]) => `${key} ${key === "until" && typeof inner === "number" ? time(inner) : setting(inner)}`)
    .join(", ");
}
