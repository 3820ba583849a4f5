/** All that we know of LangGraph's insides, none of which it promises to keep. A test compares it with the installed one. */

import { createHash } from "node:crypto";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { interopParse, isInteropZodSchema } from "@langchain/core/utils/types";
import type { Call, Interrupt } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { isArguments } from "../../tools/arguments.js";
import { UserFixableError } from "../../util/errors.js";
import { isPlain } from "../../util/json.js";
import type { CommandLike } from "../middleware.js";

/** Keys of `config.configurable`. */
export const KEYS = {
  checkpointer: "__pregel_checkpointer",
  scratchpad: "__pregel_scratchpad",
  /** Its presence tells a graph that it is nested. */
  read: "__pregel_read",
  send: "__pregel_send",
  stream: "__pregel_stream",
  taskId: "__pregel_task_id",
  resuming: "__pregel_resuming",
  resumeMap: "__pregel_resume_map",
} as const;

export const BRANDS = {
  stateSchema: Symbol.for("langgraph.state.state_schema"),
  untrackedValue: Symbol.for("langgraph.state.untracked_value"),
} as const;

/** The key of an update that bypasses a field's reducer. */
export const OVERWRITE = "__overwrite__";

/** The mark by which LangGraph's Studio offers a chat. */
export const MESSAGES_SCHEMA = { type: "array", items: { type: "object" }, langgraph_type: "messages" };

export const CHECKPOINT_FORMAT = 4;

/** The path and the triggers that LangGraph gives a node. Only a tool call has a `position`. */
export const pathOf = (node: string, position: number | undefined) =>
  position === undefined ? ["__pregel_pull", node] : ["__pregel_push", position, false];

export const triggersOf = (node: string, position: number | undefined) => [
  position === undefined ? `branch:to:${node}` : "__pregel_push",
];

/** What LangGraph tells callbacks and streams of the node that they are in, laid over the run's own metadata. */
export function nodeMetadata(
  ofRun: object | undefined,
  node: string,
  position: number | undefined,
  step: number,
  namespace: string,
): Record<string, unknown> {
  const own = {
    langgraph_triggers: triggersOf(node, position),
    langgraph_path: pathOf(node, position),
    langgraph_step: step,
    langgraph_node: node,
    langgraph_checkpoint_ns: namespace,
    checkpoint_ns: namespace,
  };
  return ofRun ? Object.assign({}, ofRun, own) : own;
}

/** The id of the next node. It is the same on a resume, which is how a nested graph's checkpoints are found again. */
export const taskIdOf = ({ progress }: Thread, position = 0) =>
  `${progress.run.id}-${progress.graphStep + 1}-${position}`;

/** Reads `nodeMetadata`, ours or LangGraph's own. */
export const nodeIn = (metadata: Record<string, unknown> = {}) => ({
  name: metadata.langgraph_node,
  namespace: metadata.langgraph_checkpoint_ns,
});

export const toolNodeInput = ({ name, args, id }: Call) => ({ lg_tool_call: { name, args, id, type: "tool_call" } });

/** What `interrupt()` counts and looks up its answers in. */
export interface Scratchpad {
  interruptCounter: number;
  resume: unknown[];
  nullResume?: unknown;
  consumeNullResume(): unknown;
  subgraphCounter: number;
  callCounter: number;
  currentTaskInput: unknown;
}

const noAnswer = () => undefined;

export const newScratchpad = (answers: readonly unknown[], currentTaskInput: unknown): Scratchpad => ({
  interruptCounter: -1,
  resume: [...answers],
  consumeNullResume: noAnswer,
  subgraphCounter: 0,
  callCounter: 0,
  currentTaskInput,
});

/** Passes for LangGraph's `Command`, in programs that do not have it installed. */
export class Command implements CommandLike {
  readonly lg_name = "Command";
  /** Keeps `tool()` from wrapping it in a message. */
  readonly lc_direct_tool_output = true;
  declare readonly update?: unknown;
  declare readonly resume?: unknown;

  constructor(fields: Pick<CommandLike, "update" | "resume"> = {}) {
    Object.assign(this, fields);
  }
}

export const isCommand = (value: unknown): value is CommandLike =>
  isArguments(value) && value.lg_name === "Command" && !isPlain(value);

/** The state update of a command. It may go to the nodes in `passed`, which the loop comes to anyway. */
export function updateOf(
  { update, goto, graph }: CommandLike,
  passed: readonly unknown[] = [],
): Record<string, unknown> {
  if ([goto ?? []].flat().some((node) => !passed.includes(node)))
    throw unsupported("A goto inside the agent, and Send,");
  if (graph) throw unsupported("Command's graph, outside a tool,");
  return fieldsOf(update);
}

export const fieldsOf = (update: unknown): Record<string, unknown> =>
  Array.isArray(update) ? Object.fromEntries(update) : { ...(update as object | undefined) };

/** `Command.PARENT`. */
export const PARENT = "__parent__";

/** Passes for LangGraph's class of this name, which carries a command up to the node that its `graph` names. */
export class ParentCommand extends Error {
  override name = "ParentCommand";
  readonly is_bubble_up = true;

  constructor(readonly command: CommandLike) {
    super("A tool has handed over to the graph around this agent, and there is none.");
  }
}

export const isParentCommand = (error: unknown): error is ParentCommand =>
  error instanceof Error && error.name === "ParentCommand";

/** A copy of a command, of its own class. */
export const commandWith = (command: CommandLike, fields: CommandLike): CommandLike =>
  Object.assign(Object.create(Object.getPrototypeOf(command)), command, fields);

/** What LangGraph's server reads of a graph's `builder`: the JSON Schemas of its state. */
export function builderOf(schema: () => object): object {
  const definition = { getJsonSchema: schema, getInputJsonSchema: schema };
  return {
    _schemaRuntimeDefinition: definition,
    _inputRuntimeDefinition: definition,
    _outputRuntimeDefinition: definition,
  };
}

/** Whether a resume gives its answers by interrupt id. */
export function isResumeMap(resume: unknown): resume is Record<string, unknown> {
  const keys = isArguments(resume) ? Object.keys(resume) : [];
  return keys.length > 0 && keys.every((key) => /^[0-9a-f]{32}$/.test(key));
}

/** Passes for LangGraph's class of this name, so that stock middleware and a graph around us let it through. */
export class GraphInterrupt extends Error {
  override name = "GraphInterrupt";
  readonly is_bubble_up = true;

  constructor(readonly interrupts: Interrupt[]) {
    super("The run waits for a person.");
  }
}

/** Control flow, not a failure: fail isolation must let it through. */
export const isBubbleUp = (error: unknown) =>
  error instanceof Error && "is_bubble_up" in error && error.is_bubble_up === true;

export const isGraphInterrupt = (error: unknown): error is GraphInterrupt =>
  error instanceof Error && (error.name === "GraphInterrupt" || error.name === "NodeInterrupt");

/** `runtime.interrupt`: LangGraph's `interrupt()`, for programs that do not have it installed. */
export function interrupt(value: unknown, { responseSchema }: { responseSchema?: object } = {}): unknown {
  const configurable = AsyncLocalStorageProviderSingleton.getRunnableConfig()?.configurable ?? {};
  if (!configurable[KEYS.checkpointer]) throw noCheckpointer();
  const scratchpad: Scratchpad = configurable[KEYS.scratchpad];
  scratchpad.interruptCounter += 1;
  if (scratchpad.interruptCounter < scratchpad.resume.length) {
    const answer = scratchpad.resume[scratchpad.interruptCounter];
    return isInteropZodSchema(responseSchema) ? interopParse(responseSchema, answer) : answer;
  }
  const id = createHash("sha256")
    .update(`${configurable.checkpoint_ns}|${scratchpad.resume.length}`)
    .digest("hex")
    .slice(0, 32);
  throw new GraphInterrupt([{ id, value, ...(responseSchema && { response_schema: toJsonSchema(responseSchema) }) }]);
}

/** An error under the name that LangGraph gives it, which is what programs test for. */
export const namedError = (name: string, message: string) => Object.assign(new UserFixableError(message), { name });

export const noCheckpointer = () =>
  Object.assign(
    namedError("GraphValueError", "No checkpointer set. Give the agent a checkpointer or a journal, and a thread_id."),
    { lc_error_code: "MISSING_CHECKPOINTER" },
  );

export const unsupported = (feature: string) =>
  new UserFixableError(
    `${feature} needs LangGraph's engine, which oncall-harness does not run on. See node_modules/oncall-harness/docs/migrating.md.`,
  );
