import { expect, onTestFailed } from "vitest";
import { clientOf, until } from "../../service/support.js";
import { scratchFolder, startCli } from "../../support/cli.js";

export const TOKEN = "the-token-of-the-live-tests";

/** `oncall serve` as a process of its own, on the scripted OpenAI server `model`. */
export async function startServe(model, config, env = {}) {
  const cwd = scratchFolder({ "oncall.yaml": JSON.stringify({ model: "openai:scripted", ...config }) });
  const {
    child,
    output,
    ended: exited,
  } = startCli(["serve", "--port", String(config.service?.port ?? 0)], {
    cwd,
    env: { ONCALL_TOKEN: TOKEN, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "test-key", ...env },
  });
  onTestFailed(() => console.error(output.stderr));
  await until(() => expect(output.stdout, output.stderr).toContain("Listening"), 60_000);
  return { child, output, exited, ...clientOf(/http\S+/.exec(output.stdout)[0], TOKEN) };
}

/** What a request says besides its system prompt. */
export const textOf = ({ messages }) => JSON.stringify(messages.slice(1));
