const { asAgent, assert, browse, keepReporting, see, signIn } = require("./harness.cjs");

const hostile = (what) => `"'></td><img src=x onerror=alert(1)><script>alert(2)</script>${what}${"W".repeat(20)}`;

browse(async (page) => {
  const queues = { [hostile("queue")]: { waiting: 3, wait_ms: 100 }, constructor: { waiting: 1 } };
  keepReporting(() => ({ replica: hostile("replica"), software: { agent: hostile("agent") }, queues }));
  await asAgent("exceptions", { message: hostile("message"), backtrace: hostile("backtrace") });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.emulateMedia({ colorScheme: "dark" });
  await signIn(page, "/services/worker");
  const schedule = [{ name: hostile("schedule"), time_zone: "UTC", days: "mon-sun", min: 2 }];
  assert.equal((await page.request.patch("/v1/services/worker/settings", { data: { schedule } })).status(), 200);
  await page.getByText(hostile("message")).click();

  const pages = {
    "/services/worker": ["queue", "replica", "agent", "message", "backtrace", "schedule"].map(hostile),
    "/services/worker/settings": [hostile("schedule")],
    "/audit": [hostile("schedule")],
    "/": ["worker"],
    "/gates": ["jobs"],
    "/gates/jobs": ["No members"],
    [`/services/${encodeURIComponent(hostile("path"))}`]: [hostile("path")],
  };
  for (const [path, texts] of Object.entries(pages)) {
    if (!page.url().endsWith(path)) await page.goto(path);
    for (const text of texts) await see(page.locator("main"), text);
    assert.equal(await page.locator("body :is(img, script)").count(), 0, path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
  }
});
