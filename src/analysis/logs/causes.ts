import type { CauseKind } from "../anomaly.js";

/** A well-known way to fail, recognised by the words that most programs use for it. It only labels what was seen. */
export interface KnownFailure {
  kind: string;
  /** The kind of cause that the words show. A timeout or a failed call shows none. */
  shows?: CauseKind;
  /**
   * Where the fault lies. `store`: a data store turns requests away. `path`: the other side cannot be reached.
   * `callee`: it answers with an error. `resource` and `own`: with the program that logs it.
   */
  side: "store" | "path" | "callee" | "resource" | "own";
  words: RegExp;
  /** Matches the names of the data stores that fail in this way. */
  stores?: RegExp;
  /** It counts at any log level, because programs report it as mere information. */
  atAnyLevel?: true;
  /** What to do about it, given the component's name. */
  advice: string;
}

const SQL = /sql|maria|postgres|percona|(?:^|[-_])(?:pg|db|database)(?:$|[-_\d])|db$/i;
const CACHE = /redis|valkey|keydb|cache/i;

/** The most specific comes first, since one message often holds the words of several. */
const CAUSES: readonly KnownFailure[] = [
  {
    kind: "connections exhausted",
    shows: "connections",
    side: "store",
    words: /too many (?:connections|clients)|connection slots are reserved|max_user_connections/i,
    stores: SQL,
    advice: "See who holds the connections of NAME, and compare their number with its limit.",
  },
  {
    kind: "read-only store",
    shows: "read_only",
    side: "store",
    words: /--(?:super-)?read-only option|in a read-only transaction|database is (?:in )?read.only/i,
    stores: SQL,
    advice: "Check whether NAME was set read-only, or whether writes go to a replica.",
  },
  {
    kind: "store out of memory",
    shows: "memory",
    side: "store",
    words: /OOM command not allowed/,
    stores: CACHE,
    advice: "Compare the memory of NAME with its maxmemory, and find its largest keys.",
  },
  {
    kind: "store cannot save",
    shows: "disk",
    side: "store",
    words: /MISCONF /,
    stores: CACHE,
    advice: "Check the disk that NAME saves to, and its last save (INFO persistence).",
  },
  {
    kind: "read-only store",
    shows: "read_only",
    side: "store",
    words: /READONLY You can't write/,
    stores: CACHE,
    advice: "Check whether NAME has become a replica (INFO replication).",
  },
  {
    kind: "connections exhausted",
    shows: "connections",
    side: "store",
    words: /max number of clients reached/,
    stores: CACHE,
    advice: "See who holds the connections of NAME (CLIENT LIST), and compare their number with maxclients.",
  },
  {
    kind: "pool exhausted",
    shows: "connections",
    side: "resource",
    words:
      /pool (?:\w+ ){0,3}(?:exhausted|timeout|timed out)|Pool(?:Error|Timeout|Exhausted)|QueuePool limit|Connection is not available|(?:acquir|obtain|get)\w* (?:a )?(?:\w+ )?connection (?:from|after|within)|no (?:free|available|idle) connections?/i,
    advice: "Find what holds the connections of NAME's pool: a leak, or slow queries.",
  },
  {
    kind: "lock wait",
    shows: "lock",
    side: "callee",
    words:
      /deadlock (?:detected|found)|DETECTED DEADLOCK|lock wait timeout|lock timeout|(?:still waiting for|acquired) \w+Lock|could not obtain lock|database is locked/i,
    stores: SQL,
    advice: "Find the transaction that holds the lock which NAME reports.",
  },
  {
    kind: "statement timeout",
    shows: "slow_query",
    side: "callee",
    words: /due to statement timeout|max(?:imum statement execution time|_statement_time) exceeded/i,
    stores: SQL,
    advice: "List the running queries of the database (pg_stat_activity, SHOW PROCESSLIST): a lock, or a slow plan?",
  },
  {
    kind: "slow query",
    shows: "slow_query",
    side: "callee",
    words: /duration: [\d.]+ ms +(?:statement|execute|plan)|\bslow query\b|Query_time: /i,
    stores: SQL,
    advice: "Explain the slow statement of NAME (EXPLAIN ANALYZE), and look for a missing index.",
  },
  {
    kind: "disk full",
    shows: "disk",
    side: "resource",
    words:
      /no space left on device|ENOSPC|disk (?:is )?full|disk quota exceeded|read-only file system|(?:high|stage) disk watermark \S+ exceeded|disk resource limit alarm set/i,
    advice: "Check the disks and inodes of NAME: df -h; df -i",
  },
  {
    kind: "out of memory",
    shows: "memory",
    side: "resource",
    words:
      /out ?of ?memory|cannot allocate memory|\bMemoryError|oom-?kill|memory (?:limit|size) (?:of \S+ \w+ )?(?:exceeded|exhausted)|memory resource limit alarm set/i,
    advice: "Compare the memory use of NAME with its limit.",
  },
  {
    kind: "out of file descriptors",
    shows: "connections",
    side: "resource",
    words: /too many open files|EMFILE|worker_connections are not enough/i,
    advice: "Compare the open files of NAME with its limit.",
  },
  {
    kind: "at capacity",
    shows: "overload",
    side: "own",
    words:
      /\b(?:table|queue|backlog) (?:is )?(?:full|overflow)\b|\breached (?:\w+\.)?max_?(?:children|\w*workers|threads|clients)|SYN flooding/i,
    advice: "Compare the load on NAME with the limit that it names: raise the limit, or find what holds the work up.",
  },
  {
    kind: "stalled",
    shows: "stalled",
    side: "own",
    words: /\b(?:blocked for more than|(?:stuck|hung|stalled) for) \d+ ?(?:s|seconds)\b|\b(?:soft|hard) lockup\b/i,
    atAnyLevel: true,
    advice: "Find what the stuck task of NAME waits for: a disk, a lock or a processor.",
  },
  {
    kind: "port in use",
    shows: "config",
    side: "own",
    words: /address already in use|EADDRINUSE|port \d+ (?:was|is) already in use/i,
    advice: "Find what else listens on the port of NAME: ss -ltnp",
  },
  {
    kind: "missing setting",
    shows: "config",
    side: "own",
    words:
      /resolve placeholder|(?:set the|missing|required) (?:\S+ ){0,2}environment variable|environment variable \S+ (?:is )?(?:not set|missing|required)/i,
    advice: "Compare the settings and the environment of NAME with those of its last good version.",
  },
  {
    kind: "upstream down",
    side: "callee",
    words: /is DOWN, reason|has no server available/,
    advice: "Make the proxy's health check of NAME by hand, and read the log of NAME.",
  },
  {
    kind: "bad certificate",
    shows: "certificate",
    side: "path",
    words:
      /cert(?:ificate)?[ _]?(?:has[ _]|is )?expired|expired certificate|x509: |certificate[ _]verify[ _]failed|PKIX path|certificate is invalid|self.signed certificate|unable to (?:verify the first|get local issuer) cert/i,
    advice: "Check the dates and chain of the certificate in the errors of NAME.",
  },
  {
    kind: "wrong credentials",
    shows: "credentials",
    side: "own",
    words:
      /access denied for user|authentication failed|WRONGPASS|NOAUTH|invalid (?:username-)?(?:password|credentials|api.?key)|\b401 (?:Client Error|Unauthorized)/i,
    advice: "Check the credentials that NAME uses, and whether they were changed on one side only.",
  },
  {
    kind: "access denied",
    shows: "permission",
    side: "own",
    words: /access denied|permission denied|EACCES|operation not permitted|\bis forbidden:/i,
    advice: "Check the permissions of NAME, and whether they changed lately.",
  },
  {
    kind: "rate limited",
    shows: "rate_limited",
    side: "callee",
    words:
      /too many requests|rate.?limit(?:ed| exceeded| reached)|(?:status|code|HTTP|returned|responded|answered)\W{1,4}429\b/i,
    advice: "Compare the rate of calls to NAME with its limit, and make the callers back off.",
  },
  {
    kind: "name not resolved",
    shows: "dns",
    side: "path",
    words:
      /no such host|lookup \S+ on \S+:53|UnknownHost|ENOTFOUND|EAI_AGAIN|NXDOMAIN|name or service not known|name ?resolution|(?:not|to) resolve|host not found|could not translate host name|could not be resolved/i,
    advice: "Resolve the host name in the errors of NAME from where it runs.",
  },
  {
    kind: "cannot connect",
    side: "path",
    words:
      /connection (?:refused|reset|error)|ECONN(?:REFUSED|RESET)|(?:unable ?to|failed to|could not|cannot|can't) ?connect|connect\(\) (?:to \S+ )?failed|no route to host|unreachable|no (?:live|healthy) upstream|link failure/i,
    advice: "Check that what NAME connects to is up, and listens at that address.",
  },
  {
    kind: "timeout",
    side: "path",
    words:
      /timed out|not responding|TimeoutE|\btimeout(?:$|[,.;)"](?!:)|: [a-z]| (?:after|exceeded|while|waiting|expired|reached|error|calling|connecting))|deadline ?exceeded|ETIMEDOUT/i,
    advice: "Find out what NAME waits for, and how long that takes now.",
  },
  {
    kind: "call failed",
    side: "callee",
    words:
      /rpc error|upstream|bad gateway|service unavailable|(?:status|code|HTTP|returned|responded)\W{1,4}5\d\d\b|HttpServerError|\b5\d\d Server Error/i,
    advice: "Read the log of the service whose errors NAME passes on.",
  },
  {
    kind: "crash",
    shows: "crash",
    side: "own",
    words:
      /\bpanic: |segmentation fault|segfault|unhandled ?(?:exception|rejection)|uncaught|core dumped|(?:exited|terminated|killed) (?:on|by|with) signal/i,
    advice: "Read the stack trace of NAME, and compare it with the last change.",
  },
];

export function findCause(text: string): KnownFailure | undefined {
  return CAUSES.find((cause) => cause.words.test(text));
}
