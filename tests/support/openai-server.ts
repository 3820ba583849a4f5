import { onTestFinished } from "vitest";
import { type Script, type ServerOptions, serveOpenAi } from "./openai-core.js";

/**
 * A scripted OpenAI server for one test. It closes with the test, and fails it if the script threw or ran out,
 * since the code under test may swallow the error that it was sent.
 */
export async function startOpenAiServer(script: Script, options?: ServerOptions) {
  const server = await serveOpenAi(script, options);
  onTestFinished(async () => {
    await server.close();
    if (server.faults.length > 0) throw server.faults[0];
  });
  return server;
}
