const { assert, browse, press, see, signIn } = require("./harness.cjs");

browse(async (page) => {
  await signIn(page, "/gates");
  await see(page, "blue: 1 member · green: 1 member");
  await page.getByRole("link", { name: "jobs" }).click();
  for (const cluster of ["blue", "green"]) {
    await press(page, `Switch to ${cluster}`);
    await press(page.getByRole("dialog"), `Switch to ${cluster}`);
    await see(page.locator(".card.active", { has: page.getByRole("heading", { name: cluster }) }), "Working");
  }
  const steps = await page.locator("[aria-live]").innerText();
  assert.match(steps, /blue → green[\s\S]*Warming[\s\S]*Draining: blue[\s\S]*Handed over: green/);
  await see(page.locator(".card:not(.active)"), "Standby");
  await see(page, "Earlier switches");
});
