import { troubleIn } from "../../../evidence/severity.js";
import { unique } from "../../../util/collections.js";
import type { Document } from "../../document.js";
import { isToolCall } from "../../document.js";
import { stateOf } from "../hosts.js";
import { type Reading, read, type Window } from "../index.js";
import { buildCluster } from "../kubernetes/cluster.js";
import type { Capture } from "../kubernetes/objects.js";
import type { Command } from "./commands.js";
import { type Section, splitPaste } from "./sections.js";

const MAX_SECTIONS = 2_000;
const MAX_PROBLEMS = 3;

const PROSE: Reading = {
  problem: "It tells of a failure in prose, which the checks do not read. Name a model to have it read.",
  needsModel: true,
};

/** Reads a source that may hold several outputs, each with the reader for its format. Quotes keep the source's line numbers. */
export function readSections(document: Document, window: Window): Reading[] {
  const isWhole = document.records || document.isExcerpt || isToolCall(document.name);
  const sections = isWhole ? undefined : splitPaste(document.lines);
  if (!sections || sections.every(({ form }) => form === "prose")) return [read(document, window)];
  if (sections.length > MAX_SECTIONS)
    return [{ problem: `It holds over ${MAX_SECTIONS} outputs. Give those of one namespace, or of the incident.` }];

  // The state is read first, because it tells whose log a bare one is.
  const states = sections.map((section) =>
    section.form === "text" ? undefined : readSection(section, document, section.command?.path, window),
  );
  const nameLog = indexWriters(states.flatMap((state) => state ?? []));
  const readings = sections.map(
    (section, at) => states[at] ?? readSection(section, document, nameLog(section, sections[at - 1]), window),
  );
  return [...readings.map(({ problem, needsModel, ...records }) => records), joinProblems(readings, sections)];
}

function readSection(section: Section, whole: Document, name: string | undefined, window: Window): Reading {
  const { offset, lines, form, command } = section;
  if (form === "prose") return lines.some((line) => troubleIn(line) > 1) ? PROSE : {};
  const part: Document = {
    ...whole,
    name: name ?? whole.name,
    lines,
    text: lines.join("\n"),
    cite: (line, focus) => whole.cite(offset + line, focus),
    derive: (line, text) => whole.derive(offset + line, text),
  };
  const reading = read(part, window);
  return reading.capture && command ? { ...reading, capture: fillIn(reading.capture, command) } : reading;
}

/** A part of a description names no object, and a custom resource's table no kind, but the command does. */
function fillIn({ objects, events }: Capture, command: Command): Capture {
  const fill = <Item extends { kind: string; name: string; namespace?: string }>(item: Item): Item => ({
    ...item,
    kind: (item.name ? item.kind || command.kind : command.kind) || item.kind,
    name: item.name || (command.name ?? ""),
    namespace: item.namespace ?? command.namespace,
  });
  return { objects: objects.map(fill), events: events.map(fill) };
}

/** Returns the source name that a section would have had as a file or a tool's output of its own. */
function indexWriters(states: readonly Reading[]) {
  const containers = states.flatMap((state) => state.containers ?? []);
  const { workloads } = buildCluster(states.flatMap((state) => state.capture ?? []));
  const names = new Set([...workloads, ...containers].map(({ name }) => name));
  const failing = unique([
    ...workloads.filter(({ pods }) => pods.some((pod) => pod.trouble)).map(({ name }) => name),
    ...containers.filter(({ status }) => stateOf(status) === "crashing").map(({ name }) => name),
  ]);

  return ({ command }: Section, before: Section | undefined): string | undefined => {
    if (command && !command.isLog) return command.path;
    const { name: asked = "", isPrevious } = command ?? {};
    const byId =
      /^[\da-f]{3,}$/.test(asked) && containers.find(({ quote }) => quote.text.startsWith(asked.slice(0, 12)));
    const leadIn = before?.form === "prose" ? (before.lines.at(-1) ?? "") : "";
    const mentioned = leadIn.split(/[^\w-]+/).findLast((word) => names.has(word));
    const name = (byId ? byId.name : asked) || mentioned || (failing.length === 1 ? failing[0] : undefined);
    // With no command, only the text can show that it is a log, and a file's name leaves that open.
    return name && (command ? `${isPrevious ? "previous_" : ""}logs(name=${name})` : name);
  };
}

function joinProblems(readings: readonly Reading[], sections: readonly Section[]): Reading {
  const unread = sections.flatMap(({ offset, lines }, at) => {
    const { problem, needsModel } = readings[at] ?? {};
    const place = lines.length > 1 ? `Lines ${offset + 1} to ${offset + lines.length}` : `Line ${offset + 1}`;
    return problem ? { text: `${place}: ${problem}`, needsModel } : [];
  });
  if (unread.length === 0) return {};
  const more = unread.length > MAX_PROBLEMS ? [`In all, ${unread.length} parts were not read.`] : [];
  return {
    problem: [...unread.slice(0, MAX_PROBLEMS).map(({ text }) => text), ...more].join(" "),
    needsModel: unread.every(({ needsModel }) => needsModel),
  };
}
