// Prints the nanoseconds that Judoscale's Express middleware adds to a request, and the bytes of a report of 10,000.
const { EventEmitter } = require("node:events");
const { Judoscale, middleware } = require("judoscale-express");
const { Report } = require("judoscale-node-core");

const REQUESTS = 10_000;
const judoscale = new Judoscale({ log_level: "error" });
const collector = Judoscale.adapters.find((adapter) => adapter.collector).collector;

function batch(handle) {
  const request = { headers: { host: "shop.example", "x-request-start": `t=${(Date.now() / 1000).toFixed(3)}` } };
  const start = process.hrtime.bigint();
  for (let count = 0; count < REQUESTS; count++) {
    const response = new EventEmitter();
    handle(request, response, () => response.emit("finish"));
  }
  const nanoseconds = Number(process.hrtime.bigint() - start) / REQUESTS;
  const report = new Report(Judoscale.adapters, judoscale.config, collector.collect());
  return { nanoseconds, bytes: JSON.stringify(report.payload()).length };
}

const fastest = (handle) => Array.from({ length: 15 }, () => batch(handle)).sort((a, b) => a.nanoseconds - b.nanoseconds)[0];
const bare = fastest((_request, _response, next) => next());
const measured = fastest(middleware(judoscale));
console.log(measured.nanoseconds - bare.nanoseconds, measured.bytes);
process.exit();
