const { assert, browse, keepReporting, press, scene, see, signIn } = require("./harness.cjs");

/** Whether the chart of replicas has colour at a share of its width. Its grid is grey. */
function isDrawnAt(page, share) {
  return page.locator(".uplot", { hasText: "Replicas" }).evaluate((chart, share) => {
    const [canvas, plot] = [chart.querySelector("canvas"), chart.querySelector(".u-over")];
    const { data } = canvas
      .getContext("2d")
      .getImageData(plot.offsetLeft + share * plot.offsetWidth, 0, 1, plot.offsetHeight);
    return data.some((red, index) => index % 4 === 0 && data[index + 2] - red > 30);
  }, share);
}

browse(async (page) => {
  keepReporting(() => ({ queues: { default: { waiting: 0, wait_ms: 0, busy: 1 } } }));
  await signIn(page, "/services/worker");
  await see(page, /less than a fixed fleet of \d+ \(0\.\d\d\)/);
  // The gap drifts left as time passes, so the test looks for it rather than at one place.
  const drawn = await Promise.all(Array.from({ length: 30 }, (_, step) => isDrawnAt(page, 0.1 + step / 50)));
  assert.match(drawn.map(Number).join(""), /^1+0{4,6}1+$/);

  await page
    .locator(".u-over")
    .first()
    .click({ position: { x: 200, y: 40 } });
  await see(page.locator(".changes .entry[open]"), "In flight");
  await press(page, "Newest");
  await page.mouse.move(0, 0);
  await page.getByRole("group", { name: "Charts" }).press("Shift+ArrowLeft");
  await see(page.locator(".u-legend"), /\d\d:\d\d:\d0/);
  await page.getByRole("link", { name: "90d" }).click();
  await see(page, "Cost, last 90 days");

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("textbox", { name: "Promise" }).fill("30");
  await press(page, "Preview");
  await see(page.getByRole("status"), /max_wait: .*unit/);
  await page.getByRole("textbox", { name: "Promise" }).fill("30s");

  await page.getByRole("spinbutton", { name: "Fewest replicas" }).fill("10");
  await page.keyboard.press("Enter");
  const hours = page.getByRole("row", { name: "Replica-hours" });
  await hours.waitFor();
  const [today, proposed] = (await hours.getByRole("cell").allInnerTexts()).slice(1).map(Number);
  assert.ok(today > 2 && proposed > 9 && proposed > today, `${today} and ${proposed}`);
  assert.deepEqual((await (await page.request.get("/v1/services/worker/settings")).json()).overridden, []);
  await press(page, "Save");
  await see(page, "The file has 1.");
  await see(page, "min: 1 → 10");

  await press(page, "Use that");
  await page.getByLabel("How the count is chosen").selectOption("backlog");
  await page.getByLabel("Jobs per replica").fill("25");
  const schedule = page.locator(".schedules > li").last();
  await press(page, "Add a schedule");
  await page.keyboard.type("Office hours");
  await schedule.getByLabel("Time zone").fill("Europe/Paris");
  await schedule.getByLabel("Fewest meanwhile").fill("2");
  await press(page, "Add a schedule");
  await schedule.getByLabel("Time zone").fill("UTC");
  await schedule.getByLabel("When").selectOption("cron");
  await schedule.getByLabel("Starts").fill("0 2 1 * *");
  await schedule.getByLabel("Lasts").fill("2h");
  await schedule.getByLabel("Most meanwhile").fill("9");
  await press(schedule, "Move up");
  await press(page, "Save");
  await see(page, "min: 10 → 1");

  await page.getByLabel("Replicas", { exact: true }).fill("2");
  await press(page, "Pin");
  await see(page, "Pinned to 2 until");
  await press(page, "Unpin");
  await see(page, "Unpin by admin");
  await press(page, "Pause");
  await see(page, "Paused: the count stays");

  await press(page, "Sign out");
  await page.waitForURL("/login");
  await signIn(page, "/services/worker/settings", scene.read);
  await see(page, "A read token cannot change settings");
  assert.ok(await page.getByLabel("Most replicas").isDisabled());
  assert.ok(await page.getByRole("button", { name: "Resume" }).isDisabled());
});
