import { HumanMessage } from "@langchain/core/messages";
import { isBubbleUp } from "../../runtime/langchain/langgraph.js";
import { callsOf } from "../../runtime/messages.js";
import { type Middleware, runOf } from "../../runtime/middleware.js";
import { lastRunOf, stateSchema } from "../state.js";
import { formFor, SHORT_FORM_SCHEMA } from "./form.js";
import { answerOf } from "./parse.js";
import { isSmall } from "./small-models.js";

const NAME = "answer";
const REMINDER = "Code could not read that answer.";
const CONSTRAINED = { type: "json_schema", json_schema: { name: "report", schema: SHORT_FORM_SCHEMA } };

/**
 * Gives the model the prompt that the first look wrote, and asks once more for an answer that misses the form. Left free,
 * a model gives the same answer again, so that request is held to JSON, and a small model's to the form itself.
 */
export const answerMiddleware: Middleware = {
  name: NAME,
  leavesCallsAlone: true,
  stateSchema,
  async wrapModelCall(given, handler) {
    const request = { ...given, systemPrompt: String(given.state.instructions) };
    const last = request.messages.at(-1);
    if (last?.type !== "human" || !last.text.startsWith(REMINDER)) return handler(request);
    const response_format = isSmall(request.model) ? CONSTRAINED : { type: "json_object" };
    return handler({ ...request, modelSettings: { ...request.modelSettings, response_format } }).catch((error) => {
      if (request.runtime.signal.aborted || isBubbleUp(error)) throw error;
      return handler(request);
    });
  },
  afterModel: {
    canJumpTo: ["model"],
    async hook({ messages }, runtime) {
      const run = runOf(runtime);
      const { entries } = lastRunOf(run.thread);
      const reply = messages.at(-1);
      if (!reply || callsOf(reply).length > 0 || typeof answerOf(entries) === "object") return;
      const wasReminded = entries.some(
        (entry) => entry.type === "update" && entry.by === NAME && entry.messages?.length,
      );
      if (wasReminded || run.thread.progress.run.wrapUp || run.limitReached()) return;
      const form = formFor(isSmall(await run.setup.model(run.thread.progress.model)));
      return { messages: [new HumanMessage(`${REMINDER} ${form}`)], jumpTo: "model" };
    },
  },
};
