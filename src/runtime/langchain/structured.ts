import { Validator } from "@cfworker/json-schema";
import { AIMessage, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import type { ResponseFormat } from "../host.js";
import { callsOf, failureMessage, pairCalls, textOf } from "../messages.js";
import type { ModelRequest } from "../middleware.js";
import { hasStructuredOutput } from "../model/binding.js";
import { withCalls } from "../model/reply.js";
import { Command } from "./langgraph.js";
import { multipleOutputsError, parsingError } from "./output-errors.js";
import { type ProviderStrategy, strategiesOf, type ToolStrategy } from "./strategies.js";

/** A structured response was refused, and `results` tell the model why. Hooks see it as a command, as in LangChain. */
export class Retry extends Command {
  constructor(
    readonly reply: AIMessage,
    readonly results: ToolMessage[],
  ) {
    super();
  }
}

export async function formatOf({
  responseFormat,
  model,
  modelSettings,
  tools,
}: ModelRequest): Promise<ResponseFormat | undefined> {
  if (!responseFormat) return undefined;
  const strategies = strategiesOf(responseFormat, await hasStructuredOutput(model));
  const byTool = strategies.filter((strategy) => "tool" in strategy);
  if (byTool.length > 0) return toolFormat(byTool);
  return strategies[0] && providerFormat(strategies[0] as ProviderStrategy, modelSettings?.strict, tools);
}

function providerFormat(
  { schema, strict }: ProviderStrategy,
  strictSetting: unknown,
  tools: ModelRequest["tools"],
): ResponseFormat {
  const jsonSchema = {
    name: schema.name ?? "extract",
    description: schema.description,
    schema,
    strict: strictSetting ?? strict,
  };
  return {
    tools: [],
    schema,
    // Each provider's class reads the key that it knows.
    settings: {
      response_format: { type: "json_schema", json_schema: jsonSchema },
      outputConfig: { format: { type: "json_schema", schema } },
      responseSchema: schema,
      ls_structured_output_format: { kwargs: { method: "json_schema" }, schema },
      strict: strictSetting,
    },
    salvage: (reply) => jsonIn(reply, [schema]),
    async interpret({ message }) {
      const structuredResponse = jsonIn(message, [schema]);
      if (structuredResponse !== undefined)
        return { structuredResponse, messages: pairCalls([withoutMadeUpCalls(message, tools)]).slice() };
      if (callsOf(message).length > 0) return message;
      const title = typeof schema.title === "string" ? schema.title : "providerStrategy";
      throw await parsingError(title, ["Model output did not satisfy the provided response schema."], message);
    },
  };
}

/** Beside a structured response, a call of no tool needs no answer. */
function withoutMadeUpCalls(message: AIMessage, tools: ModelRequest["tools"]): AIMessage {
  const calls = callsOf(message).filter(({ name }) => tools.some((tool) => tool.name === name));
  return calls.length === callsOf(message).length ? message : withCalls(message, calls);
}

function toolFormat(strategies: readonly ToolStrategy[]): ResponseFormat {
  const schemas = strategies.map(({ schema }) => schema);
  const strategyOf = (name: string) => strategies.find(({ tool }) => tool.function.name === name);
  return {
    tools: strategies.map(({ tool }) => tool),
    toolChoice: "any",
    settings: {},
    schema: schemas.length > 1 ? { anyOf: schemas } : (schemas[0] ?? {}),
    salvage: (reply) =>
      callsOf(reply).find(({ name, args }) => fits(args, strategyOf(name)?.schema))?.args ?? jsonIn(reply, schemas),
    async interpret({ message, malformed }) {
      const calls = callsOf(message).filter(({ name }) => strategyOf(name));
      const [call] = calls;
      const strategy = call && strategyOf(call.name);
      if (!call || !strategy) return message;
      const { id = "", name } = call;
      const others = callsOf(message).filter((other) => other !== call);
      const skipped = others.map((other) =>
        failureMessage(
          { id: other.id ?? "", name: other.name },
          { outcome: "not_executed", reason: "the same reply gave a structured response" },
        ),
      );
      try {
        if (calls.length > 1) throw await multipleOutputsError(calls.map((each) => each.name));
        if (malformed[id]) throw await parsingError(name, [malformed[id]]);
        const structuredResponse = await strategy.parse(call.args);
        const content = JSON.stringify(structuredResponse);
        const closing = new AIMessage(
          strategy.options?.toolMessageContent ?? `Returning structured response: ${content}`,
        );
        return {
          structuredResponse,
          messages: [message, new ToolMessage({ tool_call_id: id, name, content }), ...skipped, closing],
        };
      } catch (error) {
        const content = await feedbackOn(error as Error, strategies[0]?.options?.handleError);
        return new Retry(message, [new ToolMessage({ tool_call_id: id, content }), ...skipped]);
      }
    },
  };
}

async function feedbackOn(
  error: Error,
  handleError: NonNullable<ToolStrategy["options"]>["handleError"],
): Promise<string> {
  if (handleError === false) throw error;
  if (typeof handleError !== "function") return typeof handleError === "string" ? handleError : error.message;
  const feedback = await handleError(error);
  if (typeof feedback !== "string") throw new Error("Error handler must return a string.");
  return feedback;
}

const fits = (value: unknown, schema: object | undefined) =>
  schema !== undefined && new Validator(schema).validate(value).valid;

/** The JSON that is a reply's text, in a code fence or not, if it fits one of `schemas`. */
function jsonIn(reply: BaseMessage, schemas: readonly object[]): unknown {
  const blocks = Array.isArray(reply.content)
    ? reply.content.filter((block) => block.type === "text" && !block.thought)
    : [];
  const text = String(blocks[0]?.text ?? textOf(reply)).trim();
  try {
    const value: unknown = JSON.parse(text.replace(/^```\w*|```$/g, ""));
    return schemas.some((schema) => fits(value, schema)) ? value : undefined;
  } catch {
    return undefined;
  }
}
