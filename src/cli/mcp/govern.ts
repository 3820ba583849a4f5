import { tool } from "@langchain/core/tools";
import { within } from "../../deadline.js";
import { maskText } from "../../diagnosis/mask.js";
import { classifyError, errorOfKind, LlmRecoverableError, messageOf, NoReplyError } from "../../errors.js";
import { excerpt } from "../../evidence/excerpt.js";
import { DEFAULT_LIMITS } from "../../governance/limits.js";
import { createPolicy } from "../../governance/policy.js";
import type { Journal } from "../../journal/journal.js";
import { prepare, type ReadyCall } from "../../runtime/gate.js";
import { type Failure, failureMessage, textOf } from "../../runtime/messages.js";
import { readEvidenceTool } from "../../runtime/read-evidence.js";
import { Turnstile } from "../../runtime/turnstile.js";
import type { Settings } from "../../settings/load.js";
import { connectServers } from "../../tools/mcp/connect.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { metaOf, withMeta } from "../../tools/meta.js";
import { profileOf, type ToolProfile } from "../../tools/profile.js";
import { type CallContext, type ListedTool, serveTools } from "../../tools/servers/define.js";
import { Shelf } from "./shelf.js";

interface Rules extends Pick<Settings, "permissions" | "limits"> {
  /** The switch of `oncall writes stop`. */
  writesStopped: Journal["writesStopped"];
}

/** `inner` as another agent may use it: behind the permission rules, with nobody to ask, and with masked, digested output. */
export async function govern(inner: BuiltInServer, rules: Rules): Promise<BuiltInServer & { close(): Promise<void> }> {
  const limits = { ...DEFAULT_LIMITS, ...rules.limits };
  const policy = createPolicy(rules.permissions);
  const shelf = new Shelf();
  const turnstile = new Turnstile();
  /** Tools of which a write may or may not have happened. */
  const uncertain = new Set<string>();

  const { tools, close } = await connectServers({ builtIn: [inner] });
  const profiles = [...tools, readerOf(shelf, limits.maxResultChars)].map(profileOf);
  try {
    // A rule that names no tool here is for another server, and no slip of the pen.
    policy.check(profiles, { downServers: ["another server"] });
  } catch (error) {
    await close();
    throw error;
  }

  async function invoke({ profile, input, effect }: ReadyCall, { signal, progress }: CallContext): Promise<string> {
    const { name, meta } = profile;
    const timeoutMs = meta.timeoutMs ?? limits.toolTimeoutMs;
    const timeoutError = () => new NoReplyError(`${name} timed out after ${timeoutMs} ms`);
    const stop = effect.readOnly ? undefined : await rules.writesStopped();
    if (stop)
      throw refusal(name, {
        outcome: "denied",
        reason: `all writes are stopped${stop.reason ? `: ${stop.reason}` : ""}`,
      });
    signal.throwIfAborted();
    if (!effect.readOnly && uncertain.has(name)) {
      throw refusal(name, { outcome: "proposed", reason: `The outcome of an earlier call of ${name} is unknown.` });
    }
    try {
      return await within({ signal, timeoutMs, timeoutError }, async (signal) => {
        const config = { signal, writer: progress };
        return String(await profile.tool.invoke(input, config));
      });
    } catch (error) {
      if (effect.readOnly || !(error instanceof NoReplyError || signal.aborted)) throw error;
      uncertain.add(name);
      throw refusal(name, { outcome: "unknown", reason: messageOf(error) });
    }
  }

  async function run(name: string, args: Record<string, unknown>, context: CallContext): Promise<string> {
    const profile = profiles.find((one) => one.name === name) as ToolProfile;
    try {
      const call = await prepare(profile, { id: name, args });
      const { verdict, reason } = policy.decide(call);
      if (verdict === "deny") throw refusal(name, { outcome: "denied", reason });
      if (verdict === "ask") throw refusal(name, { outcome: "proposed", reason: `${reason} There is nobody to ask.` });
      const output = await turnstile.pass(!call.effect.concurrencySafe, () => invoke(call, context));
      const { maxResultChars: maxChars, maxResultLines: maxLines } = { ...limits, ...profile.meta };
      return shelf.fit(maskText(output), { maxChars, maxLines });
    } catch (error) {
      throw errorOfKind(classifyError(error), maskText(messageOf(error)));
    }
  }

  return { name: inner.name, serve: serveTools(inner.name, profiles.map(describe), run), close };
}

/** Worded as in a run. It is the call's own fault, so a client's breaker does not count it. */
const refusal = (name: string, failure: Failure) =>
  new LlmRecoverableError(textOf(failureMessage({ id: name, name }, failure)));

const describe = ({ name, tool, schema, origin }: ToolProfile): ListedTool => ({
  name,
  description: tool.description,
  inputSchema: schema as ListedTool["inputSchema"],
  annotations: { readOnlyHint: origin ? origin.hints.readOnlyHint : true },
});

/** The `read_evidence` of a run, on the shelf in place of a journal. */
function readerOf(shelf: Shelf, maxChars: number) {
  const { name, description, schema } = readEvidenceTool;
  const reader = tool(({ id, ...range }) => excerpt(shelf.read(id), { ...range, maxChars }), {
    name,
    description,
    schema,
  });
  return withMeta(reader, { ...metaOf(readEvidenceTool) });
}
