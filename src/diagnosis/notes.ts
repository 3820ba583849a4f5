import { escapeRegExp } from "../evidence/text.js";
import { SERVICE_LABELS } from "../journal/services.js";
import type { Notes } from "../settings/notes.js";
import { type Alert, labelOf, matchesLabels } from "./alert.js";

type Note = NonNullable<Notes["teams"]>[string];

const TEAM_LABELS = ["team", "owner"];
const WORKLOAD_LABELS = [...SERVICE_LABELS, "deployment", "statefulset", "daemonset", "container"];
const MAX_NOTES_OF_A_KIND = 5;

/**
 * The notes that bear on these alerts and this question, as Markdown for the system prompt: the organisation's, then
 * teams', then services'. Empty when there are none. It holds only the operator's text, never an alert's.
 */
export function notesFor(
  notes: Notes | undefined,
  { alerts = [], question = "" }: { alerts?: readonly Alert[]; question?: string },
): string {
  const isLabelled = (name: string, { match, aliases = [] }: Note, labels: string[]) => {
    const names = [name, ...aliases].map((one) => one.toLowerCase());
    const carriesName = (alert: Alert) =>
      labels.some((key) => names.includes(labelOf(alert, key)?.toLowerCase() ?? ""));
    return alerts.some((alert) => (match ? matchesLabels(match, alert) : carriesName(alert)));
  };
  const choose = <Kind extends Note>(all: Record<string, Kind>, labels: string[], implied: unknown[] = []) => {
    const entries = Object.entries(all);
    const labelled = entries.filter(([name, note]) => implied.includes(name) || isLabelled(name, note, labels));
    const mentioned = entries.filter(([name, note]) => mentions(question, [name, ...(note.aliases ?? [])]));
    return [...new Set([...labelled, ...mentioned])].slice(0, MAX_NOTES_OF_A_KIND);
  };

  const services = choose(notes?.services ?? {}, WORKLOAD_LABELS);
  const owners = services.map(([, { team }]) => team);
  return [
    ...(notes?.organisation ? [`## Notes on the organisation\n${notes.organisation}`] : []),
    ...choose(notes?.teams ?? {}, TEAM_LABELS, owners).map(([name, { text }]) => `## Notes on team ${name}\n${text}`),
    ...services.map(([name, { text }]) => `## Notes on service ${name}\n${text}`),
  ].join("\n\n");
}

/** Names match as whole words, so `api` is not in "rapid". Chinese has no spaces, so its names need no boundary. */
function mentions(question: string, names: string[]): boolean {
  return names.some((name) => {
    const before = /^\w/.test(name) ? "(?<![a-z0-9])" : "";
    const after = /\w$/.test(name) ? "(?![a-z0-9])" : "";
    return new RegExp(before + escapeRegExp(name) + after, "i").test(question);
  });
}
