import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { expect, it } from "vitest";
import { connect, failure } from "./connect.js";

const text = (words) => ({ type: "text", text: words });
const opening = [new SystemMessage({ content: [text("Be brief."), text("Cite.")] }), "Why?", "The checks found a."];
const round = [
  new AIMessage({ content: "", tool_calls: [{ id: "1", name: "logs", args: {} }] }),
  new ToolMessage({ tool_call_id: "1", content: [text("ok")] }),
];

/** Refuses as the templates of Gemma and Ministral do, which count neither calls nor their results as turns. */
function template({ messages }, hasSystem = true) {
  const raise = (message) => failure(500, { message });
  if (messages.some(({ content }) => typeof content !== "string")) return raise("Invalid content type");
  if (!hasSystem && messages[0].role === "system") return raise("System role not supported");
  const turns = messages.filter(({ role, tool_calls }) => role === "user" || (role === "assistant" && !tool_calls));
  const alternate = turns.every(({ role }, index) => role === (index % 2 ? "assistant" : "user"));
  return alternate ? "done" : raise("Conversation roles must alternate user/assistant/user/assistant/...");
}

it("sends a system prompt as one text, and two messages of the user as one", async () => {
  const { server, model } = await connect("llamacpp", (request) => template(request));
  await model.invoke([...opening, ...round]);
  expect(server.requests).toHaveLength(1);
  expect(server.requests[0].messages.slice(0, 2)).toEqual([
    { role: "system", content: "Be brief.\nCite." },
    { role: "user", content: "Why?\n\nThe checks found a." },
  ]);
});

it("learns once that a template has no system role, and wants a reply between a result and the user", async () => {
  const { server, model } = await connect("llamacpp", (request) => template(request, false));
  const history = [...opening, ...round, "Look at the db too."];
  await model.invoke(history);
  await model.invoke(history);
  expect(server.requests).toHaveLength(4);
  expect(server.requests[3].messages.map(({ role }) => role)).toEqual([
    "user",
    "assistant",
    "tool",
    "assistant",
    "user",
  ]);
  expect(server.requests[3].messages[0].content).toMatch(/^Be brief.*Why\?/s);
});

it("keeps an image and a cache mark", async () => {
  const { server, model } = await connect("openai", ["done"]);
  const marked = { ...text("Be brief."), cache_control: { type: "ephemeral" } };
  const image = { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } };
  await model.invoke([new SystemMessage({ content: [marked] }), "See:", new HumanMessage({ content: [image] })]);
  expect(server.requests[0].messages.map(({ content }) => content)).toEqual([[marked], [text("See:"), image]]);
});
