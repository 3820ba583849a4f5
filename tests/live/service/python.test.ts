import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "vitest";
import { pacedModel, serve, TOKENS } from "../../service/support.js";
import { findProgram } from "../support/programs.js";

const TWO_TURNS = `
import json
from ask import ask
from langchain_core.messages import HumanMessage, SystemMessage
first = ask([SystemMessage("Be brief."), HumanMessage("为什么 does orders fail?")])
second = ask([*first, HumanMessage("Since when?")])
print(json.dumps({
    "classes": [type(message).__name__ for message in first],
    "question": first[1].content,
    "call": first[3].tool_calls[0],
    "answers": first[4].tool_call_id,
    "report": first[-1].response_metadata["report"]["suspects"][0]["name"],
    "kept": [message.content for message in second[: len(first)]] == [message.content for message in first],
}))`;

it("gives Python's langchain-core messages that it reads, and takes them back", async () => {
  const paced = pacedModel([[["search_files", { text: "ledger" }]]]);
  const { url } = await serve({ model: paced.model });
  const env = { ONCALL_URL: url, ONCALL_TOKEN: TOKENS.ada, PYTHONDONTWRITEBYTECODE: "1" };
  const python = async (...args) =>
    (await promisify(execFile)(findProgram("langchain-python"), args, { cwd: "examples", env })).stdout;

  expect(JSON.parse(await python("-c", TWO_TURNS))).toEqual({
    classes: ["SystemMessage", "HumanMessage", "HumanMessage", "AIMessage", "ToolMessage", "AIMessage"],
    question: "为什么 does orders fail?",
    call: { name: "search_files", args: { text: "ledger" }, id: "call_0", type: "tool_call" },
    answers: "call_0",
    report: "orders",
    kept: true,
  });
  expect(paced.calls.at(-1)).toMatch(/为什么.*Since when\?/s);
  expect(await python("ask.py")).toContain("orders is at fault.");
});
