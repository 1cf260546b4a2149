const { assert, browse, keepReporting, press, scene, see, signIn } = require("./harness.cjs");

browse(async (page) => {
  await page.goto("/");
  await page.getByLabel("Admin or read token").fill(scene.agent);
  await press(page, "Sign in");
  await see(page, "That is not an admin or read token");
  await signIn(page, "/");
  assert.equal(await page.evaluate(() => document.cookie), "");
  await see(page, "No data yet. Point the application's agent at");

  let waiting = 0;
  keepReporting(() => ({ queues: { default: { waiting, wait_ms: waiting * 100, busy: 0 } } }));
  await see(page, "On time");
  await page.getByRole("link", { name: "worker" }).press("Enter");
  await page.getByRole("heading", { name: "Why 1" }).waitFor();

  waiting = 30;
  const change = page.locator(".changes .entry", { hasText: "1 → 3" });
  await change.locator("summary").first().press("Enter");
  assert.match(await change.innerText(), /30 waiting[\s\S]*Wait\s+3\ss[\s\S]*Waiting\s+30/);
  await page.getByRole("row", { name: /default 30/ }).waitFor();

  // What the operator has open and focused outlasts the next change.
  waiting = 50;
  await see(page, "3 → 5");
  assert.ok(await change.evaluate((entry) => entry.open && entry.contains(document.activeElement)));

  await page.context().setOffline(true);
  await see(page, "This page is not up to date");
  await page.context().setOffline(false);
  await page.getByText("This page is not up to date").waitFor({ state: "detached" });

  await page.getByRole("link", { name: "Services" }).click();
  await press(page, "Pause all");
  await press(page.getByRole("dialog"), "Pause all");
  await see(page, "Everything is paused");
  await page.getByRole("link", { name: "Audit log" }).click();
  await see(page, "Pause · everything by admin");

  // A page that is open when its session ends asks for a token again.
  await page.request.post("/logout");
  await page.waitForURL("/login?next=/audit");
});
