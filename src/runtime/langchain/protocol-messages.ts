import { PassThrough } from "node:stream";
import { convertChunksToEvents } from "@langchain/core/language_models/compat";
import type { BaseMessage } from "@langchain/core/messages";
import { ChatGenerationChunk, type LLMResult } from "@langchain/core/outputs";
import { type MessageSpan, MessagesHandler } from "./stream-handlers.js";

/**
 * Mode `messages` for `streamEvents` v3. The model streams chunks as ever, which keeps our strict reading of its calls,
 * and core turns them into the protocol's events.
 */
export class ProtocolMessagesHandler extends MessagesHandler {
  readonly #streams = new Map<string, { chunks: PassThrough; done: Promise<void> }>();

  override async handleLLMEnd(output: LLMResult, runId: string): Promise<void> {
    super.handleLLMEnd(output, runId);
    await this.#close(runId);
  }

  override handleLLMError(_error: unknown, runId: string): Promise<void> {
    return this.#close(runId);
  }

  protected override send(message: BaseMessage, span: MessageSpan, runId: string): void {
    const push = (event: object) =>
      this.scope.push([span.namespace, "messages", [event, { ...span.metadata, run_id: runId }]]);
    // A tool's result is in mode `tools`.
    if (!span.streamedAs) return void (message.type === "tool" || eventsOf(message).forEach(push));
    let stream = this.#streams.get(runId);
    if (!stream) {
      const chunks = new PassThrough({ objectMode: true });
      const convert = async () => {
        for await (const event of convertChunksToEvents(chunks)) push(event);
      };
      stream = { chunks, done: convert() };
      stream.done.catch(() => {});
      this.#streams.set(runId, stream);
    }
    stream.chunks.write(
      new ChatGenerationChunk({ message: message as ChatGenerationChunk["message"], text: message.text }),
    );
  }

  async #close(runId: string): Promise<void> {
    const stream = this.#streams.get(runId);
    this.#streams.delete(runId);
    stream?.chunks.end();
    await stream?.done;
  }
}

/** The events of a message that was not streamed. */
function eventsOf(message: BaseMessage): object[] {
  const { id, type, content, response_metadata: responseMetadata } = message;
  const blocks = typeof content !== "string" ? content : content ? [{ type: "text", text: content }] : [];
  const usage = Reflect.get(message, "usage_metadata");
  return [
    { event: "message-start", id, ...(type !== "ai" && { role: type }) },
    ...blocks.flatMap((block, index) => {
      const field = block.type === "text" || block.type === "reasoning" ? block.type : undefined;
      const text = field && Reflect.get(block, field);
      return [
        { event: "content-block-start", index, content: field ? { type: field, [field]: "" } : block },
        ...(text ? [{ event: "content-block-delta", index, delta: { type: `${field}-delta`, [field]: text } }] : []),
        { event: "content-block-finish", index, content: block },
      ];
    }),
    { event: "message-finish", ...(usage && { usage }), responseMetadata },
  ];
}
