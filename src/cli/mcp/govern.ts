import type { ClientTool } from "@langchain/core/tools";
import { createPolicy } from "../../governance/policy.js";
import type { ToolResultData } from "../../journal/entries.js";
import type { Journal } from "../../journal/journal.js";
import { memoryLog, type ThreadLog } from "../../journal/store.js";
import { resultOf } from "../../journal/writes.js";
import { callTools, onlyReads } from "../../runtime/calls/direct.js";
import { prepare } from "../../runtime/calls/gate.js";
import { readEvidenceTool } from "../../runtime/context/read-evidence.js";
import type { AgentEvent } from "../../runtime/events.js";
import { plainHosting } from "../../runtime/langchain/host.js";
import { createSetup, type Setup } from "../../runtime/setup.js";
import type { Settings } from "../../settings/load.js";
import { connectServers } from "../../tools/mcp/connect.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { type CallContext, type ListedTool, serveTools } from "../../tools/mcp/server.js";
import type { Arguments } from "../../tools/meta.js";
import { profileOf, type ToolProfile } from "../../tools/profile.js";
import { errorOfKind, LlmRecoverableError } from "../../util/errors.js";
import { ReadWriteLock } from "../../util/read-write-lock.js";
import { OutputCache } from "./output-cache.js";

interface Rules extends Pick<Settings, "permissions" | "limits"> {
  /** Opens the journal for one write. A server that only reads needs none. */
  withJournal<Result>(use: (journal: Journal) => Promise<Result>): Promise<Result>;
}

/** The tools of several servers, and any others, under one name. */
export interface Served {
  name: string;
  builtIn: readonly BuiltInServer[];
  tools?: readonly ClientTool[];
}

/**
 * Puts the config's rules around `inner`, for another agent to use. Each call is a run of its own with no model and nobody
 * to ask, so it passes the runtime's gate and is masked and digested as in a diagnosis. Writes go on one thread of the
 * journal for each server, where an unknown outcome outlasts this process.
 */
export async function govern(inner: Served, rules: Rules): Promise<BuiltInServer & { close(): Promise<void> }> {
  const { tools, close } = await connectServers({ builtIn: inner.builtIn });
  const setup = await setupOf([...tools, ...(inner.tools ?? []), readEvidenceTool], rules).catch(async (error) => {
    await close();
    throw error;
  });
  const { profiles } = setup.tools();
  const outputs = new OutputCache();
  const lock = new ReadWriteLock();

  async function call(own: Partial<Setup>, log: ThreadLog, name: string, args: Arguments, context: CallContext) {
    const emit = (event: AgentEvent) =>
      event.type === "tool_progress" && context.progress(event.progress as Parameters<CallContext["progress"]>[0]);
    const job = {
      setup: { ...setup, ...own, emit },
      log: outputs.around(log),
      ...plainHosting([{ signal: context.signal }]),
    };
    const [result] = await callTools(job, [{ name, args }]);
    return replyOf(result as ToolResultData, log.threadId);
  }

  async function run(name: string, args: Arguments, context: CallContext): Promise<string> {
    const profile = profiles.get(name) as ToolProfile;
    // The same thread however the server is reached, so that an unknown outcome holds up both ways.
    const server = profile.origin?.server ?? inner.name;
    const threadId = `mcp-${server}`;
    // A call that cannot be prepared goes the way of a read, where the gate says what is wrong with it.
    const ready = await prepare(profile, { id: name, args }).catch(() => undefined);
    const isWrite = ready?.effect.readOnly === false;
    return lock.pass(ready?.effect.concurrencySafe === false, () => {
      if (!isWrite) return call({ policy: onlyReads(setup.policy) }, memoryLog(threadId), name, args, context);
      return rules.withJournal(async (journal) => {
        await journal.label(threadId, { source: "mcp", title: `Writes through oncall mcp ${server}` });
        return call({ journal }, await journal.hold(threadId, context.signal), name, args, context);
      });
    });
  }

  return { name: inner.name, serve: serveTools(inner.name, [...profiles.values()].map(describe), run), close };
}

async function setupOf(tools: ClientTool[], { permissions, limits }: Rules): Promise<Setup> {
  const policy = createPolicy(permissions);
  // A rule that names no tool here may be for another server, so it is not refused as a typo.
  policy.check(tools.map(profileOf), { downServers: ["another server"] });
  return { ...createSetup({ model: "none", name: "mcp", tools, limits, redact: true }), policy, approve: false };
}

/** A refusal is the call's own fault, so that a client's breaker does not count it. */
function replyOf(result: ToolResultData, threadId: string): string {
  const { outcome, errorKind, reason = "" } = result;
  const text = resultOf(result)?.text ?? "";
  if (outcome === "done") return text;
  if (errorKind && outcome !== "unknown") throw errorOfKind(errorKind, reason);
  const advice =
    outcome === "unknown" ? ` No write runs until a person has settled it: oncall threads settle ${threadId}` : "";
  throw new LlmRecoverableError(text + advice);
}

const describe = ({ name, tool, schema, origin }: ToolProfile): ListedTool => ({
  name,
  description: tool.description,
  inputSchema: schema as ListedTool["inputSchema"],
  annotations: { readOnlyHint: origin ? origin.hints.readOnlyHint : true },
});
