import { z } from "zod";
import { redactDiff } from "../../evidence/redact.js";
import { splitLines, truncate } from "../../evidence/text.js";
import type { ChangeEvent } from "../../journal/change-events.js";
import type { ChangeReport } from "../../journal/sql/change-events.js";
import { excerpt } from "../../sources/shared/format.js";
import { unique } from "../../util/collections.js";
import type { Refusal } from "../alerts/delivery.js";
import { fingerprint } from "../signatures.js";

const MAX_NAMES = 20;
const MAX_DIFF = { lines: 40, chars: 200 };

export type Reading =
  ({ type: "change"; environment: string | undefined } & ChangeReport) | { type: "ignored"; reason: string } | Refusal;

export const ignore = (reason: string): Reading => ({ type: "ignored", reason });

export const timeSchema = z.iso
  .datetime({ offset: true, error: "must be a time with its zone, such as 2025-03-01T09:30:00Z" })
  .transform(Date.parse);

interface Report extends ChangeEvent {
  /** What tells this change from all others of its sender. */
  key: unknown[];
  version?: number;
  environment?: string | undefined;
}

/** Masks and bounds what a sender wrote. */
export function report({
  key,
  version = 0,
  environment,
  time,
  names,
  summary,
  revision,
  diff,
  author,
  url,
}: Report): Reading {
  const event: ChangeEvent = {
    time,
    names: unique(names.slice(0, MAX_NAMES).map((name) => excerpt(name, 100))).filter(Boolean),
    summary: excerpt(summary, 300),
    revision: commitIn(revision),
    diff: diff && boundDiff(diff),
    author: author && excerpt(author, 100),
    url: url && excerpt(url, 500),
  };
  return { type: "change", id: fingerprint(key), version, environment, event };
}

/** Also in Flux's `main@sha1:ID` and `main/ID`. */
const commitIn = (revision = "") => /(?:^|[:/])([0-9a-f]{7,64})$/i.exec(revision.slice(-80))?.[1]?.toLowerCase();

/** A commit's id as people write it. Any other revision, such as a chart's version, stays as it is. */
export const shorten = (revision: string) => (revision.length >= 40 && commitIn(revision)?.slice(0, 7)) || revision;

function boundDiff(diff: string): string {
  const lines = splitLines(redactDiff(diff));
  const shown = lines.slice(0, MAX_DIFF.lines).map((line) => truncate(line, MAX_DIFF.chars));
  return [...shown, ...(lines.length > shown.length ? [`… and ${lines.length - shown.length} more lines`] : [])].join(
    "\n",
  );
}
