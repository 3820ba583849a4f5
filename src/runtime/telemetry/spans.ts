import { type Attributes, context, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";

/** OpenTelemetry's GenAI conventions, version 1.41. They are still in development, so their names stand only here. */
const NAMES = {
  operation: "gen_ai.operation.name",
  provider: "gen_ai.provider.name",
  model: "gen_ai.request.model",
  agent: "gen_ai.agent.name",
  conversation: "gen_ai.conversation.id",
  inputTokens: "gen_ai.usage.input_tokens",
  outputTokens: "gen_ai.usage.output_tokens",
  tool: "gen_ai.tool.name",
  callId: "gen_ai.tool.call.id",
  error: "error.type",
} as const;

type Facts = { [Key in keyof typeof NAMES]?: string | number | undefined };

const attributesOf = (facts: Facts): Attributes =>
  Object.fromEntries(Object.entries(facts).map(([key, value]) => [NAMES[key as keyof Facts], value]));

/** The open spans of one run, each under a key. They hold no prompt, argument or result. */
export class Spans {
  readonly #open = new Map<string, Span>();
  readonly #around: ReturnType<typeof context.active>;

  /** Without `parent`, the run's span goes below the one that is active now. */
  constructor(parent?: Span) {
    this.#around = parent ? trace.setSpan(context.active(), parent) : context.active();
  }

  get(key: string): Span | undefined {
    return this.#open.get(key);
  }

  start(key: string, operation: string, subject: string | undefined, facts: Facts): void {
    const run = this.#open.get("run");
    const kind = operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const options = { kind, attributes: attributesOf({ operation, ...facts }) };
    const name = subject ? `${operation} ${subject}` : operation;
    const parent = run ? trace.setSpan(this.#around, run) : this.#around;
    this.#open.set(key, trace.getTracer("oncall-harness").startSpan(name, options, parent));
  }

  end(key: string, facts: Facts): void {
    const span = this.#open.get(key);
    this.#open.delete(key);
    if (facts.error) span?.setStatus({ code: SpanStatusCode.ERROR });
    span?.setAttributes(attributesOf(facts)).end();
  }

  /** Ends all but the run's own. */
  endChildren(facts: Facts): void {
    for (const key of this.#open.keys()) if (key !== "run") this.end(key, facts);
  }

  /** Makes the span the active one for `work`, so that the spans of what it calls go below it. */
  within<Result>(key: string, work: () => Result): Result {
    const span = this.#open.get(key);
    return span ? context.with(trace.setSpan(context.active(), span), work) : work();
  }
}
