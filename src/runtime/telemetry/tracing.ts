import type { Usage } from "../../journal/entries.js";
import { splitSpec } from "../../models/spec.js";
import type { EventData } from "../events.js";
import type { Run } from "../run.js";
import type { Spans } from "./spans.js";

/** Where OpenTelemetry's API keeps the provider that an SDK has registered. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

/** Whether the process records spans. If not, a run loads none of OpenTelemetry. */
export const isTracing = () => Reflect.get(globalThis, REGISTRY)?.trace !== undefined;

const keyOfCall = (callId: string | undefined) => `tool ${callId}`;

/** Makes spans of one run's events. */
export class Tracing {
  /** By call id. Such a call ends as denied, though nobody refused it. */
  readonly #lapses = new Map<string, string | undefined>();

  private constructor(
    private readonly run: Run,
    private readonly spans: Spans,
  ) {}

  /** A sub-agent's spans go below that of the call that it runs in. */
  static async of(run: Run): Promise<Tracing> {
    const { Spans } = await import("./spans.js");
    const outer = run.caller?.run.tracing?.spans;
    return new Tracing(run, new Spans(outer?.get(keyOfCall(run.caller?.callId)) ?? outer?.get("run")));
  }

  observe(event: EventData): void {
    const { spans, run } = this;
    switch (event.type) {
      case "run_start": {
        const agent = run.setup.name ?? run.setup.spanName;
        spans.start("run", "invoke_agent", agent, { ...this.#modelFacts(), agent });
        break;
      }
      case "model_start": {
        const facts = this.#modelFacts(event.model);
        spans.start("model", "chat", facts.model, facts);
        break;
      }
      case "model_end":
        spans.end("model", { ...tokensOf(event.usage), error: event.error && "model_error" });
        break;
      case "approval_decided":
        this.#lapses.set(event.callId, event.lapse);
        break;
      case "tool_start":
      case "tool_end": {
        const { tool, callId } = event;
        const key = keyOfCall(callId);
        if (!spans.get(key)) spans.start(key, "execute_tool", tool, { tool, callId });
        if (event.type === "tool_start") break;
        const failure = this.#lapses.get(callId) ?? event.errorKind ?? event.outcome;
        this.#lapses.delete(callId);
        spans.end(key, { error: event.outcome === "done" ? undefined : failure });
        break;
      }
      case "run_end": {
        const { stopReason, usage } = event.run;
        const error = stopReason === "model_error" || stopReason === "aborted" ? stopReason : undefined;
        spans.endChildren({ error: error && "aborted" });
        spans.end("run", { ...tokensOf(usage), error });
      }
    }
  }

  inCall<Result>(callId: string, work: () => Result): Result {
    return this.spans.within(keyOfCall(callId), work);
  }

  /** Ends the span of a call that waits for a person, in a run that has no end of its own. */
  close(): void {
    this.spans.endChildren({});
  }

  #modelFacts(name?: string) {
    const { root, setup } = this.run;
    const spec = root.thread.progress.model ?? setup.modelSpec;
    const { provider, model } = spec?.includes(":") ? splitSpec(spec) : { provider: undefined, model: name };
    return { provider, model, conversation: root.thread.id };
  }
}

const tokensOf = (usage: Usage | undefined) => ({ inputTokens: usage?.inputTokens, outputTokens: usage?.outputTokens });
