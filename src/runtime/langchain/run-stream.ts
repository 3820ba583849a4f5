import { IterableReadableStream } from "@langchain/core/utils/stream";
import { UserFixableError } from "../../util/errors.js";
import type { StreamOptions } from "./stream.js";

/**
 * `streamEvents` v3. LangGraph makes its run object of our chunks, and LangChain's transformers add `toolCalls` and
 * `subagents` to it.
 */
export async function openRunStream(
  stream: (options: StreamOptions, signal: AbortSignal) => AsyncIterable<unknown>,
  transformers: readonly unknown[],
  encoding: StreamOptions["encoding"],
): Promise<unknown> {
  const { createGraphRunStream, STREAM_EVENTS_V3_MODES: streamMode } = await import("@langchain/langgraph").catch(
    (cause) => {
      throw new UserFixableError("streamEvents v3 needs LangGraph. Run npm install @langchain/langgraph.", { cause });
    },
  );
  const langchain = await import("langchain").catch(() => undefined);
  const stock = langchain ? [langchain.createToolCallTransformer([]), langchain.createSubagentTransformer([])] : [];
  // It needs a part of core that older versions lack.
  const { ProtocolMessagesHandler: protocol } = await import("./protocol-messages.js");
  const controller = new AbortController();
  type Given = Parameters<typeof createGraphRunStream>;
  const chunks = stream({ streamMode, subgraphs: true, protocol }, controller.signal) as Given[0];
  const run = createGraphRunStream(chunks, [...stock, ...transformers] as Given[1], controller);
  if (!encoding) return run;

  async function* encoded() {
    const frame = (name: string, data: unknown) =>
      new TextEncoder().encode(`event: ${name}\ndata: ${JSON.stringify(data)}\n\n`);
    try {
      for await (const { method, params } of run)
        yield frame([method, ...params.namespace].join("|"), params.data ?? {});
    } catch (error) {
      yield frame("error", { message: String(error) });
    } finally {
      run.abort();
    }
  }
  return IterableReadableStream.fromAsyncGenerator(encoded());
}
