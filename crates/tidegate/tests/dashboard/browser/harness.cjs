// Runs a script in Chromium. A script error, a breach of the content security policy, a pop-up or a request to
// another server fails it.

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const scene = JSON.parse(process.env.SCENE);
const { origin } = new URL(scene.url);
const FLAGS = [
  "disable-gpu",
  "disable-quic",
  "no-first-run",
  "disable-background-networking",
  "disable-component-update",
  "disable-sync",
];

async function browse(script) {
  const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: FLAGS.map((flag) => `--${flag}`) });
  const page = await browser.newPage({ baseURL: origin });
  const faults = [];
  page.setDefaultTimeout(90_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a pop-up: ${dialog.message()}`) && dialog.accept());
  page.on("request", (request) => request.url().startsWith(origin) || faults.push(`a request to ${request.url()}`));
  // Refusals by the server are for the scripts to judge.
  page.on(
    "console",
    (line) => line.type() !== "error" || line.text().startsWith("Failed to load resource") || faults.push(line.text()),
  );
  try {
    await script(page);
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}

/** By keyboard alone. */
async function signIn(page, path, token = scene.admin) {
  await page.goto(path);
  await page.getByLabel("Admin or read token").fill(token);
  await page.keyboard.press("Enter");
  await page.waitForURL(path);
}

const see = (where, text) => where.getByText(text).first().waitFor();
const press = (where, name) => where.getByRole("button", { name, exact: true }).click();

async function asAgent(suffix, body) {
  const reply = await fetch(`${origin}/api/${scene.agent}/${suffix}`, { method: "POST", body: JSON.stringify(body) });
  assert.equal(reply.status, 200, await reply.text());
}

/** Reports what `fields` gives twice a second, until the script ends. */
function keepReporting(fields) {
  let seq = 0;
  setInterval(
    () => asAgent("compact/reports", { instance: "a", seq: ++seq, window_ms: 500, ...fields() }),
    500,
  ).unref();
}

module.exports = { asAgent, assert, browse, keepReporting, press, scene, see, signIn };
