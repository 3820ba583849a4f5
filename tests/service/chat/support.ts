import { expect, onTestFinished } from "vitest";
import { createChats } from "../../../src/service/chat/create.js";
import { chatSchema } from "../../../src/settings/chat.js";
import { startFeishu } from "../../support/feishu.js";
import { startSlack } from "../../support/slack.js";

const PLATFORMS = { slack: startSlack, feishu: startFeishu };

export const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 10 });

export async function openChat(settings, env) {
  const logs: string[] = [];
  const log = (...parts) => void logs.push(JSON.stringify(parts));
  const [chat] = await createChats(chatSchema.parse(settings), {
    env,
    logger: { debug: log, info: log, warn: log, error: log },
  });
  onTestFinished(() => chat.stop());
  return { chat, logs };
}

/** A stand-in, and the real SDK talking to it. */
export async function setUp(name, { delivery = "socket", env = {}, ...options } = {}) {
  const platform = await PLATFORMS[name]({ ackMs: 30_000, ...options });
  onTestFinished(() => platform.close());
  const { chat, logs } = await openChat({ [name]: platform.settings(delivery) }, { ...platform.env, ...env });
  if (delivery === "http") platform.deliverTo(chat.receive);
  const events = [];
  const listen = async (handle = () => undefined) => {
    chat.start(async (event) => {
      events.push(event);
      return handle(event);
    });
    if (delivery === "socket") await eventually(() => logs.join()).toContain("Connected to");
  };
  return { platform, chat, logs, events, listen };
}

export const LINK = "https://oncall.example.com/threads/t1";

export const notice = (text) => ({ type: "notice", text });

export const approval = (more = {}) => ({
  type: "approval",
  threadId: "t1",
  approvalId: "a1",
  tool: "container_restart",
  args: { container: "checkout" },
  reason: "It is destructive.",
  expiresAt: Date.UTC(2025, 2, 1, 9, 45),
  ...more,
});

export const quote = (text, verified = true) => ({
  evidenceId: verified ? "e1" : "",
  source: verified ? "checkout.log" : "",
  line: verified ? 12 : 0,
  text,
  verified,
});

export const report = (more = {}) => ({
  type: "report",
  title: "HighErrorRate",
  report: {
    version: 1,
    threadId: "t1",
    status: "findings",
    basis: "model",
    summary: "Checkout cannot reach its database.",
    suspects: [
      { name: "checkout", why: "Its pool is exhausted.", evidence: [quote("pool exhausted")] },
      { name: "dns", why: "A guess.", evidence: [quote("no such host", false)] },
    ],
    ruledOut: [],
    nextSteps: ["Raise the pool size."],
    actions: [],
    blindSpots: [{ source: "loki", reason: "connection refused" }],
    stopReason: "answered",
    usage: { inputTokens: 900, outputTokens: 100, totalTokens: 1000, estimated: false, costUsd: undefined },
    ...more,
  },
});
