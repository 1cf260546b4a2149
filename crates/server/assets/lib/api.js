// Calls to /v1, and keeping a page up to date.

import { fill, h, main, subject } from "./dom.js";

export const servicePath = `/v1/services/${subject}`;

export class Refusal extends Error {
  /** @param {string} message @param {number} status Zero if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @template T @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<T>} */
export async function call(method, path, body) {
  const signal = AbortSignal.timeout(method === "GET" ? 15_000 : 60_000);
  const request = { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, request).catch(() => {
    throw new Refusal("tidegate cannot be reached", 0);
  });
  if (reply.status === 401) location.assign(`/login?next=${location.pathname}`);
  if (reply.ok) return reply.json();
  const { error } = await reply.json().catch(() => ({}));
  throw new Refusal(error ?? `the server answered ${reply.status}`, reply.status);
}

/** @template T @param {string} path @param {Record<string, string | number | undefined>} query @returns {Promise<T>} */
export function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** The updates that are failing. Old figures must never pass for live ones. @type {Map<unknown, string>} */
const failures = new Map();

function showFailures() {
  const [failure] = failures.values();
  const banner = /** @type {HTMLElement} */ (document.getElementById("trouble"));
  fill(banner, failure && h("p", {}, `This page is not up to date: ${failure}. Trying again.`));
  main.classList.toggle("outdated", failures.size > 0);
}

/**
 * Runs `update` now, and again after each pause while the page is visible. Runs never overlap.
 * @param {number} pause In seconds.
 * @param {() => Promise<unknown>} update It may give a number, to replace the next pause.
 * @returns A function that runs it once more, at once.
 */
export function live(pause, update) {
  let timer = 0;
  let last = Promise.resolve();
  const run = async () => {
    clearTimeout(timer);
    const next = await update().then(
      (seconds) => {
        failures.delete(update);
        return seconds;
      },
      (error) => failures.set(update, messageOf(error)),
    );
    showFailures();
    timer = setTimeout(refreshIfVisible, 1000 * (typeof next === "number" ? next : pause));
  };
  const refresh = () => {
    last = last.then(run);
    return last;
  };
  const refreshIfVisible = () => document.hidden || refresh();
  document.addEventListener("visibilitychange", refreshIfVisible);
  refresh();
  return refresh;
}
