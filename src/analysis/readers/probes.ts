import { z } from "zod";
import type { Series } from "../../evidence/series/series.js";
import { parseJson } from "../../util/json.js";
import { type Citation, citeSeries, type Document } from "../document.js";
import { findSubject } from "./alerts.js";

/** One attempt to reach a component from outside: a check of the host server, a scrape, or an exporter's own. */
export interface Probe {
  /** Undefined for an address that nobody has given a name. */
  name: string | undefined;
  /** As `host:port`. */
  address: string;
  kind: "HTTP" | "TCP" | "Certificate" | "scrape" | "exporter";
  /** `answered`: with a status that may as well be the check's own fault. */
  outcome: "passed" | "answered" | "failed";
  detail: string;
  /** The certificate is still valid, but should have been renewed by now. */
  isExpiring?: boolean;
  /** When the check was made, in epoch milliseconds. Only the host server says. */
  time?: number;
  quote: Citation;
}

const LONG_OUTAGE_MS = 45 * 60_000;
const EXPORTER_VERDICT = /^(?:(?:pg|mysql|redis|mongodb|nginx)_up|probe_success)$/;

const Target = z.object({
  labels: z.record(z.string(), z.string()),
  health: z.string(),
  lastError: z.string().default(""),
});
const TargetsReply = z.object({ data: z.object({ activeTargets: z.array(Target) }) });

/** Reads Prometheus's own reply to /api/v1/targets. */
export function readTargets(document: Document): Probe[] | undefined {
  if (!document.text.slice(0, 200).includes('"activeTargets"')) return undefined;
  const targets = TargetsReply.safeParse(parseJson(document.text)).data?.data.activeTargets;
  const line = document.lines.findIndex((text) => text.includes('"activeTargets"')) + 1;
  return targets
    ?.filter(({ health }) => health !== "unknown")
    .map(({ labels, health, lastError }) => ({
      name: findSubject(labels),
      address: addressOf(labels.instance ?? ""),
      kind: "scrape",
      outcome: health === "up" ? "passed" : "failed",
      detail: lastError,
      quote: document.derive(
        line,
        `Target ${labels.instance} of job ${labels.job} is ${health}${lastError && `: ${lastError}`}`,
      ),
    }));
}

/** An exporter is scraped well while what it watches is down. It says so in a metric such as `pg_up`. */
export function readExporters(series: readonly Series[], document: Document): Probe[] {
  return series.flatMap(({ labels, points }, index): Probe | [] => {
    const { __name__: metric = "", instance = "" } = labels;
    if (!EXPORTER_VERDICT.test(metric) || points.at(-1)?.value !== 0) return [];
    const found = { name: findSubject(labels), address: addressOf(instance), detail: `${metric} is 0` };
    return { ...found, kind: "exporter", outcome: "failed", quote: citeSeries(document, index, metric) };
  });
}

/** The addresses of targets that have been down for all of a long series, and so since well before the incident. */
export function findLongDown(series: readonly Series[]): string[] {
  return series.flatMap(({ labels: { __name__ = "", instance }, points }) => {
    const length = (points.at(-1)?.time ?? 0) - (points[0]?.time ?? 0);
    const isLongDown =
      (__name__ === "up" || EXPORTER_VERDICT.test(__name__)) &&
      length >= LONG_OUTAGE_MS &&
      points.every(({ value }) => value === 0);
    return isLongDown && instance ? addressOf(instance) : [];
  });
}

/** One spelling of a URL's or an address's host and port. */
export function addressOf(text: string): string {
  const url = URL.parse(text.includes("://") ? text : `tcp://${text}`);
  const port = url?.port || { "http:": "80", "https:": "443" }[url?.protocol ?? ""];
  return url && port ? `${url.hostname.toLowerCase().replace(/^(?:localhost|\[::1\])$/, "127.0.0.1")}:${port}` : text;
}
