import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { DiagnoserOptions } from "../diagnosis/options.js";
import { redact } from "../evidence/redact.js";
import { withOutputLimit } from "../models/output-limit.js";
import type { AgentEvent } from "../runtime/events.js";
import { within } from "../util/deadline.js";
import { messageOf } from "../util/errors.js";
import type { LastUses, Use } from "./store/last-uses.js";

const PROBE_TIMEOUT_MS = 20_000;
/** The answer takes a few tokens. The rest is room for a model that reasons first. */
const PROBE_TOKENS = 1_000;
/** A model that has answered in this time is not asked again. */
const TRUSTED_MS = 300_000;

/** Judges the model by the runs that use it. It sends a request of its own only when they leave that open. */
export class ModelHealth {
  readonly name: string;
  readonly #options: DiagnoserOptions;
  readonly #uses: LastUses;
  readonly #stopped: AbortSignal;
  /** By run, whether its present call goes to this model, and how its last one failed. */
  readonly #runs = new Map<string | undefined, { isOurs: boolean; failure?: string | undefined }>();
  #probing: Promise<void> | undefined;

  constructor(options: DiagnoserOptions, uses: LastUses, stopped: AbortSignal) {
    this.name = typeof options.model === "string" ? options.model : "custom:model";
    this.#options = options;
    this.#uses = uses;
    this.#stopped = stopped;
  }

  /** A failure counts once its run has ended, because only then is it known whether the run was cancelled or got over it. */
  observe(event: AgentEvent): void {
    if (event.delegate) return;
    const run = this.#runs.get(event.threadId);
    if (event.type === "model_start") {
      // A fork may have chosen another model.
      const isOurs = typeof this.#options.model !== "string" || this.name.endsWith(event.model ?? "");
      this.#runs.set(event.threadId, { isOurs });
    } else if (event.type === "model_end" && run?.isOurs) {
      run.failure = event.error;
      if (!event.error) void this.#uses.record(this.name);
    } else if (event.type === "run_end") {
      this.#runs.delete(event.threadId);
      if (run?.failure && event.run.stopReason !== "aborted")
        void this.#uses.record(this.name, { failure: run.failure });
    }
  }

  /**
   * Tries a model that is down again, unless it was tried within `freshMs`. That costs tokens once, when it is back.
   * If `isAsked` it waits for the outcome, and also tries a model that has not answered lately.
   */
  async read(freshMs: number, isAsked: boolean): Promise<Use | undefined> {
    const use = await this.#uses.read(this.name);
    const age = Date.now() - (use?.at ?? 0);
    const isDue = use?.failure ? age > (use.isProbe || !isAsked ? freshMs : -1) : isAsked && age > TRUSTED_MS;
    if (!isDue) return use;
    this.#probing ??= this.#probe().finally(() => {
      this.#probing = undefined;
    });
    return isAsked ? this.#probing.then(() => this.#uses.read(this.name)) : use;
  }

  async #probe(): Promise<void> {
    const { model, resolveModel } = this.#options;
    const timeoutError = () => new Error(`It gave no reply in ${PROBE_TIMEOUT_MS / 1000} s.`);
    const failure = await within(
      { timeoutMs: PROBE_TIMEOUT_MS, signal: this.#stopped, timeoutError },
      async (signal) => {
        const resolved = typeof model === "string" ? await resolveModel?.(model) : model;
        const options = { signal, maxRetries: 0 };
        await withOutputLimit(resolved as BaseChatModel, PROBE_TOKENS).invoke("Reply with OK.", options);
        return undefined;
      },
    ).catch((error) => redact(messageOf(error)));
    if (!this.#stopped.aborted) await this.#uses.record(this.name, { failure, isProbe: true });
  }
}
