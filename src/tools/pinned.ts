import type { RunnableInterface } from "@langchain/core/runnables";
import { DynamicStructuredTool, StructuredTool } from "@langchain/core/tools";
import { isInteropZodSchema } from "@langchain/core/utils/types";
import { z } from "zod";
import { startUnderConfig } from "./ambient-config.js";
import { copyOf, type PreparedArguments } from "./arguments.js";
import { type Arguments, withoutMeta } from "./meta.js";
import type { ToolProfile } from "./profile.js";

type Invocable = RunnableInterface<unknown, unknown>;

const STOCK_CALLS: unknown[] = [StructuredTool.prototype.call, DynamicStructuredTool.prototype.call];

/** On a stand-in, what the tool's schema made of the call's arguments when the rules looked. */
const PARSED = Symbol("parsed");

const standIns = new WeakMap<StructuredTool, object>();

/**
 * What to invoke, and with what, so that the tool acts on exactly the arguments that the rules saw. Left to itself it
 * would parse its input again, and a computed default or a transform could then give another value.
 */
export function pinArguments(
  { tool, argumentNames }: ToolProfile,
  { input, args, parsed }: PreparedArguments,
): { tool: Invocable; args: Arguments } {
  const given = copyOf(input);
  const inner = withoutMeta(tool) as StructuredTool;
  const isStock = inner.invoke === StructuredTool.prototype.invoke && STOCK_CALLS.includes(inner.call);
  if (isStock && (parsed !== undefined || !isInteropZodSchema(inner.schema))) {
    const pinned = Object.create(standInFor(inner));
    pinned[PARSED] = copyOf(parsed);
    return { tool: pinned, args: given };
  }
  // This tool parses in its own way. With the defaults filled in, it has none left to compute.
  for (const name of parsed === undefined ? [] : argumentNames)
    if (given[name] === undefined && name in args) given[name] = copyOf(args[name]);
  return { tool: tool as Invocable, args: given };
}

/** The tool with a schema that takes anything, since the gate has validated the call. */
function standInFor(tool: StructuredTool): object {
  const known = standIns.get(tool);
  if (known) return known;
  function call(this: { [PARSED]: unknown }, input: unknown, span: unknown, config: unknown) {
    const args = this[PARSED] === undefined ? input : this[PARSED];
    // On the tool itself, because a class with private fields only works on its own instance.
    return startUnderConfig(() => Reflect.get(tool, "_call").call(tool, args, span, config));
  }
  const standIn = Object.create(tool, {
    _call: { value: call },
    toJSON: { value: () => tool.toJSON() },
    schema: { value: z.any() },
  });
  standIns.set(tool, standIn);
  return standIn;
}
