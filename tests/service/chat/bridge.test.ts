import { describe, expect, it, onTestFinished } from "vitest";
import { startFeishu } from "../../support/feishu.js";
import { startSlack } from "../../support/slack.js";
import { RESTART, rowsIn, serve, serveRestart, until } from "../support.js";

async function withChat(name, { replies = [], config = {}, delivery = "http", ...limits } = {}) {
  const platform = await { slack: startSlack, feishu: startFeishu }[name]({
    ackMs: 30_000,
    unlimited: true,
    ...limits,
  });
  onTestFinished(() => platform.close());
  const options = {
    config: {
      chat: { [name]: platform.settings(delivery) },
      service: { publicUrl: "https://oncall.example.com/" },
      ...config,
    },
    env: platform.env,
  };
  const service = await serveRestart({ replies, ...options });
  platform.deliverTo(`${service.url}/chat/${name}`);
  const shown = (text) =>
    until(() => {
      const message = platform.messages.find((one) => one.text.includes(text));
      expect(message, `${text} among ${JSON.stringify(platform.messages.map((one) => one.text))}`).toBeDefined();
      return message;
    }, 30_000);
  const restart = () => serve({ ...options, ...service.parts, folder: service.folder });
  /** The platform shows a message a moment before the service has learnt its id. */
  const placed = () => until(async () => expect((await rowsIn(service.db)).oncall_places).toBe(1));
  return { ...service, platform, shown, placed, restart };
}

describe.each(["slack", "feishu"])("%s", (name) => {
  it("shows the first look, takes only an approver's click, and turns the first look into the report", async () => {
    const { alert, platform, shown, paced, restarted } = await withChat(name, { replies: [RESTART] });
    paced.hold();
    const { threadId } = (await alert()).body;
    const first = await shown("First look: OrdersDown");
    expect(first.links).toEqual([`https://oncall.example.com/#/threads/${threadId}`]);
    paced.release();

    await until(() => expect(platform.messages).toHaveLength(2));
    const card = structuredClone(platform.messages[1]);
    expect(card).toMatchObject({ thread: first.id, text: expect.stringContaining("orders") });
    await platform.click(card, "Approve", platform.users.bystander);
    await until(() => expect(platform.whispers.at(-1)?.text).toContain("approvers"));
    expect(restarted).toEqual([]);
    await Promise.all([platform.click(card, "Approve"), platform.click(card, "Approve")]);

    expect((await shown("orders is at fault.")).id).toBe(first.id);
    await until(() => expect(platform.messages[1].buttons).toEqual([]));
    await alert("OrdersDown", { "orders-1": "resolved" });
    expect((await shown("Resolved: OrdersDown")).thread).toBe(first.id);
    expect([platform.messages.length, restarted, platform.refusals]).toEqual([3, ["orders"], []]);
  });

  it("answers a mention and a reply in their thread, each once, and ignores other threads", async () => {
    const { platform, get, ended, paced } = await withChat(name);
    const mention = await platform.say("why does orders fail?", { mention: true });
    await mention.redeliver();
    const [{ id }] = (await get("/api/threads")).threads;
    await ended(id);
    const reply = await platform.say("since when?", { thread: mention.id });
    await reply.redeliver();
    await platform.say("lunch?", { thread: (await platform.say("hello all")).id });
    await ended(id);
    await until(() =>
      expect(platform.messages).toMatchObject([
        { thread: mention.id, text: expect.stringContaining("Findings: why does orders fail?") },
        { thread: mention.id, text: expect.stringContaining("Findings: since when?") },
      ]),
    );
    expect([(await get("/api/threads")).threads.length, paced.calls.length]).toEqual([1, 2]);
  });
});

describe("someone who may not approve", () => {
  const config = { permissions: { mode: "normal", preapproved: ["restart"] } };

  it("makes a run that they start ask for every write", async () => {
    const { platform, shown, restarted } = await withChat("slack", { replies: [RESTART], config });
    await platform.say("restart orders", { mention: true, user: platform.users.bystander });
    await shown("someone who may not approve");
    expect(restarted).toEqual([]);
    await platform.say("restart orders", { mention: true });
    await until(() => expect(restarted).toEqual(["orders"]));
  });

  it("makes a run that they steer ask for every write", async () => {
    const { alert, platform, shown, placed, paced, restarted } = await withChat("slack", {
      replies: [[["list_files"]], RESTART],
      config,
    });
    paced.hold();
    await alert();
    const { id: thread } = await shown("First look");
    await placed();
    await platform.say("restart orders", { thread, user: platform.users.bystander });
    paced.release();
    await shown("someone who may not approve");
    expect(restarted).toEqual([]);
  });

  it("makes the run of a later alert on that thread ask for every write", async () => {
    const { alert, ended, platform, shown, placed, restarted } = await withChat("slack", {
      replies: [undefined, undefined, RESTART],
      config,
    });
    const { threadId } = (await alert("Down", { a: "firing" })).body;
    const { id: thread } = await shown("Findings");
    await placed();
    await platform.say("next time, restart orders", { thread, user: platform.users.bystander });
    await ended(threadId);
    await alert("Down", { a: "firing", b: "firing" });
    await shown("someone who may not approve");
    expect(restarted).toEqual([]);
  });
});

describe("delivery", () => {
  it("stops no run in an outage, and loses no message over a restart", async () => {
    const { alert, ended, get, close, restart, platform, shown } = await withChat("slack");
    platform.setDown(true);
    expect((await ended((await alert()).body.threadId)).report.basis).toBe("model");
    await alert("OrdersDown", { "orders-1": "resolved" });
    await until(async () =>
      expect((await get("/api/sources")).sources.at(-1)).toMatchObject({ name: "slack", status: "down" }),
    );
    await close();

    platform.setDown(false);
    await restart();
    await shown("Resolved");
    expect(platform.messages.map(({ text }) => text.split("\n")[0])).toEqual([
      "Findings: OrdersDown",
      "Resolved: OrdersDown",
    ]);
  });

  it("posts once when the reply to a post is lost, and still brings that message up to date", async () => {
    const { alert, platform, shown, paced } = await withChat("slack");
    platform.loseNextReply();
    paced.hold();
    await alert();
    await shown("First look");
    paced.release();
    await shown("orders is at fault.");
    expect(platform.messages).toHaveLength(1);
  });

  it("posts the report anew when its first look was deleted", async () => {
    const { alert, platform, shown, paced, placed } = await withChat("slack");
    paced.hold();
    await alert();
    await placed();
    platform.messages.length = 0;
    paced.release();
    await shown("orders is at fault.");
  });

  it("takes the buttons off a request that a resolution has ended", async () => {
    const { alert, platform, shown } = await withChat("slack", { replies: [RESTART] });
    await alert();
    await until(() => expect(platform.messages[1]?.buttons).toHaveLength(2));
    const card = structuredClone(platform.messages[1]);
    await alert("OrdersDown", { "orders-1": "resolved" });
    await platform.click(card, "Approve");
    await until(() => expect(platform.whispers.at(-1)?.text).toContain("the alert has resolved"));
    await shown("orders is at fault.");
    await until(() =>
      expect(platform.messages[1]).toMatchObject({ buttons: [], text: expect.stringMatching(/withdrawn/i) }),
    );
  });
});
