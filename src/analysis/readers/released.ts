import { UNIT_MS } from "../../evidence/clock.js";
import { cellOf, parseTables } from "../../evidence/tables/parse.js";
import type { Document } from "../document.js";
import type { Placed, Records } from "../records.js";
import { addressOf, type Probe } from "./probes.js";

const CHECK =
  /^(?<kind>HTTP|TCP|Certificate) check of (?<subject>\S+)(?: as \S+)?(?: \[(?<name>[^\]]+)\])? (?<outcome>passed|answered|failed): (?<detail>.*)/;

/**
 * Threads of release 0.1 hold only the text of the built-in tools. This makes records of that wording, so that those threads
 * can still be replayed.
 */
export function recordsOfRelease(document: Document): Records | undefined {
  return readCheck(document) ?? readLoad(document) ?? readInspection(document) ?? readScrapes(document);
}

function readCheck({ lines, text }: Document): Records | undefined {
  const { kind, subject = "", name, outcome, detail } = CHECK.exec(lines[0] ?? "")?.groups ?? {};
  if (!kind) return undefined;
  const [, end = "", days, hours] = /the certificate expires (\S+), (?:(\d+) days?|(\d+)h)?/.exec(text) ?? [];
  const left = Number(days ?? 0) * UNIT_MS.d + Number(hours ?? 0) * UNIT_MS.h;
  const life = Date.parse(end) - Date.parse(/valid from (\S+)/.exec(text)?.[1] ?? "");
  const isExpiring = left < Math.min(14 * UNIT_MS.d, life / 10);
  return {
    probes: [{ name, address: addressOf(subject), kind, outcome, detail, isExpiring, line: 1 } as Placed<Probe>],
  };
}

function readLoad({ lines }: Document): Records | undefined {
  const host = /^Host (\S+) \(.*, up /.exec(lines[0] ?? "")?.[1];
  if (!host) return undefined;
  const load = findNumber(lines, /^Load average: ([\d.]+)/);
  const cores = findNumber(lines, /^Load average: .* on (\d+) core/);
  const perCore = load && cores?.value ? { ...load, value: load.value / cores.value } : undefined;
  return { loads: [{ host, perCore, memory: findNumber(lines, /^Memory: (\d+)% used/) }] };
}

function readInspection({ lines, text }: Document): Records | undefined {
  const name = /^name: "?([^\s"]+)"?\nimage: /.exec(text)?.[1];
  const restarts = name ? findNumber(lines, /^restarts: (\d+)$/) : undefined;
  if (!name || !restarts) return undefined;
  const killedAt = lines.indexOf("oomKilled: true") + 1;
  const telling = [killedAt, restarts.value && restarts.line].filter(Boolean);
  return { histories: [{ name, restarts: restarts.value, wasOomKilled: killedAt > 0, lines: telling }] };
}

function readScrapes({ lines, text }: Document): Records | undefined {
  if (text.endsWith("Prometheus scrapes 0 targets."))
    return { problem: "Prometheus scrapes no target. Check its scrape_configs." };
  const isListing = lines.slice(0, 2).some((line) => /^COMPONENT .* INSTANCE .*HEALTH/.test(line));
  const [table] = isListing ? parseTables(lines) : [];
  if (!table) return undefined;
  const probes = table.rows.flatMap((row): Placed<Probe> | [] => {
    const cell = (column: string) => cellOf(table, row, column);
    if (!/^(?:up|down)$/.test(cell("HEALTH"))) return [];
    const target = { name: cell("COMPONENT"), address: addressOf(cell("INSTANCE")), detail: cell("REASON") };
    return { ...target, kind: "scrape", outcome: cell("HEALTH") === "up" ? "passed" : "failed", line: row.line };
  });
  return { probes };
}

function findNumber(lines: readonly string[], pattern: RegExp) {
  const at = lines.findIndex((line) => pattern.test(line));
  return at < 0 ? undefined : { value: Number(pattern.exec(lines[at] ?? "")?.[1]), line: at + 1 };
}
