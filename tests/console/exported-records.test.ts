import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { ToolMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { renderHtml } from "../../src/cli/threads/html.js";
import { withMeta } from "../../src/index.js";
import { openJournal } from "../../src/journal.js";
import { artifactOf } from "../../src/tools/records.js";
import { ALL_CLEAR, diagnoserOn } from "../diagnosis/support.js";
import { newFolder } from "../service/support.js";
import { modelOf } from "../support/scripted-model.js";

it("exports a tool's records with their credentials masked, and none of a result that middleware has redacted since", async () => {
  const answer = ({ who }) => {
    const message = `${who} used postgres://app:hunter2secret@db`;
    return [message, artifactOf({ logs: [{ line: 1, message }] })];
  };
  const logs = tool(answer, {
    name: "logs",
    schema: z.object({ who: z.string() }),
    responseFormat: "content_and_artifact",
  });
  const beforeModel = ({ messages }) => ({
    messages: messages
      .filter((one) => ToolMessage.isInstance(one) && one.text.includes("customer-7"))
      .map(({ id, tool_call_id }) => new ToolMessage({ id, tool_call_id, content: "[redacted]" })),
  });
  const journal = await openJournal(join(newFolder(), "oncall.db"));
  onTestFinished(() => journal.close());
  const diagnoser = await diagnoserOn(
    {},
    {
      journal,
      tools: [withMeta(logs, { readOnly: true })],
      middleware: [{ name: "redact", beforeModel }],
      model: modelOf([["cron", "customer-7"].map((who) => ["logs", { who }]), ALL_CLEAR]),
    },
  );
  const html = await renderHtml(journal, (await diagnoser.diagnose()).threadId);
  const records = [...html.matchAll(/id="evidence-\w+\.records">([^<]*)</g)].map(([, data]) =>
    JSON.parse(String(gunzipSync(Buffer.from(data, "base64")))),
  );
  expect(records).toEqual([{ logs: [{ line: 1, message: "cron used postgres://app:***@db" }] }, null]);
});
