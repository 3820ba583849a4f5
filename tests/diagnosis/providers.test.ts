import { describe, expect, it } from "vitest";
import { connect } from "../models/stand-ins/connect.js";
import { blaming, diagnoserOn, FAILURE, INCIDENT } from "./support.js";

const ANSWER = { thinks: true, text: blaming("orders", FAILURE) };
const search = { name: "search_files", args: '{"text":"ledger"}' };

describe.each(["openai", "anthropic", "gemini", "bedrock"])("a diagnosis on %s", (name) => {
  it.each([
    [
      "is reminded of the form",
      [
        { thinks: true, calls: [search] },
        { thinks: true, text: "It is orders." },
      ],
      {},
    ],
    ["is wrapped up", [{ thinks: true, calls: [search] }], { limits: { maxSteps: 1 } }],
    ["makes a call that is written as text", [{ thinks: true, text: JSON.stringify(search) }], {}],
  ])("%s", async (_what, steps, options) => {
    const { server, model } = await connect(name, [...steps, ANSWER]);
    const report = await (await diagnoserOn(INCIDENT, { model, onEvent() {}, ...options })).diagnose();
    expect(server.refusals).toEqual([]);
    expect(server.requests).toHaveLength(steps.length + 1);
    expect(report).toMatchObject({ basis: "model", suspects: [{ name: "orders", evidence: [{ verified: true }] }] });
  });
});
