import { z } from "zod";
import { UserFixableError } from "../util/errors.js";

/** A positive whole number, or `Infinity` for no limit. */
const bound = (least = 1) =>
  z.custom<number>(
    (value) => value === Number.POSITIVE_INFINITY || (Number.isInteger(value) && Number(value) >= least),
    `must be a whole number of at least ${least}`,
  );

export const limitsSchema = z
  .strictObject({
    /** Model calls before the wrap-up turn. */
    maxSteps: bound(),
    /** Input and output tokens of the run and all below it. */
    maxTokens: bound(),
    /** Needs `prices`. */
    maxCostUsd: z.number().positive(),
    maxDurationMs: bound(),
    /** Tool calls at once. */
    maxParallel: bound(),
    /** Sub-agents at once. */
    maxDelegates: bound(),
    toolTimeoutMs: bound(),
    /** Failures in a row after which a tool is no longer called in this run. 0 or less turns the breaker off. */
    breakerThreshold: z.number().int(),
    /** The size of one result as the model sees it, the notice of what was left out included. */
    maxResultChars: bound(),
    maxResultLines: bound(),
    /** The size of a request at which older rounds are compacted, unless 80% of the model's window is less. */
    compactAtChars: bound(1_000),
    /** Output tokens of the wrap-up turn, and of a summary. */
    wrapUpTokens: bound(),
    /** Time for the wrap-up turn, and for a summary. */
    wrapUpTimeoutMs: bound(),
    /** How long a request for approval, and the approval, hold. */
    approvalTimeoutMs: bound(),
  })
  .partial();

export type Limits = z.infer<typeof limitsSchema>;

const usdPerMillionTokens = z.number().nonnegative();

/** US dollars for a million tokens, by model name. A name also covers its dated releases; `*` covers any model. */
export const pricesSchema = z.record(
  z.string(),
  z.strictObject({
    input: usdPerMillionTokens,
    output: usdPerMillionTokens,
    cachedInput: usdPerMillionTokens.optional(),
    cacheWrite: usdPerMillionTokens.optional(),
  }),
);

export type Prices = z.infer<typeof pricesSchema>;

const NONE = Number.POSITIVE_INFINITY;

export const DEFAULT_LIMITS: Required<Limits> = {
  maxSteps: 20,
  maxTokens: NONE,
  maxCostUsd: NONE,
  maxDurationMs: NONE,
  maxParallel: 8,
  maxDelegates: 2,
  toolTimeoutMs: 300_000,
  breakerThreshold: 3,
  maxResultChars: 16_000,
  maxResultLines: NONE,
  compactAtChars: 80_000,
  wrapUpTokens: 2_000,
  wrapUpTimeoutMs: 30_000,
  approvalTimeoutMs: 900_000,
};

/** Checks a program's `limits` and `prices`, and returns the limits that it set. */
export function checkLimits(limits: Limits = {}, prices?: Prices): Limits {
  const parsed = z.object({ limits: limitsSchema, prices: pricesSchema.optional() }).safeParse({ limits, prices });
  const [issue] = parsed.error?.issues ?? [];
  if (issue) {
    const known = issue.code === "unrecognized_keys" && issue.path[0] === "limits";
    const fix = known ? ` The limits are: ${Object.keys(DEFAULT_LIMITS).join(", ")}.` : "";
    throw new UserFixableError(`${issue.path.join(".")}: ${issue.message}.${fix}`);
  }
  if (limits.maxCostUsd !== undefined && Object.keys(prices ?? {}).length === 0) {
    throw new UserFixableError(
      'limits.maxCostUsd needs prices, in US dollars for a million tokens: prices: { "MODEL": { input: 2, output: 8 } }.',
    );
  }
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}

/** `limits`, with none above the same limit of `ceiling`. */
export function lowered<Given extends Limits>(limits: Given, ceiling: Limits): Given {
  // A breaker is off at 0.
  const heightOf = (value = 0) => (value > 0 ? value : NONE);
  const lower = Object.entries(ceiling).filter(
    ([key, value]) => heightOf(value) < heightOf(limits[key as keyof Limits]),
  );
  return { ...limits, ...Object.fromEntries(lower) };
}
