import { groupBy } from "../../util/collections.js";
import { isToolCall } from "../document.js";
import { measureOf } from "./measures.js";

export interface Name {
  subject: string;
  metric: string;
}

/** What the name of a file tells of the series in it. */
export interface FileName {
  /** Without its folder, its extension, and what a dashboard adds on export. */
  title: string;
  /** Whose its series are, where they do not say. */
  subject: string;
  /** The subject is a name, and not only a word such as "export" or "latency". */
  namesEntity: boolean;
  /** The metric of a column that is headed only "value" or "max". */
  metricFor(statistic: string): string;
}

const MEASURE_WORD =
  /(?<=^|[-_.:/ ])(?:p\d\d|avg|mean|median|tcp|http|cpu|mem|heap|rss|disk|latenc|duration|response|success|availab|error|5xx|throttl|retr?ans|packet|network|requests|[rq]ps|evict|queue[-_ ](?:depth|len|size)|(?:consumer[-_ ])?lag\b|backlog|connections|up$)/i;
/** Grafana's "-data-as-joinbyfield-2026-01-01 09_41_07", any other date, and a browser's " (1)". */
const EXPORT_ENDING =
  /(?:-data(?:-as-[a-z]+)?(?=-\d|$))?(?:[-_ ](?:19|20)\d\d-?\d\d-?\d\d[\dTZ_.: -]{0,20})?(?: \(\d+\))?$/;
const GENERIC =
  /^(?:(?:grafana|data|export|extract|explore|metrics?|stats|query|results?|report|table|series|chart|panel|title|untitled|download|input|stdin|output|csv|prometheus|cloudwatch|datadog|history|监控|数据|导出|\d+)(?:[-_ ]|$))*$/i;
const STATISTIC = /^(?:(?:avg|average|mean|median|m(?:ax|in)(?:imum)?|sum|last|p\d+|value)(?:[-_ ]|$))*$/i;
/** Words that tell which part of a measure a column holds, and not whose it is. */
const FACET =
  /^(?:user|sys(?:tem)?|idle|iowait|steal|us(?:ed|age)|util\w*|free|cached?|buffers|limit|capacity|total|count|ra(?:te|tio)|reads?|writes?|in|out|[rt]x|active|waiting|depth|size|time|[mµun]?s|sec\w*|millis\w*|[kmg]?i?b|bytes|%|pct|percent\w*|\d.*)$/i;
/** "Latency (cart)", "cart › Average of duration" and "p99 - cart". */
const TWO_PARTS = [/^(.{1,200}?)(?: [-–›>|/] |: )(.{1,200})$/, /^(.{1,200}?) ?[([](.{1,200})[)\]]$/];

export const isStatistic = (heading: string) => STATISTIC.test(heading);

const isMeasure = (words: string) => measureOf(words) !== "other";
const isEntity = (words: string) =>
  !isMeasure(words) && !isStatistic(words) && !words.split(/[-_ /]/).every((word) => FACET.test(word));

export function nameFile(path: string): FileName {
  const [base = "", folder = ""] = isToolCall(path) ? [path] : path.split(/[\\/]/).reverse();
  const bare = base.replace(/(?:\.\w+)?\.gz$|\.\w+$/, "");
  const title = bare.replace(EXPORT_ENDING, "") || bare;
  const split = splitAtMeasure(title);
  const isName = (name: string) => !GENERIC.test(name) && isEntity(name);
  const entity = [split?.subject ?? title, folder].find(isName);
  const metric = split && entity === split.subject ? split.metric : title;
  return {
    title,
    subject: entity ?? title,
    namesEntity: entity !== undefined,
    metricFor: (statistic) => [isMeasure(metric) || !statistic ? metric : "", statistic].filter(Boolean).join(" "),
  };
}

/** Returns a function that tells the entity and the metric in a heading, with the help of its peers and its file's name. */
export function createSplitter(headings: readonly string[], file: FileName): (heading: string) => Name {
  const endings = groupBy(headings, (heading) => splitLastWord(heading)?.metric);
  const beginnings = groupBy(headings, (heading) => splitAfterMeasure(heading)?.metric);
  // Beside plain names, "queue-worker" is a name too.
  const areNames = headings.filter(isEntity).length >= headings.length / 2;
  const isNamed = (heading: string) =>
    isMeasure(file.title) &&
    (isEntity(heading) || (areNames && isMeasure(heading) && /\w-\w/.test(heading) && !splitAtMeasure(heading)));

  return (heading) => {
    if (isStatistic(heading)) return { subject: file.subject, metric: file.metricFor(heading) };
    if (isNamed(heading)) return { subject: heading, metric: file.title };
    const [ending, beginning] = [splitLastWord(heading), splitAfterMeasure(heading)];
    const isShared = (name: Name | undefined, peers: typeof endings) => (peers.get(name?.metric)?.length ?? 0) > 1;
    const split =
      splitInTwo(heading) ??
      (!file.namesEntity && isShared(beginning, beginnings) ? beginning : undefined) ??
      splitAtMeasure(heading) ??
      (isShared(ending, endings) ? ending : undefined);
    if (split) return split;
    const isName = isEntity(heading) && headings.length > 1 && !heading.includes("_");
    return isName ? { subject: heading, metric: file.title } : { subject: file.subject, metric: heading };
  };
}

function splitInTwo(heading: string): Name | undefined {
  const [, first = "", second = ""] = TWO_PARTS.map((parts) => parts.exec(heading)).find(Boolean) ?? [];
  if (isMeasure(first) && isEntity(second)) return { subject: second, metric: first };
  return isMeasure(second) && isEntity(first) ? { subject: first, metric: second } : undefined;
}

/** "checkout-p90latency" names an entity, and "cpu_usage" does not. */
function splitAtMeasure(column: string): Name | undefined {
  const at = column.slice(1).search(new RegExp(`[-_.:/ ]${MEASURE_WORD.source}`, "i"));
  const isBare = at < 0 || (column.search(MEASURE_WORD) === 0 && !/[-.:/]/.test(column.charAt(at + 1)));
  return isBare ? undefined : { subject: column.slice(0, at + 1), metric: column.slice(at + 2) };
}

/** "latency_ms_checkout" has its entity last. */
function splitAfterMeasure(column: string): Name | undefined {
  const words = column.split(/(?<=[_. ])/);
  const at = words.findIndex((word) => isEntity(word.replace(/[_. ]$/, "")));
  const [metric, subject] = [words.slice(0, at).join("").slice(0, -1), words.slice(at).join("")];
  return at > 0 && isMeasure(metric) && isEntity(subject) ? { subject, metric } : undefined;
}

/** Columns that end in the same word, in any language, have their entities before it. */
function splitLastWord(column: string): Name | undefined {
  const at = column.includes(" ") ? column.indexOf(" ") : column.search(/[-.:/][^-.:/]+$/);
  return at > 0 ? { subject: column.slice(0, at), metric: column.slice(at + 1) } : undefined;
}
