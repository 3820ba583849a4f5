import type { LogRecord } from "../log-records.js";

/** The program in a syslog tag such as "postfix/smtpd", "/usr/sbin/cron", "(mailer)" or "mailer.service". */
export function programOf(tag: string): string | undefined {
  const name = tag.startsWith("/") ? tag.split("/").at(-1) : tag.split("/")[0];
  return name === "init.scope" ? "systemd" : name?.replace(/^-$|[()]|\.service$/g, "") || undefined;
}

/** systemd puts the unit first, or after what it does to it. */
const OF_UNIT = /^([\w@.-]+)\.service: /;
const ACTION_ON_UNIT = /^[A-Z][a-z ]{1,30} ([\w@.-]+)\.service\b/;
/** Before version 250, systemd gave only the unit's description in this line. The lines just before it name the unit. */
const FAILED_START = /^Failed to start /;

const KILLED = /Kill(?:ed)? process \d+ \(([^)]{1,40})\)/;
const CRASHED = /^(?:traps: )?([\w.-]{1,40})\[\d+\]:? (?:segfault|general protection|trap )/;
const OF_KILL = /oom[-_](?:kill|reaper)|out_of_memory/;
const UPTIME = /^\[ *\d+\.\d+\] /;

/** The init system and the kernel write about others, so their records go to the unit or the process concerned. */
export function withSubjects(records: readonly LogRecord[]): LogRecord[] {
  let unit: string | undefined;
  const named = records.map((record) => {
    const { service, message } = record;
    const own = (OF_UNIT.exec(message) ?? (service === "systemd" ? ACTION_ON_UNIT.exec(message) : undefined))?.[1];
    unit = own ?? unit;
    const subject = own ?? (service === "systemd" && FAILED_START.test(message) ? unit : undefined);
    return subject ? { ...record, service: subject } : record;
  });

  // The kernel's report of a kill begins with whoever asked for memory, and names the victim last.
  let victim: string | undefined;
  // A daemon's process often has a "d" that its unit lacks.
  const writers = new Set(named.map(({ service }) => service));
  const unitOf = (process: string) => [process, process.replace(/d$/, "")].find((name) => writers.has(name)) ?? process;
  return named
    .reverse()
    .map((record) => {
      if (record.service !== "kernel") return record;
      const message = record.message.replace(UPTIME, "");
      const killed = KILLED.exec(message)?.[1];
      const reaped = /reaped process \d+ \(([^)]{1,40})\)/.exec(message)?.[1];
      victim = killed ?? victim;
      const subject = killed ?? reaped ?? CRASHED.exec(message)?.[1] ?? (OF_KILL.test(message) ? victim : undefined);
      return { ...record, message, service: subject ? unitOf(subject) : "kernel" };
    })
    .reverse();
}
