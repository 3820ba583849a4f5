import { keyOf } from "../../analysis/readers/exports/fields.js";
import {
  ERROR,
  ERROR_TYPE,
  LEVEL,
  MESSAGE,
  SERVICE,
  STACK,
  STATUS,
  TIME,
} from "../../analysis/readers/exports/names.js";
import { countOf } from "../../evidence/text.js";
import { groupBy } from "../../util/collections.js";
import { UserFixableError } from "../../util/errors.js";
import { excerpt, firstOf, formatTable } from "../shared/format.js";
import type { TimeRange } from "../shared/times.js";
import type { Capabilities, Client, Query } from "./client.js";
import type { Config } from "./config.js";

export interface Field {
  name: string;
  types: string[];
  /** The field to count its values by: itself, or its `.keyword` twin. */
  countable: string | undefined;
}

/** Where an index keeps the parts of a log line. Shippers differ, so each part may have several fields, the likeliest first. */
export interface Layout {
  all: Field[];
  time: string;
  messages: Field[];
  services: Field[];
  levels: Field[];
  statuses: Field[];
  /** The fields that only a failure fills in. */
  errors: Field[];
}

/** The configured index, as one tool call sees it. */
export interface Logs extends Client {
  config: Config;
  layout: Layout;
}

const MAX_FOR_A_PART = 6;
const MAX_LISTED = 300;

export async function openLogs(client: Client, config: Config): Promise<Logs> {
  const all = listFields(await client.capabilities({ fields: "*" }));
  if (all.length === 0)
    throw new UserFixableError(`The index ${config.index} has never had a line. Check what ships the logs.`);
  const byKey = groupBy(all, ({ name }) => keyOf(name));
  const named = (keys: readonly string[]) => keys.flatMap((key) => byKey.get(key) ?? []);

  function find(part: keyof NonNullable<Config["fields"]>, usual: Field[]): Field[] {
    const given = config.fields?.[part];
    if (!given) return usual.slice(0, MAX_FOR_A_PART);
    const field = all.find(({ name, countable }) => name === given || countable === given);
    if (field) return [field, ...usual.filter((other) => other !== field)].slice(0, MAX_FOR_A_PART);
    throw new UserFixableError(`${config.index} has no field ${given}. Mend elasticsearch.fields.${part}.`);
  }

  const isDate = ({ types }: Field) => types.some((type) => type.startsWith("date"));
  const dates = all.filter(isDate);
  const usualTimes = [...dates.filter(({ name }) => name === "@timestamp"), ...named(TIME).filter(isDate)];
  const [time] = find("time", dates.length === 1 ? dates : usualTimes);
  if (!time || !isDate(time)) {
    const choices = excerpt(dates.map(({ name }) => name).join(", "), 300) || "none";
    throw new UserFixableError(
      `It is not known which date of ${config.index} is a line's time. Set elasticsearch.fields.time. Fields that are mapped as dates: ${choices}.`,
    );
  }
  const layout = {
    all,
    time: time.name,
    messages: find("message", named(MESSAGE)),
    services: find("service", named(SERVICE)),
    levels: find("level", named(LEVEL)),
    statuses: named(STATUS).slice(0, MAX_FOR_A_PART),
    errors: named([...ERROR, ...ERROR_TYPE, ...STACK]).slice(0, MAX_FOR_A_PART),
  };
  return { ...client, config, layout };
}

function listFields(capabilities: Capabilities): Field[] {
  const isCountable = (name: string) =>
    Object.hasOwn(capabilities, name) &&
    Object.values(capabilities[name] ?? {}).every(({ aggregatable }) => aggregatable);
  return Object.entries(capabilities)
    .flatMap(([name, byType]): Field | [] => {
      const types = Object.keys(byType).filter((type) => !/^_|^(?:object|nested)$/.test(type));
      if (types.length === 0 || name.endsWith(".keyword")) return [];
      return { name, types, countable: [name, `${name}.keyword`].find(isCountable) };
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export const matching = (query: string | undefined): Query[] =>
  query ? [{ query_string: { query, default_operator: "AND" } }] : [];

/** The documents of that time which match all of `clauses`. Each is parsed by itself, so none can lift the config's filter. */
export function queryFor({ layout, config }: Logs, { start, end }: TimeRange, clauses: Query[] = []): Query {
  const range = { [layout.time]: { gte: start, lte: end, format: "epoch_millis" } };
  return { bool: { filter: [{ range }, ...matching(config.filter), ...clauses] } };
}

/** A search by time passes over an index that keeps its times in another field, and does not say so. */
export async function noteUntimed({ capabilities, search, problems, layout, config }: Logs): Promise<void> {
  const { time } = layout;
  const indices = (await capabilities({ fields: time, include_unmapped: "true" }))[time]?.unmapped?.indices ?? [];
  if (indices.length === 0) return;
  const query = { bool: { filter: [{ terms: { _index: indices } }, ...matching(config.filter)] } };
  const [found] = (await search({ size: 1, _source: false, query })).hits;
  if (!found) return;
  problems.add(
    `The index ${excerpt(found._index, 100)} has no field ${time}, so it is not searched. Leave it out of elasticsearch.index, or set elasticsearch.fields.time.`,
  );
}

export function formatFields({ layout, config }: Logs, search = ""): string[] {
  const { all, time, messages, services, levels } = layout;
  const list = (fields: Field[]) => excerpt(fields.map(({ name }) => name).join(" or "), 300) || "none";
  const found = all.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  const [shown, more] = firstOf(found, MAX_LISTED, "Narrow them with search.");
  const rows = shown.map(({ name, types, countable }) => [name, types.join(), countable ? "yes" : "no"]);
  return [
    `The index ${config.index} has ${countOf(all.length, "field")}. Time: ${time}. Message: ${list(messages)}. Service: ${list(services)}. Level: ${list(levels)}.`,
    formatTable(["FIELD", "TYPE", "COUNTABLE"], rows),
    ...more,
  ];
}

/** The field that a `.keyword` field is a copy of. Only its name tells the masker of a credential. */
export const parentOf = (name: string) => name.replace(/\.keyword$/, "");
