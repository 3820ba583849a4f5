import { keyOf } from "../../analysis/readers/exports/fields.js";
import { SCALES } from "../../analysis/readers/exports/names.js";
import { isError, levelsOf, severityOfNumber } from "../../evidence/severity.js";
import { messageOf } from "../../util/errors.js";
import type { Query } from "./client.js";
import type { Field, Layout, Logs } from "./fields.js";

/** A message is searched word by word, so these find whole words only. */
const WORDS = `error errors fatal panic critical exception traceback fail failed failure failing refused denied timeout
  unavailable unreachable exceeded exhausted deadlock killed oom segfault cannot unable 500 502 503 504`;
const PHRASES = ["timed out", "out of memory", "no space", "too many", "could not", "错误", "失败", "异常", "超时"];
/** These stand inside longer words too, as in TypeError and ECONNREFUSED. */
const PARTS = ".*(error|exception|fatal|panic|fail|refused|timed ?out|timeout|econn|oomkill).*";

const GRAVE_WORDS = [...levelsOf("error"), ...levelsOf("fatal")]
  .filter((level) => !/\d/.test(level))
  .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)]);
const LEVEL_NUMBERS = [0, 1, 2, 3, 17, 18, 19, 20, 21, 22, 23, 24, 40, 50, 60, 400, 500, 550, 600];

const hasType = ({ types }: Field, ...kinds: RegExp[]) => types.every((type) => kinds.some((kind) => kind.test(type)));
const STRING = /text|keyword|wildcard/;
const NUMBER = /long|integer|short|byte|float|double/;

function graveLevel(field: Field): Query[] {
  const key = keyOf(field.name);
  const isGrave = (level: number) => isError(severityOfNumber(level, SCALES[key]));
  // A status that is a number belongs to a request.
  const numbers = key === "status" ? [] : LEVEL_NUMBERS.filter(isGrave);
  if (hasType(field, STRING)) return [{ terms: { [field.name]: [...GRAVE_WORDS, ...numbers.map(String)] } }];
  if (hasType(field, NUMBER)) return [{ terms: { [field.name]: numbers } }];
  // The indices differ in its type, and only this kind of query passes over a value that does not fit.
  const query = [...GRAVE_WORDS, ...numbers].join(" | ");
  return [{ simple_query_string: { query, fields: [field.name], lenient: true } }];
}

function inTrouble({ messages, levels, statuses, errors }: Layout, isThorough: boolean): Query {
  const texts = messages.filter((field) => hasType(field, STRING)).map(({ name }) => name);
  const should = [
    ...texts.flatMap((name) => [
      { match: { [name]: WORDS } },
      ...PHRASES.map((phrase) => ({ match_phrase: { [name]: phrase } })),
      ...(isThorough ? [{ regexp: { [name]: { value: PARTS, case_insensitive: true } } }] : []),
    ]),
    ...levels.flatMap(graveLevel),
    ...statuses
      .filter((field) => hasType(field, STRING, NUMBER))
      .map(({ name }) => ({ terms: { [name]: Array.from({ length: 12 }, (_, at) => `${500 + at}`) } })),
    ...errors.map(({ name }) => ({ exists: { field: name } })),
  ];
  return should.length > 0 ? { bool: { should } } : { match_none: {} };
}

/** Runs `read` with the query for lines that report trouble, by their level, their status or their words. */
export async function withTrouble<Result>(logs: Logs, read: (trouble: Query) => Promise<Result>): Promise<Result> {
  try {
    return await read(inTrouble(logs.layout, true));
  } catch (error) {
    if (!messageOf(error).includes("allow_expensive_queries")) throw error;
    logs.problems.add(
      "The cluster sets search.allow_expensive_queries to false, so a line that has no level and only a word such as TypeError was not found.",
    );
    return read(inTrouble(logs.layout, false));
  }
}
