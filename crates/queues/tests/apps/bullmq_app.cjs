// A BullMQ application. Usage: URL (work | job SECONDS COUNT | later SECONDS | fail | pause)
const { appendFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");

const [url, action, seconds, count] = process.argv.slice(2);
const connection = { url };

async function perform(job) {
  if (job.name === "fail") throw new Error("failed on purpose");
  await sleep(job.data.seconds * 1000);
  appendFileSync(process.env.DONE ?? "/dev/null", "done\n");
}

async function produce() {
  const queue = new Queue("live", { connection });
  const job = (_, priority) => ({ name: "sleep", data: { seconds }, opts: { priority: priority % 2 } });
  if (action === "job") await queue.addBulk(Array.from({ length: Number(count) }, job));
  if (action === "later") await queue.add("sleep", { seconds: 0 }, { delay: seconds * 1000 });
  if (action === "fail") await queue.add("fail", {}, { attempts: 2, backoff: 300_000 });
  if (action === "pause") await queue.pause();
  await queue.close();
}

if (action === "work") {
  const worker = new Worker("live", perform, { connection });
  process.once("SIGTERM", () => worker.close());
} else {
  produce();
}
