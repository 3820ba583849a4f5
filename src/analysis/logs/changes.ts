import { isError } from "../../evidence/severity.js";
import { truncate } from "../../evidence/text.js";
import type { Change } from "../changes.js";
import { gistAt, type Log, type Pattern, quoteLine } from "../readers/logs.js";

/** Words with which a program reports a deploy, a reload or a migration. */
const CHANGE_WORDS =
  /\b(?:deploy(?:ed|ing)|rolled (?:back|out)|rolling back|upgrad(?:ed|ing) to|reload(?:ed|ing)|reconfiguring|config\w* (?:changed|updated)|parameter \S+ changed to|received SIGHUP|feature flag|(?:appl(?:ied|ying)|running|ran) (?:migration|upgrade)|migrat(?:ed|ing)\b|(?:ALTER|DROP) (?:TABLE|INDEX|SYSTEM|ROLE|USER))/i;
const RESTART = /\b(?:restart(?:ed|ing)|shutting down|received SIGTERM)/i;
const ANNOUNCES = /\b(?:start|boot|launch|running|loaded|listening)/i;
const VERSION =
  /(?:\b(?:version|release|build|revision)\W{1,3}|\bv(?=\d+\.\d)| (?=\d+\.\d+\.\d+(?![.:\d])))(\w*\d[\w.+-]*\w)/i;
/** An action that is logged more often than this is routine, and not a change. */
const MAX_REPEATS = 8;
const MAX_STARTS = 500;

/** The deploys, new versions, reloads, migrations and restarts that a log tells of. */
export function findLoggedChanges(log: Log): Change[] {
  return log.patterns.flatMap((pattern) => {
    const flips = findNewVersions(pattern, log);
    return flips.length > 0 ? flips : findStatedChanges(pattern, log);
  });
}

/** A start-up is a change only when it names another version than the start-up before it. */
function findNewVersions({ sample, events }: Pattern, log: Log): Change[] {
  if (!ANNOUNCES.test(sample.gist) || !VERSION.test(sample.gist)) return [];
  const starts = events
    .slice(-MAX_STARTS)
    .map((event) => ({ ...event, version: VERSION.exec(gistAt(log, event.line))?.[1] }));
  const flips = starts.flatMap(({ line, time, version }, at) => {
    const old = starts[at - 1]?.version;
    if (!old || !version || old === version) return [];
    return {
      entity: log.component,
      summary: `version ${version} replaced ${old}`,
      kind: "code" as const,
      time,
      evidence: [quoteLine(log, line)],
    };
  });
  return flips.length <= MAX_REPEATS ? flips : [];
}

function findStatedChanges({ sample, events, count, severity }: Pattern, log: Log): Change[] {
  const isChange = CHANGE_WORDS.test(sample.gist) && !isError(severity);
  if (!isChange && !RESTART.test(sample.gist)) return [];
  if (isChange && count > MAX_REPEATS) return [];
  const told = events.length > 0 ? events.slice(-MAX_REPEATS) : [{ line: sample.line, time: undefined }];
  return told.map(({ line, time }) => ({
    entity: log.component,
    summary: truncate(gistAt(log, line), 200),
    time,
    isRestart: !isChange,
    evidence: [quoteLine(log, line)],
  }));
}
