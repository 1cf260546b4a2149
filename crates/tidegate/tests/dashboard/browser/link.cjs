const { browse, scene, see } = require("./harness.cjs");

browse(async (page) => {
  await page.goto(scene.url);
  await page.waitForURL("/");
  await page.getByRole("link", { name: "worker" }).click();
  await see(page.locator(".changes"), /\d → \d/);

  await page.goto(scene.url);
  await page.waitForURL("/");
  await page.context().clearCookies();
  await page.goto(scene.url);
  await see(page, "That link works only once");
});
