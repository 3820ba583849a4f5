import { inspect } from "node:util";

/** What kind of failure it was. The kind alone decides about retries, breakers and who is told. */
export type ErrorKind = (typeof ERROR_KINDS)[number];

export const ERROR_KINDS = [
  "transient",
  "llm_recoverable",
  "tool_unavailable",
  "user_fixable",
  "code_bug",
  "unexpected",
] as const;

// A registered symbol, so that the kind is still found when two copies of this package are installed.
const KIND = Symbol.for("oncall-harness.errorKind");

export abstract class HarnessError extends Error {
  abstract readonly kind: ErrorKind;

  get [KIND](): ErrorKind {
    return this.kind;
  }
}

/** Likely to pass by itself. A read is retried twice, a write never. */
export class TransientError extends HarnessError {
  override name = "TransientError";
  readonly kind = "transient";
}

/** The call's own fault, such as a bad query. The model can mend it, so it does not count toward the breaker. */
export class LlmRecoverableError extends HarnessError {
  override name = "LlmRecoverableError";
  readonly kind = "llm_recoverable";
}

/** The backend is down. Becomes a blind spot in the report. */
export class ToolUnavailableError extends HarnessError {
  override name = "ToolUnavailableError";
  readonly kind = "tool_unavailable";
}

/** Only the operator can mend it. The message names the cause and the fix. */
export class UserFixableError extends HarnessError {
  override name = "UserFixableError";
  readonly kind = "user_fixable";
}

/** A fault in the code. Logged with its stack. */
export class CodeBugError extends HarnessError {
  override name = "CodeBugError";
  readonly kind = "code_bug";
}

/** The request went out and no reply came back, so a write may or may not have happened. */
export class NoReplyError extends TransientError {
  override name = "NoReplyError";
}

const KIND_BY_CODE: Readonly<Record<string, ErrorKind>> = {
  ETIMEDOUT: "transient",
  ECONNRESET: "transient",
  ECONNABORTED: "transient",
  EPIPE: "transient",
  EAI_AGAIN: "transient",
  EBUSY: "transient",
  UND_ERR_SOCKET: "transient",
  UND_ERR_CONNECT_TIMEOUT: "transient",
  UND_ERR_HEADERS_TIMEOUT: "transient",
  UND_ERR_BODY_TIMEOUT: "transient",
  ECONNREFUSED: "tool_unavailable",
  ENOTFOUND: "tool_unavailable",
  EHOSTUNREACH: "tool_unavailable",
  ENETUNREACH: "tool_unavailable",
  ENOENT: "llm_recoverable",
  ENOTDIR: "llm_recoverable",
  EISDIR: "llm_recoverable",
  EACCES: "user_fixable",
  EPERM: "user_fixable",
  ENOSPC: "user_fixable",
  CERT_HAS_EXPIRED: "user_fixable",
  DEPTH_ZERO_SELF_SIGNED_CERT: "user_fixable",
  SELF_SIGNED_CERT_IN_CHAIN: "user_fixable",
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: "user_fixable",
};

const KIND_BY_NAME: Readonly<Record<string, ErrorKind>> = {
  TimeoutError: "transient",
  ZodError: "llm_recoverable",
  TypeError: "code_bug",
  ReferenceError: "code_bug",
  RangeError: "code_bug",
};

/** In order: a dead backend's message often also says "invalid" or "not found". */
const KIND_BY_TEXT: readonly (readonly [RegExp, ErrorKind])[] = [
  [
    /econnrefused|enotfound|connection refused|no such host|unreachable|no route to host|not connected|connection closed|fetch failed|(unable|failed) to connect|(could not|cannot) connect|拒绝连接|连接被拒绝|无法连接/i,
    "tool_unavailable",
  ],
  [
    /timed? ?out|deadline exceeded|econnreset|connection reset|socket hang up|too many requests|rate limit|temporar|service unavailable|bad gateway|(http|status|code)\W{0,3}(408|429|5\d\d)\b|超时|限流/i,
    "transient",
  ],
  [
    /unauthori[sz]ed|forbidden|permission denied|api key|credential|authenticat|(http|status|code)\W{0,3}40[123]\b|未授权|权限不足/i,
    "user_fixable",
  ],
  [
    /invalid|bad[ _](request|data)|parse error|syntax error|not found|no such|does not exist|enoent|unknown (tool|field|argument|flag)|required|must be|validation|outside allowed|(http|status|code)\W{0,3}4\d\d\b|参数|不存在/i,
    "llm_recoverable",
  ],
  // A refusal shows that the tool works.
  [
    /declined|rejected|refused|insufficient (funds|balance|stock|credit)|not (allowed|permitted|eligible|enough)|already (exists|been|\w+ed\b)|out of stock|sold out|fully booked|has expired|exceeds|conflict|duplicate|余额不足|库存不足|已存在|不允许/i,
    "llm_recoverable",
  ],
];

/** Tells what kind of failure `error` is: by its class, then by `code`, `status` and `cause`, and by its text last. */
export function classifyError(error: unknown): ErrorKind {
  const chain = causeChain(error);
  for (const kindOf of [kindByClass, kindByFields, kindByName]) {
    for (const link of chain) {
      const kind = kindOf(link);
      if (kind) return kind;
    }
  }
  const text = messageOf(error);
  return KIND_BY_TEXT.find(([pattern]) => pattern.test(text))?.[1] ?? "unexpected";
}

/** An error of the class that stands for `kind`, for kinds that arrive as data, such as from an MCP server. */
export function errorOfKind(kind: ErrorKind, message: string, options?: ErrorOptions): Error {
  const ErrorClass = {
    transient: TransientError,
    llm_recoverable: LlmRecoverableError,
    tool_unavailable: ToolUnavailableError,
    user_fixable: UserFixableError,
    code_bug: CodeBugError,
    unexpected: Error,
  }[kind];
  return new ErrorClass(message, options);
}

/** For the failed import of an optional peer: throws an error that says how to install it. */
export const missingPeer = (neededBy: string, name: string) => (cause: unknown) => {
  // In CommonJS the code has no `ERR_` before it.
  if (!causeChain(cause).some(({ code }) => String(code).endsWith("MODULE_NOT_FOUND"))) throw cause;
  const fix = `Run npm install ${name} where oncall-harness is installed, with -g if that is global.`;
  throw new UserFixableError(`${neededBy} needs a package that is not installed. ${fix}`);
};

/** The text of anything that can be thrown, with the causes that add to it, and without stack frames. */
export function messageOf(error: unknown): string {
  let text = "";
  for (const link of causeChain(error)) {
    const own = typeof link.message === "string" ? link.message : "";
    if (!text.includes(own)) text = text ? `${text}: ${own}` : own;
  }
  const fallback = () => (error instanceof Error ? error.name : typeof error === "string" ? error : inspect(error));
  return (text || fallback()).replace(/\n[ \t]+at .*/g, "");
}

type ErrorLike = Readonly<Record<PropertyKey, unknown>>;

/** The error and its causes, outermost first. */
export function causeChain(error: unknown): ErrorLike[] {
  const chain: ErrorLike[] = [];
  let link = error;
  while (typeof link === "object" && link !== null && !chain.includes(link as ErrorLike)) {
    chain.push(link as ErrorLike);
    link = link instanceof AggregateError ? link.errors[0] : (link as ErrorLike).cause;
  }
  return chain;
}

function kindByClass(error: ErrorLike): ErrorKind | undefined {
  return ERROR_KINDS.find((kind) => kind === error[KIND]);
}

function kindByFields({ code, status, statusCode, response }: ErrorLike): ErrorKind | undefined {
  if (typeof code === "string" && Object.hasOwn(KIND_BY_CODE, code)) return KIND_BY_CODE[code];
  const http = status ?? statusCode ?? (response as ErrorLike | undefined)?.status;
  if (typeof http !== "number" || http < 400) return undefined;
  if (http === 408 || http === 429 || http >= 500) return "transient";
  return [401, 402, 403, 407].includes(http) ? "user_fixable" : "llm_recoverable";
}

function kindByName({ name, message }: ErrorLike): ErrorKind | undefined {
  // fetch reports every network failure as a TypeError.
  if (name === "TypeError" && (message === "fetch failed" || message === "terminated")) return "tool_unavailable";
  return typeof name === "string" && Object.hasOwn(KIND_BY_NAME, name) ? KIND_BY_NAME[name] : undefined;
}
