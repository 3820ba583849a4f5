import { realpath } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { type ClientTool, tool } from "@langchain/core/tools";
import { z } from "zod";
import { countOf, listSome, truncate } from "../../evidence/text.js";
import { withMeta } from "../../tools/meta.js";
import { nearest } from "../../tools/nearest.js";
import { LlmRecoverableError, messageOf } from "../../util/errors.js";
import { isInside, readText } from "./files.js";
import { findByName } from "./find.js";
import type { Runbook } from "./runbook.js";
import { createSearch } from "./search.js";

const MAX_CATALOGUE_CHARS = 6_000;
const MAX_FILES_LISTED = 50;

/** Descriptions get shorter as the list grows, then go, and at last the list is cut. */
export function catalogueOf(runbooks: readonly Runbook[]): string {
  const head = "Runbooks (read one with load_runbook, or search their text with search_runbooks):";
  for (const room of [1_024, 200, 80]) {
    const text = [head, ...runbooks.map((runbook) => entryOf(runbook, room))].join("\n");
    if (text.length <= MAX_CATALOGUE_CHARS) return text;
  }
  const tail = (left: number) => `\n${countOf(left, "more runbook")} can be found by search.`;
  let room = MAX_CATALOGUE_CHARS - head.length - tail(runbooks.length).length;
  const names = runbooks
    .map(({ name }) => name)
    .filter((name) => {
      room -= name.length + 2;
      return room >= 0;
    });
  return `${head}\n${names.join(", ")}${names.length < runbooks.length ? tail(runbooks.length - names.length) : ""}`;
}

/** A runbook as the model reads it. */
export function renderRunbook({ name, description, body, files }: Runbook): string {
  const text = `Runbook ${name}\n\n${body || description}`;
  if (files.length === 0) return text;
  return `${text}\n\nIts other files, which load_runbook reads when given "file": ${listSome(files, MAX_FILES_LISTED)}`;
}

export function toolsFor(runbooks: readonly Runbook[]): ClientTool[] {
  const search = createSearch(runbooks);

  const load = tool(
    async ({ name, file }) => {
      const runbook = findByName(runbooks, name);
      if (runbook) return file ? readSkillFile(runbook, file) : renderRunbook(runbook);
      const names = runbooks.map((one) => one.name);
      const meant = nearest(name, names) ?? search(name)[0]?.runbook.name;
      const advice = meant ? `Did you mean ${meant}?` : "Try search_runbooks.";
      throw new LlmRecoverableError(`There is no runbook "${name}". ${advice}`);
    },
    {
      name: "load_runbook",
      description: "Read a runbook: the team's steps for diagnosing one kind of problem.",
      schema: z.object({
        name: z.string().max(200).describe("The runbook's name"),
        file: z.string().optional().describe("One of the other files that the runbook lists, to read that instead"),
      }),
    },
  );

  const find = tool(
    async ({ query }) => {
      const hits = search(query).map(({ runbook, line }) => entryOf(runbook, 200) + (line && `\n  > ${line}`));
      return hits.join("\n") || "No runbook mentions these words.";
    },
    {
      name: "search_runbooks",
      description: "Search the text of all runbooks by keywords, such as a symptom or an error message.",
      schema: z.object({ query: z.string().max(1_000).describe("Keywords, in the language of the runbooks") }),
    },
  );

  // Instructions do not survive a digest as logs do, so a runbook gets more room than other results.
  return [withMeta(load, { readOnly: true, maxResultChars: 40_000 }), withMeta(find, { readOnly: true })];
}

async function readSkillFile({ name, path, files }: Runbook, file: string): Promise<string> {
  const listed = posix.normalize(file);
  if (!files.includes(listed)) {
    const advice = files.length > 0 ? `It has: ${listSome(files, MAX_FILES_LISTED)}.` : 'Leave out "file".';
    throw new LlmRecoverableError(`Runbook ${name} has no file "${file}". ${advice}`);
  }
  try {
    const real = await realpath(join(dirname(path), listed));
    if (!isInside(await realpath(dirname(path)), real)) throw new Error("it links out of the runbook's folder");
    return await readText(real);
  } catch (error) {
    throw new LlmRecoverableError(`${listed} cannot be read: ${messageOf(error)}.`);
  }
}

const entryOf = ({ name, description }: Runbook, room: number) => `- ${name}: ${truncate(description, room)}`;
