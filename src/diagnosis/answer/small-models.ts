import { AIMessage } from "@langchain/core/messages";
import type { Entry } from "../../journal/entries.js";
import { lacksTools, stripThinking } from "../../models/failures.js";
import { isLocal } from "../../models/local.js";
import { prepare } from "../../runtime/calls/gate.js";
import { callsOf, textOf, withFields } from "../../runtime/messages.js";
import { type Middleware, type ModelRequest, type ModelResponse, runOf } from "../../runtime/middleware.js";
import { type Model, windowOf } from "../../runtime/model/binding.js";
import { lastRunOf } from "../state.js";
import { callsInText } from "./text-calls.js";

const SMALL_WINDOW = 16_384;
/** A small model can do without these tools, and their descriptions take it longer to read than the evidence. */
const FOR_LARGE_MODELS: readonly unknown[] = [
  "run_script",
  "search_runbooks",
  "load_runbook",
  "list_files",
  "read_file",
];
const WITHOUT_TOOLS = "oncall_without_tools";

/** A small model reads slowly and is easily led astray, so it gets less to read and less to choose from. */
export const isSmall = (model: Model): boolean => isLocal(model) || (windowOf(model) ?? Infinity) <= SMALL_WINDOW;

/** Whether the model of these entries turned out to have no tools. */
export const hadNoTools = (entries: readonly Entry[]): boolean =>
  entries.some(
    (entry) => entry.type === "reply" && entry.messages?.some((one) => WITHOUT_TOOLS in one.response_metadata),
  );

/** Goes on without tools when a model has none, and makes the reads that a model wrote as text. */
export const smallModelsMiddleware: Middleware = {
  name: "small_models",
  leavesCallsAlone: true,
  async wrapModelCall(request, handler) {
    async function withoutTools() {
      const systemPrompt = `${request.systemPrompt}\n\nYou have no tools. Answer from the first look.`;
      const reply = await handler({ ...request, tools: [], systemPrompt });
      if (!AIMessage.isInstance(reply)) return reply;
      return withFields(reply, { response_metadata: { ...reply.response_metadata, [WITHOUT_TOOLS]: true } });
    }
    if (hadNoTools(lastRunOf(runOf(request.runtime).thread).entries)) return withoutTools();
    const withheld = isSmall(request.model) ? FOR_LARGE_MODELS : [];
    const tools = request.tools.filter(({ name }) => !withheld.includes(name));
    try {
      return await recoverReads(request, await handler({ ...request, tools }));
    } catch (error) {
      if (tools.length > 0 && lacksTools(error)) return withoutTools();
      throw error;
    }
  },
};

/** Makes calls of those that a model wrote as text. Such text can be a quote or an example, so it never starts a write. */
async function recoverReads({ runtime, tools }: ModelRequest, reply: ModelResponse): Promise<ModelResponse> {
  if (!AIMessage.isInstance(reply) || callsOf(reply).length > 0 || tools.length === 0) return reply;
  const { profiles } = runOf(runtime).tools;
  const reads = [];
  for (const call of callsInText(stripThinking(textOf(reply)))) {
    const profile = profiles.get(call.name);
    // Arguments that do not fit run nothing, and the model is told how to mend them.
    const effect = profile && (await prepare(profile, { id: "", ...call }).catch(() => undefined))?.effect;
    if (effect?.readOnly ?? profile?.meta.readOnly === true) reads.push({ ...call, type: "tool_call" as const });
  }
  return reads.length > 0 ? withFields(reply, { content: "", tool_calls: reads }) : reply;
}
