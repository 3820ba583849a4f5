import { setTimeout as sleep } from "node:timers/promises";
import { causeChain, classifyError, type ErrorKind, errorOfKind, messageOf, UserFixableError } from "../util/errors.js";
import { isOverflow, lacksTools, statusOf } from "./failures.js";
import { patience } from "./patience.js";
import type { Provider } from "./provider.js";
import { isSilence } from "./transport.js";

const MAX_WAIT_MS = 60_000;
const QUICK_WAITS_MS = [500, 1_000, 2_000];

interface Verdict {
  kind: ErrorKind;
  /** Follows the model's name. */
  what: string;
  fix: string;
  /** One wait for each retry, used where the provider names none. */
  waitsMs?: readonly number[];
}

/** Runs `attempt` again while its failure may pass and the run can wait. This is the only layer of retries. */
export async function withRetries<Result>(
  attempt: () => Promise<Result>,
  provider: Provider,
  { signal, maxRetries }: { signal?: AbortSignal | null | undefined; maxRetries?: number },
): Promise<Result> {
  const { deadline = Number.POSITIVE_INFINITY, onWait } = patience.getStore() ?? {};
  for (let retries = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      const { what, waitsMs = [] } = judge(error, provider);
      const backOff = waitsMs.slice(0, maxRetries)[retries];
      if (backOff === undefined || headerOf(error, "x-should-retry") === "false") throw explainFailure(error, provider);

      const askedMs = askedWaitMs(error);
      const waitMs = askedMs ?? backOff * (1 - Math.random() / 4);
      const seconds = `${Number((waitMs / 1000).toFixed(1))} s`;
      if (waitMs > MAX_WAIT_MS || Date.now() + waitMs >= deadline) {
        const asked = askedMs === undefined ? "" : ` It asks for a wait of ${seconds}, longer than the run can afford.`;
        throw explainFailure(error, provider, asked);
      }
      onWait?.(`${nameOf(provider)} ${what}. Trying again in ${seconds} (${retries + 1} of ${waitsMs.length}).`);
      await sleep(waitMs, undefined, { signal: signal ?? undefined }).catch(() => signal?.throwIfAborted());
    }
  }
}

/** One line with the cause and the fix, of the class that fits. The provider's `status` stays readable on it. */
export function explainFailure(failure: unknown, provider: Provider, remark = ""): Error {
  const { kind, what, fix } = judge(failure, provider);
  const status = statusOf(failure);
  // The wrappers around it only say "Connection error" and "fetch failed".
  const cause = causeChain(failure).at(-1) ?? failure;
  if (cause instanceof Error && "lc_error_code" in cause)
    cause.message = cause.message.replace(/\s+Troubleshooting URL.*/s, "");
  const detail = provider.hideSecrets(messageOf(cause)).replace(/\s+/g, " ");
  const error = errorOfKind(kind, `${nameOf(provider)} ${what} (${detail}).${remark} ${fix}`.trimEnd(), { cause });
  return status === undefined ? error : Object.assign(error, { status });
}

function judge(error: unknown, provider: Provider): Verdict {
  const { name, api, baseUrl, baseUrlSetting, keySetting, quotaCodes } = provider;
  const status = statusOf(error);
  const complaint = messageOf(error);
  const urlAdvice = `Check ${baseUrlSetting}, which is ${baseUrl}.`;
  const later = "Try again later, or name another model.";
  // Our own error, such as for a key that is gone from its file, names its fix already.
  if (causeChain(error).at(-1) instanceof UserFixableError)
    return { kind: "user_fixable", what: "was not asked", fix: "" };
  if (isSilence(error)) {
    const what = `was silent for ${provider.maxSilenceMs / 1000} s`;
    const fix = `If it is only slow, raise providers.${name}.maxSilenceMs.`;
    // A local server would begin its slow reading all over again.
    return { kind: "transient", what, fix, waitsMs: provider.local ? [] : QUICK_WAITS_MS };
  }
  if (causeChain(error).some((link) => link.name === "CredentialsProviderError")) {
    const fix = `Set ${keySetting}, or give the AWS SDK credentials, such as with AWS_PROFILE or a role.`;
    return { kind: "user_fixable", what: "has no credentials", fix };
  }
  if (isOverflow(error)) {
    const limit = status === 429 ? "limit of tokens a minute" : "window";
    const fix = `Set providers.${name}.contextWindow to the model's ${limit}, so that the history is compacted in time.`;
    return { kind: "llm_recoverable", what: `was sent more than fits its ${limit}`, fix };
  }
  if (lacksTools(error)) {
    const fix = "Name a model that can, or start its server with tool calls turned on.";
    return { kind: "user_fixable", what: "cannot call tools", fix };
  }
  if (api === "chat" && status !== undefined && status < 500 && /v1\/responses|Responses API/.test(complaint)) {
    return { kind: "user_fixable", what: "needs the Responses API", fix: `Set providers.${name}.api to responses.` };
  }
  if (
    status === 402 ||
    /credit balance is too low/i.test(complaint) ||
    causeChain(error).some(({ code }) => quotaCodes.includes(String(code)))
  ) {
    return {
      kind: "user_fixable",
      what: "has no balance or quota left",
      fix: "Top up the account, or name another model.",
    };
  }
  // Gemini answers 400 to a bad key.
  if (status === 401 || status === 403 || /API key not valid|pass a valid API key/i.test(complaint)) {
    const fix =
      api === "bedrock"
        ? `Check that ${keySetting} or the AWS credentials may invoke this model in ${provider.region}.`
        : `Check that ${keySetting} holds a key for ${baseUrl}.`;
    return { kind: "user_fixable", what: "refused the key", fix };
  }
  if (status === 404)
    return { kind: "user_fixable", what: "was not found", fix: `Check the model's name. ${urlAdvice}` };
  if (status === 429)
    return { kind: "transient", what: "is rate limited", fix: later, waitsMs: [1_000, 4_000, 16_000] };
  if (status !== undefined && status < 400)
    return { kind: "user_fixable", what: "gave no chat completion", fix: urlAdvice };
  if (status !== undefined && status < 500 && status !== 408 && status !== 409) {
    const fix = `Check that the model can call tools, and any providers.${name}.body in the config.`;
    return { kind: "user_fixable", what: "refused the request", fix };
  }
  const kind = status === undefined ? classifyError(causeChain(error).at(-1)) : "transient";
  const neverConnected = causeChain(error).some(({ message }) => message === "fetch failed");
  if (kind === "transient" || !neverConnected) {
    return { kind: "transient", what: "failed", fix: later, waitsMs: QUICK_WAITS_MS };
  }
  if (kind === "user_fixable") {
    return { kind, what: "cannot be reached", fix: `${urlAdvice} For a private certificate, set NODE_EXTRA_CA_CERTS.` };
  }
  return { kind: "tool_unavailable", what: "cannot be reached", fix: `Is the server up? ${urlAdvice}`, waitsMs: [300] };
}

/** `Retry-After`, unless it is negative, in the past or unreadable. Gemini names its wait in the message. */
function askedWaitMs(error: unknown): number | undefined {
  const after = headerOf(error, "retry-after") ?? /retry in ([\d.]+)s/i.exec(messageOf(error))?.[1] ?? "";
  const date = after.endsWith("GMT") ? Date.parse(after) - Date.now() : Number.NaN;
  const number = (text = "") => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : Number.NaN);
  return [number(headerOf(error, "retry-after-ms")), number(after) * 1000, date].find((waitMs) => waitMs >= 0);
}

function headerOf(error: unknown, name: string): string | undefined {
  const headers = causeChain(error).find((link) => link.headers instanceof Headers)?.headers as Headers | undefined;
  return headers?.get(name) ?? undefined;
}

const nameOf = ({ name, model }: Provider) => `The model ${name}:${model}`;
