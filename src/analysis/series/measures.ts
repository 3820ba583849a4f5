import { scaleBytes } from "../../evidence/numbers.js";

export type Measure = (typeof MEASURES)[number][0] | "other";
export type Unit = "s" | "ms" | "µs" | "%" | "B";

/** The words that metric names and alerts use. The first that fits wins. */
const MEASURES = [
  ["up", /^up\b|probe_success|_up\b/i],
  ["throttling", /throttl|cfs/i],
  ["retransmits", /retr?ans|packet.?loss|packets?.?drop/i],
  ["evictions", /evict/i],
  ["other", /timestamp|(?:start|boot|up).?time/i],
  ["queue", /queue|backlog|(?<![a-z])lag(?![a-z])|pending|unacked|积压|堆积/i],
  ["latency", /latenc|duration|response.?time|(?<![a-z\d])p\d\d(?![a-z\d])|耗时|延迟|时延|响应时间/i],
  ["latency", /(?:request|call|query|rpc|handling)\w{0,40}seconds(?!_(?:count|total|sum))/i],
  ["success", /success.?(?:rat|perc)|success$|availability|成功率|可用率/i],
  ["errors", /error|5xx|fail|timeouts|错误|失败/i],
  ["cpu", /cpu|\bcores\b/i],
  ["memory", /(?<![a-z])(?:mem(?:ory|avail\w*|free)?|rss|heap)(?![a-z])|内存/i],
  ["disk", /(?:disk|filesystem|volume|inodes?).{0,7}(?:use|usage|util|free|avail|space)|磁盘使用/i],
  ["connections", /connections|(?<![a-z])(?:pool|conns)(?![a-z])|连接数/i],
  ["traffic", /network|receive|transmit/i],
  ["requests", /request|throughput|calls|(?<![a-z])[rqt]ps(?![a-z])|请求[数量]/i],
] as const;

const UNITS: [Unit, RegExp][] = [
  ["%", /%|percent|(?<![a-z])pct(?![a-z])/i],
  ["ms", /millis|(?<![a-z])ms(?![a-z])/i],
  ["µs", /micros|µs|_us$/i],
  ["s", /seconds|[([]s(?:ecs?)?[)\]]|_s(?:ecs?)?$/i],
  ["B", /bytes/i],
];

export const MILLIS: Partial<Record<Unit, number>> = { s: 1_000, ms: 1, µs: 0.001 };

export const measureOf = (name: string): Measure => MEASURES.find(([, words]) => words.test(name))?.[0] ?? "other";

export const unitOf = (name: string): Unit | undefined => UNITS.find(([, words]) => words.test(name))?.[0];

/** Whether its values are shares, in which 1 stands for all. */
export const isRatio = (name: string): boolean => /(?<![a-z])(?:ratio|fraction)(?![a-z])/i.test(name);

/** Whether a latency is that of the slowest requests, and not the median or the mean. */
export const isTail = (name: string): boolean => /p9\d|0\.9\d?|max/i.test(name);

/** Whether it tells how much is left of a resource, so that less is worse. */
export const isHeadroom = (name: string): boolean => /free|avail(?!ability)|idle|remaining/i.test(name);

let format: Intl.NumberFormat | undefined;

function digits(value: number): string {
  format ??= new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
  return format.format(value);
}

/** Three significant digits, in the unit that a person would choose. */
export function formatValue(value: number, unit: Unit | undefined): string {
  const millis = value * ((unit && MILLIS[unit]) ?? Number.NaN);
  if (millis >= 1_000) return `${digits(millis / 1_000)} s`;
  if (millis >= 0) return `${digits(millis)} ms`;
  if (unit !== "B") return `${digits(value)}${unit === "%" ? unit : ""}`;
  const scaled = scaleBytes(value);
  return `${digits(scaled.value)} ${scaled.unit}`;
}
