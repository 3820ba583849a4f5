import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { getInteropZodObjectShape, isInteropZodObject } from "@langchain/core/utils/types";
import type { Patch } from "../../journal/entries.js";
import { isArguments } from "../../tools/arguments.js";
import { UserFixableError } from "../../util/errors.js";
import type { HookState, Middleware } from "../middleware.js";
import { BRANDS, MESSAGES_SCHEMA, OVERWRITE } from "./langgraph.js";

type Values = Readonly<Record<string, unknown>>;
type Verdict = { value: unknown; issues?: undefined } | { issues: readonly unknown[] };

interface Schema {
  "~standard": { validate(value: unknown): Verdict | Promise<Verdict> };
}

/** The shapes that a field can have: a schema, or one of LangGraph's reduced or untracked values. */
interface Definition extends Partial<Schema> {
  valueSchema?: Schema;
  inputSchema?: Schema;
  schema?: Schema;
  reducer?: (current: unknown, update: unknown) => unknown;
}

interface Field {
  value: Schema | undefined;
  input: Schema | undefined;
  reducer: Definition["reducer"];
  /** Lives for one run, and is never stored. */
  untracked: boolean;
}

const isPrivate = (key: string) => key.startsWith("_");

const valueSchemaOf = (definition: Definition) =>
  definition.valueSchema ?? ("~standard" in definition ? (definition as Schema) : definition.schema);

const plainSchemas = new WeakSet<object>();

/** Marks a state schema of this package as having no reducers, so that LangGraph is not loaded to look for them. */
export function withoutReducers<State extends object>(schema: State): State {
  for (const definition of Object.values(definitionsOf(schema))) plainSchemas.add(definition);
  return schema;
}

/** The fields of a zod object or of LangGraph's `StateSchema`. */
function definitionsOf(schema: unknown): Record<string, Definition> {
  if (isArguments(schema) && BRANDS.stateSchema in schema) return schema.fields as Record<string, Definition>;
  return isInteropZodObject(schema) ? getInteropZodObjectShape(schema) : {};
}

/** What a middleware's hooks see: the messages, and the fields that it declares. */
export function stateFor({ stateSchema }: Middleware, state: HookState): HookState {
  const own = Object.keys(definitionsOf(stateSchema)).filter((key) => key in state);
  return { ...Object.fromEntries(own.map((key) => [key, state[key]])), messages: state.messages };
}

/** The state of an agent besides its messages: the fields of its `stateSchema` and of its middleware's. */
export class StateFields {
  readonly #definitions = new Map<string, Definition>();
  readonly #fields = new Map<string, Field>();
  readonly #middleware: readonly Middleware[];
  #ready: Promise<void> | undefined;

  constructor(schema: unknown, middleware: readonly Middleware[]) {
    this.#middleware = middleware;
    for (const source of [schema, ...middleware.map(({ stateSchema }) => stateSchema)]) {
      for (const [key, definition] of Object.entries(definitionsOf(source))) {
        if (key !== "messages" && !this.#definitions.has(key)) this.#definitions.set(key, definition);
      }
    }
  }

  /** Must be awaited before any other method is used. */
  ready(): Promise<void> {
    this.#ready ??= (async () => {
      const isPlain = [...this.#definitions.values()].every((definition) => plainSchemas.has(definition));
      const registry = isPlain ? undefined : await reducerRegistry();
      for (const [key, definition] of this.#definitions) {
        const registered = registry?.get(definition)?.reducer;
        const value = valueSchemaOf(definition);
        const input = definition.inputSchema ?? registered?.schema ?? value;
        const untracked = BRANDS.untrackedValue in definition;
        this.#fields.set(key, { value, input, reducer: definition.reducer ?? registered?.fn, untracked });
      }
    })();
    return this.#ready;
  }

  /** The defaults of the fields that `values` lacks. Throws when a middleware needs one that has none. */
  async initial(values: Values): Promise<Values> {
    const defaults: Record<string, unknown> = {};
    const required = new Set<string>();
    for (const [key, field] of this.#fields) {
      if (key in values) continue;
      const verdict = await field.value?.["~standard"].validate(undefined);
      if (verdict?.issues) required.add(key);
      else if (verdict?.value !== undefined) defaults[key] = verdict.value;
    }
    this.#demand(required);
    return defaults;
  }

  /** A caller's input without the private keys, which are the middleware's alone to set. */
  async accept(input: Values): Promise<Values> {
    const open = Object.entries(input).filter(([key]) => !isPrivate(key));
    const unfit = new Set<string>();
    for (const [key, value] of open) {
      const isOverwrite = isArguments(value) && OVERWRITE in value;
      if (!isOverwrite && (await this.#fields.get(key)?.input?.["~standard"].validate(value))?.issues) unfit.add(key);
    }
    this.#demand(unfit);
    return Object.fromEntries(open);
  }

  /** Throws when one of these keys, which have no usable value, is a middleware's. */
  #demand(required: ReadonlySet<string>): void {
    for (const { name, stateSchema } of this.#middleware) {
      const missing = Object.keys(definitionsOf(stateSchema)).filter((key) => required.has(key) && !isPrivate(key));
      if (missing.length === 0) continue;
      const list = missing.map((key) => `  - ${key}: Required`).join("\n");
      const fix = "Pass values that fit to invoke, or give them a .default() or .optional() in its stateSchema.";
      throw new UserFixableError(
        `Middleware "${name}" has required state fields that must be initialized:\n${list}\n\n${fix}`,
      );
    }
  }

  /** The new values of the fields that `update` names. Like LangChain, it drops keys that no schema has. */
  async reduce(values: Values, update: Values): Promise<Values> {
    const next: Record<string, unknown> = {};
    if ("structuredResponse" in update) next.structuredResponse = update.structuredResponse;
    for (const [key, field] of this.#fields) {
      const given = update[key];
      if (!(key in update) || (given === undefined && field.reducer)) continue;
      const overwrite = field.reducer && isArguments(given) && OVERWRITE in given;
      if (!field.reducer || overwrite) {
        next[key] = await validate(key, field.value, overwrite ? given[OVERWRITE] : given);
        continue;
      }
      // A hook that returns the state it was given means no change, not to add a list to itself.
      if (given === values[key] && typeof given === "object") continue;
      const current = values[key] ?? (await validate(key, field.value, undefined).catch(() => undefined));
      const input = await validate(key, field.input, given);
      next[key] = current === undefined ? input : field.reducer(current, input);
    }
    return next;
  }

  /** The public fields, for a screen that offers to fill them in. */
  jsonSchema(): object {
    const schemaOf = (definition: Definition) => {
      try {
        return toJsonSchema(valueSchemaOf(definition) as object);
      } catch {
        // JSON Schema cannot say all that a field can be, such as a date.
        return {};
      }
    };
    const open = [...this.#definitions].filter(([key]) => !isPrivate(key));
    const fields = Object.fromEntries(open.map(([key, definition]) => [key, schemaOf(definition)]));
    return { type: "object", properties: { messages: MESSAGES_SCHEMA, ...fields } };
  }

  /** The values that a caller gets back. */
  output(values: Values): Values {
    return Object.fromEntries(Object.entries(values).filter(([key, value]) => !isPrivate(key) && value !== undefined));
  }

  /** Sorts new values into those that a journal keeps and those that it does not. */
  split(all: Values): Pick<Patch, "values" | "transient"> {
    const groups: Record<string, Values> = {};
    for (const [key, value] of Object.entries(all)) {
      const group = this.#fields.get(key)?.untracked ? "transient" : "values";
      groups[group] = { ...groups[group], [key]: value };
    }
    return groups;
  }

  /** The values that a checkpoint holds. */
  tracked(values: Values): Values {
    return Object.fromEntries(Object.entries(values).filter(([key]) => this.#fields.get(key)?.untracked === false));
  }
}

async function validate(key: string, schema: Schema | undefined, value: unknown): Promise<unknown> {
  const verdict = (await schema?.["~standard"].validate(value)) ?? { value };
  if (!verdict.issues) return verdict.value;
  if (value === undefined && isPrivate(key)) return undefined;
  throw new UserFixableError(`Validation failed for field "${key}": ${JSON.stringify(verdict.issues)}`);
}

interface ReducerRegistry {
  get(schema: unknown): { reducer?: { fn: Definition["reducer"]; schema?: Schema } } | undefined;
}

/** Reducers on zod fields are registered inside LangGraph. Where it is not installed, there can be none. */
function reducerRegistry(): Promise<ReducerRegistry | undefined> {
  return import("@langchain/langgraph/zod").then(
    ({ schemaMetaRegistry }) => schemaMetaRegistry as ReducerRegistry,
    () => undefined,
  );
}
