import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { DiagnoseRequest, Report } from "../../src/diagnosis.js";
import { parseAlerts } from "../../src/diagnosis.js";

export interface Case {
  set: string;
  name: string;
  kind: string;
  /** Every second case of a set is held out, and looked at only to report. */
  half: "tuning" | "held";
  folder: string;
  request: DiagnoseRequest;
  expected: string;
  /** Texts of the evidence that decide the case, where it has such labels. */
  decisive: string[];
  judge(report: Report): { isRight: boolean; withCause: boolean };
  /** Whether a trivial method gets it right. */
  baseline(): boolean;
}

/** An entry of a cases.json. Each archive has some of these fields. */
interface Label extends Partial<Record<"since" | "until" | "fault" | "category" | "mustSay" | "unreadable", string>> {
  folder: string;
  question: string;
  suspect?: string | null;
  suspects?: string[];
  args?: string[];
  decisive?: { text: string }[];
}

/** For each kind of fault that the public sets name, the kinds of cause that describe it. Model-labelled. */
const CAUSES: [fault: RegExp, kinds: string[]][] = [
  [/quota/, ["quota"]],
  [/^pvc?_/, ["volume"]],
  [/probe/, ["probe"]],
  [/image/, ["image"]],
  [/^missing_(?:service_account|secret)/, ["missing_object"]],
  [/capacity|affinity|node_selector/, ["scheduling"]],
  [/_unavailable$/, ["node"]],
  [/network_delay/, ["network"]],
  [/cpu/, ["cpu"]],
  [/oom/, ["memory"]],
  [/dns/, ["dns"]],
  [/connection_exhaustion/, ["connections"]],
  [/read_only/, ["read_only"]],
  [/credentials/, ["credentials"]],
  [/port_conflict/, ["config"]],
  [/address_mismatch|port|protocol/, ["routing"]],
  [/^(?:return|exception)$/, ["code"]],
];

export function loadCases(dir: string): Case[] {
  const root = existsSync(join(dir, "cases.json")) ? dir : join(dir, "kubernetes");
  if (!existsSync(join(root, "cases.json"))) return [];
  const counts = new Map<string, number>();
  return JSON.parse(readFileSync(join(root, "cases.json"), "utf8")).map((label: Label): Case => {
    const set = root === dir ? label.folder.replace(/\/.*/, "") : "kubernetes";
    const index = counts.get(set) ?? 0;
    counts.set(set, index + 1);
    const folder = join(root, label.folder, label.args ? "input" : "");
    const suspects: string[] = label.suspects ?? (label.suspect ? [label.suspect] : []);
    return {
      set,
      name: root === dir ? label.folder : `${set}/${label.folder}`,
      kind: label.category ?? label.fault ?? "all",
      half: index % 2 === 0 ? "tuning" : "held",
      folder,
      request: { question: label.question, since: label.since, until: label.until, ...requestOf(label.args, folder) },
      expected: `${suspects.join(" or ") || "clear"}${label.fault ? `, ${label.fault}` : ""}`,
      decisive: label.decisive?.map(({ text }) => text) ?? [],
      judge: (report) => judge(report, suspects, label),
      baseline: () => {
        const guess = guessSuspect(folder);
        return guess === undefined ? suspects.length === 0 : suspects.includes(guess);
      },
    };
  });
}

function requestOf(args: string[] | undefined, folder: string): DiagnoseRequest {
  const text = { type: "string" } as const;
  const { alert, ...window } = parseArgs({
    args: args ?? [],
    options: { since: text, until: text, alert: text },
  }).values;
  return { ...window, ...(alert && { alerts: parseAlerts(readFileSync(join(folder, "..", alert), "utf8")) }) };
}

function judge(report: Report, suspects: string[], { fault = "", mustSay = "", unreadable }: Label) {
  const [first] = report.suspects;
  const pattern = (source: string) => new RegExp(source.replace("(?s)", ""), "is");
  const isExcused =
    unreadable && report.status === "inconclusive" && pattern(unreadable).test(JSON.stringify(report.blindSpots));
  if (isExcused) return { isRight: true, withCause: true };
  if (suspects.length === 0) return { isRight: report.status === "clear", withCause: report.status === "clear" };
  const isRight = suspects.includes(first?.name ?? "");
  const [change] = report.changes;
  const said = [
    report.summary,
    first?.why,
    first?.cause?.detail,
    ...(first?.evidence ?? []).map(({ text }) => text),
    change?.summary,
    change?.diff,
  ];
  const kinds = CAUSES.find(([words]) => words.test(fault))?.[1];
  const hasKind = kinds?.includes(first?.cause?.kind ?? "") ?? true;
  return { isRight, withCause: isRight && hasKind && pattern(mustSay).test(said.join("\n")) };
}

/** The baseline: the first deployment that is not ready, or else the log that says "error" most often. */
function guessSuspect(folder: string): string | undefined {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name, parentPath }) => ({ name, text: readFileSync(join(parentPath, name), "utf8") }));
  const listing = files.find(({ text }) => /^NAME +READY +UP-TO-DATE/m.test(text))?.text ?? "";
  const unready = [...listing.matchAll(/^(\S+) +(\d+)\/(\d+) /gm)].find(
    ([, , ready, wanted]) => Number(ready) < Number(wanted),
  );
  const logs = files
    .filter(({ name }) => name.endsWith(".log"))
    .map(({ name, text }) => ({ name: name.replace(/\..*/, ""), errors: text.match(/error/gi)?.length ?? 0 }));
  return unready?.[1] ?? logs.filter(({ errors }) => errors > 0).sort((a, b) => b.errors - a.errors)[0]?.name;
}
