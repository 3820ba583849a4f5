import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, it, onTestFinished } from "vitest";
import { createAgent } from "../../src/index.js";
import { modelOf } from "../support/scripted-model.js";
import { below } from "../support/subagents.js";
import { read, restarter } from "../support/tools.js";

it("makes one trace of a run and its sub-agents, with none of their content", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  const model = Object.assign(modelOf([[["logs"], ["restart", { container: "orders" }]]]), { model: "small" });
  const inner = { model, tools: [read("logs", () => "orders is down"), restarter().restart] };
  const params = { name: "top", permissions: { deny: ["restart"] }, onEvent() {} };
  await createAgent({ ...below(["agent", "delegate"], inner), ...params }).invoke({ messages: "Why orders?" });

  const spans = exporter.getFinishedSpans();
  const pathOf = (span) => {
    const parent = spans.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
    return parent ? [...pathOf(parent), span.name] : [span.name];
  };
  const refused = spans.find(({ attributes }) => attributes["error.type"] === "denied");
  expect(pathOf(refused)).toEqual([
    ...["invoke_agent top", "execute_tool level1", "invoke_agent level1"],
    ...["execute_tool level2", "invoke_agent level2", "execute_tool restart"],
  ]);
  expect(spans.filter(({ name }) => name === "chat small")).toHaveLength(2);
  expect(spans).toHaveLength(13);
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain("orders");
});
