import { expect, it } from "vitest";
import { pacedModel, serve } from "../../service/support.js";
import { button, expectAccessible, openPage, shows } from "./browser.js";
import { HOSTILE, linkTo } from "./incident.js";

const standing = (page) => page.locator(".heading").getByRole("status");

it("forks once or not at all, keeps typed words, and shows and cancels what waits", async () => {
  const paced = pacedModel();
  const schedules = { shift: { cron: "0 3 1 1 *", handover: "12h" } };
  const service = await serve({ model: paced.model, config: { service: { maxRuns: 1 }, schedules } });
  const threadId = await service.ask();
  await service.ended(threadId);
  const forks = async () => (await service.entries(threadId)).filter(({ type }) => type === "forked").length;
  const { page } = await openPage(linkTo(service.url, threadId), { expected: [/status of 400|ERR_FAILED/] });
  const finished = page.getByRole("treeitem").filter({ hasText: "Finished" }).first();

  await finished.click();
  await page.getByLabel("Message (optional)").fill("x".repeat(10_001));
  await button(page, "Fork here").click();
  await shows(page.getByRole("alert"), /^The text is over 10,000 characters. Shorten it.$/);
  expect(await forks()).toBe(0);
  await page.getByLabel("Message (optional)").fill("");
  await button(page, "Fork here").click();
  await shows(page.getByRole("treeitem"), "Forked by ada");
  await shows(standing(page), "Findings");
  expect(await button(page, "Resume").count()).toBe(0);

  // The service takes the fork, and its answer is lost.
  await page.route("**/fork", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await finished.click();
  await page.getByLabel("Message (optional)").fill("And the pool?");
  await button(page, "Fork here").click();
  await shows(page.getByRole("alert"), "cannot be reached");
  await service.ended(threadId);
  await button(page, "Fork here").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await service.ended(threadId);
  expect([await forks(), paced.calls.length]).toEqual([2, 2]);

  // Another thread takes the one place for a run, so the next questions wait.
  paced.hold();
  await service.ask("Busy?");
  await paced.called(3);
  const box = page.getByLabel("Ask a follow-up");
  await page.route("**/follow-up", (route) => box.pressSequentially(" More").then(() => route.continue()));
  await box.fill(HOSTILE);
  await box.press("Enter");
  await shows(page.locator(".waiting"), /From ada/);
  await shows(page.locator(".waiting"), HOSTILE);
  await expect.poll(() => box.inputValue()).toBe("More");
  await expectAccessible(page);
  await button(page, "Cancel what waits").click();
  await page.locator(".waiting").waitFor({ state: "detached" });
  await shows(page.getByRole("treeitem"), /Cancelled.\s+Not read: <\/script>/);

  await page.goto(linkTo(service.url, await service.ask("Is it my turn?")));
  await shows(standing(page), "Queued");
  await shows(page.locator(".waiting"), "Is it my turn?");
  await button(page, "Cancel what waits").click();
  await shows(page.getByRole("treeitem"), "Not read: Is it my turn?");
  await shows(page.locator("main"), "ada cancelled it before it began.");
  await shows(standing(page), "Stopped");
  expect(await page.locator(".heading button").count()).toBe(0);
  await expectAccessible(page);

  // A handover is the other kind of thread on which no run begins.
  await page.goto(linkTo(service.url, (await service.post("/api/schedules/shift/run")).body.threadId));
  await shows(page.getByRole("region", { name: "Handover" }), /What is wrong\?.*Suspect: orders/s);
  expect(await page.locator(".empty").count()).toBe(0);
  await expectAccessible(page);
  paced.release();
});
