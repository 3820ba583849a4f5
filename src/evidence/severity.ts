export const SEVERITIES = ["debug", "info", "warning", "error", "fatal"] as const;
export type Severity = (typeof SEVERITIES)[number];

const LEVELS: Readonly<Record<Severity, string>> = {
  debug: "trace debug dbg trc verbose fine finer finest d v 10 20",
  info: "info inf information informational notice note log normal system i 30",
  warning: "warn warning wrn w 40 警告",
  error: "error err eror erro severe fail failure e 50 错误",
  fatal: "fatal ftl crit critical alert emerg emergency panic f 60",
};
export const levelsOf = (severity: Severity) => LEVELS[severity].split(" ");
const SEVERITY_BY_LEVEL = new Map(
  SEVERITIES.flatMap((severity) => levelsOf(severity).map((level) => [level, severity] as const)),
);

/** The severity that a log level stands for, be it a word, a letter or one of pino's numbers. */
export function severityOfLevel(level: string): Severity | undefined {
  return SEVERITY_BY_LEVEL.get(level.toLowerCase());
}

/** The number at which each of `SEVERITIES` after "debug" begins. Syslog counts downwards. */
const SCALES = {
  syslog: [6, 4, 3, 2],
  otlp: [9, 13, 17, 21],
  python: [20, 30, 40, 50],
  pino: [30, 40, 50, 60],
  monolog: [200, 300, 400, 500],
} as const;
export type LevelScale = keyof typeof SCALES;

/** The severity of a level that is a number. Where nothing names the scale, the number's size tells it. */
export function severityOfNumber(
  level: number,
  scale: LevelScale = level < 8 ? "syslog" : level < 100 ? "pino" : "monolog",
): Severity | undefined {
  // OTLP's zero means that no level was given.
  if (!Number.isInteger(level) || level < (scale === "otlp" ? 1 : 0)) return undefined;
  return SEVERITIES[SCALES[scale].filter((start) => (scale === "syslog" ? level <= start : level >= start)).length];
}

/** The severity of a level that may be a word or a number. */
export const severityOf = (level: string, scale?: LevelScale): Severity | undefined =>
  /^\d+$/.test(level) ? severityOfNumber(Number(level), scale) : severityOfLevel(level);

export const isError = (severity: Severity | undefined): boolean => severity === "error" || severity === "fatal";

const FATAL =
  /\b(?:fatal|panic(?:ked)?|segfault|segmentation fault|sig(?:segv|abrt|kill|bus)|core dumped|out of memory|oom(?:[- _]?kill\w*)?|no space left|deadlock\w*|corrupt\w*)\b|outofmemory|stackoverflowe|crashloop|内存溢出|崩溃|死锁/i;
// What went wrong, as opposed to the bare report that something did.
const CAUSE =
  /\b(?:refused|denied|forbidden|unauthori[sz]ed|timed out|time-?out|deadline|unreachable|unschedulable|no such|no route|not (?:found|permitted|allowed|responding)|stopped \w+ing|does not exist|reset by peer|broken|killed|evicted|exceed(?:ed|s)|exhausted|insufficient|too many|expired|violat\w+|read-only file|(?:disk|queue|pool|is) full)\b|超时|拒绝/i;
const ERROR =
  /\b(?:err(?:ors?)?|fail(?:s|ed|ing|ures?)?|exception|traceback|unable|cannot|can't|could ?n[o']t|unavailable|unhealthy|not ready|crash\w*|abort\w*|invalid|illegal|reject\w+|back-?off)\b|错误|失败|异常|无法/i;
const ERROR_NAME =
  /[a-zA-Z](?:Error|Exception|BackOff)\b|\b(?:Failed|Err)[A-Z]|NotReady|(?:[Ss]tatus(?:_?[Cc]ode)?"?[=:] ?|HTTP\/[\d.]+"? )5\d\d\b|\bE(?:CONN[A-Z]+|TIMEDOUT|NOENT|NOTFOUND|ACCES|NOSPC|MFILE)\b/;
const WARNING =
  /\b(?:warn(?:ing)?|retry(?:ing)?|slow|lost|missing|unknown|unexpected\w*|stopped|terminat(?:ed|ing)|disconnected|dropp(?:ed|ing)|throttl\w+|overflow|table full|flooding|degraded|stuck|stalled|blocked|pending|mismatch\w*|bad|down|firing|inactive|dead|restart(?:ed|ing)|didn't|too (?:low|high|long|large))\b|警告|重试/i;
// Settings and empty counters name trouble without reporting any: timeout=5s, "errors": 0, 0 failed.
const NO_TROUBLE =
  /\b(?:err(?:ors?)?|fail(?:ed|ures?)|exception|warnings?|unavailable|dropped)\\?"?\s{0,20}[=:]\s{0,20}\\?"?(?:0(?![\w./])|null|<?nil|<?none|false|\[\]|\\?"(?![\w\\]))|(?<![\w.:/])(?:0|no|without|max) (?:errors?|fail\w+|warnings?|unavailable)|(?:time-?out|deadline|back-?off|retry|#failure)"? ?[=:] ?"?\d|\w[./-](?:error|err|timeout|unreachable)\b(?!:)|(?:--|-XX:\+?)[\w-]{1,60}(?:=\S{1,60})?|lost\+found|\b(?:terminated|stopped|disconnected) (?:with success|successfully|normally|gracefully)/gi;

/** How much trouble the words of `text` report: 0 none, 1 a warning, 2 an error, 3 a crash. */
export function troubleIn(text: string): number {
  return troubleInWords(text) && troubleInWords(text.replace(NO_TROUBLE, " "));
}

function troubleInWords(text: string): number {
  if (FATAL.test(text)) return 3;
  if (ERROR.test(text) || CAUSE.test(text) || ERROR_NAME.test(text)) return 2;
  return WARNING.test(text) ? 1 : 0;
}

/** Whether `text` says why something failed: "connection refused" does, "request failed" does not. */
export function namesCause(text: string): boolean {
  const reported = text.replace(NO_TROUBLE, " ");
  return CAUSE.test(reported) || FATAL.test(reported);
}

const ANY_ERROR = new RegExp(`${FATAL.source}|${ERROR.source}|${CAUSE.source}|error|exception`, "gi");

/** Where the next word that reports an error starts, or -1. */
export function nextTrouble(text: string, from: number): number {
  ANY_ERROR.lastIndex = from;
  return ANY_ERROR.exec(text)?.index ?? -1;
}

export function countTroubles(text: string): number {
  return text.match(ANY_ERROR)?.length ?? 0;
}
