import { unescape as decodeUrl } from "node:querystring";
import { type Alert, matchesLabels } from "../alert.js";
import type { Runbook } from "./runbook.js";

/** `HighLatency`, `high-latency` and `High latency` are one name. */
export const foldName = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}/]/gu, "");

export function findByName(runbooks: readonly Runbook[], name: string): Runbook | undefined {
  const wanted = foldName(name);
  if (!wanted) return undefined;
  return (
    runbooks.find((runbook) => foldName(runbook.name) === wanted) ??
    runbooks.find((runbook) => runbook.aliases.some((alias) => foldName(alias) === wanted))
  );
}

/** By `runbook_url`, then by the alert's name, then by `match`. Any runbook of the user's comes before a shipped one. */
export function findByAlert(runbooks: readonly Runbook[], alert: Alert): Runbook | undefined {
  const names = [...namesInLink(alert), alert.name];
  const among = (shipped: boolean) => {
    const candidates = runbooks.filter((runbook) => runbook.shipped === shipped);
    return names.map((name) => findByName(candidates, name)).find(Boolean) ?? findByLabels(candidates, alert);
  };
  return among(false) ?? among(true);
}

/** The runbook whose `match` names the most labels is the most specific. */
function findByLabels(runbooks: readonly Runbook[], alert: Alert): Runbook | undefined {
  const fitting = runbooks.flatMap((runbook) =>
    runbook.match
      .filter((match) => matchesLabels(match, alert))
      .map((match) => ({ runbook, labels: Object.keys(match).length })),
  );
  return fitting.sort((a, b) => b.labels - a.labels)[0]?.runbook;
}

/** The names in an alert's runbook link, which is never fetched. The one with its folder comes first, as it is more exact. */
function namesInLink({ annotations }: Alert): string[] {
  const [address = ""] = (annotations.runbook_url ?? annotations.runbook ?? "").split(/[?#]/, 1);
  const parts = decodeUrl(address)
    .replace(/(\/(readme|skill|_?index))?\.(md|markdown|mdx|html?)$/i, "")
    .split("/")
    .filter(Boolean);
  return [parts.slice(-2).join("/"), parts.at(-1) ?? ""];
}
