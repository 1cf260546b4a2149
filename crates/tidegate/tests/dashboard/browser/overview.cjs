const { assert, browse, keepReporting, see, signIn } = require("./harness.cjs");

browse(async (page) => {
  keepReporting(() => ({ web: {}, queues: { default: { waiting: 900, wait_ms: 95_000, busy: 1 } } }));
  await signIn(page, "/");
  await page.request.post("/v1/services/Paused-worker/pause");
  const rows = page.locator(".services li");
  await see(page, "These are the first 200 of 207");

  await page.getByRole("searchbox").fill("idle-304");
  await rows.nth(1).waitFor({ state: "detached" });
  await see(rows, "Idle-304");

  await page.getByRole("searchbox").fill("worker");
  await see(rows.first(), "Work is late although");
  assert.deepEqual(await rows.getByRole("link").allInnerTexts(), ["worker", "Paused-worker"]);
  await see(rows.first(), /95\ss of 30\ss/);
});
