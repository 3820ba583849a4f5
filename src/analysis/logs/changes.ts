import { isError } from "../../evidence/severity.js";
import { truncate } from "../../evidence/text.js";
import type { Change } from "../changes.js";
import { gistAt, type Log, type Pattern, quoteLine } from "../readers/logs.js";

const DEED =
  /\b(?:deploy(?:ed|ing)|rolled (?:back|out)|rolling back|upgrad(?:ed|ing) to|reload(?:ed|ing)|reconfiguring|config\w* (?:changed|updated)|parameter \S+ changed to|received SIGHUP|feature flag|(?:appl(?:ied|ying)|running|ran) (?:migration|upgrade)|migrat(?:ed|ing)\b|(?:ALTER|DROP) (?:TABLE|INDEX|SYSTEM|ROLE|USER))/i;
const RESTART = /\b(?:restart(?:ed|ing)|shutting down|received SIGTERM)/i;
const ANNOUNCES = /\b(?:start|boot|launch|running|loaded|listening)/i;
const VERSION =
  /(?:\b(?:version|release|build|revision)\W{1,3}|\bv(?=\d+\.\d)| (?=\d+\.\d+\.\d+(?![.:\d])))(\w*\d[\w.+-]*\w)/i;
/** What a program does more often than this is its routine. */
const MAX_DEEDS = 8;
const MAX_STARTS = 500;

/** The deploys, new versions, reloads, migrations and restarts that a log tells of. */
export function findLoggedChanges(log: Log): Change[] {
  return log.patterns.flatMap((pattern) => {
    const flips = findNewVersions(pattern, log);
    return flips.length > 0 ? flips : findDeeds(pattern, log);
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
  return flips.length <= MAX_DEEDS ? flips : [];
}

function findDeeds({ sample, events, count, severity }: Pattern, log: Log): Change[] {
  const isDeed = DEED.test(sample.gist) && !isError(severity);
  if (!isDeed && !RESTART.test(sample.gist)) return [];
  if (isDeed && count > MAX_DEEDS) return [];
  const told = events.length > 0 ? events.slice(-MAX_DEEDS) : [{ line: sample.line, time: undefined }];
  return told.map(({ line, time }) => ({
    entity: log.component,
    summary: truncate(gistAt(log, line), 200),
    time,
    isRestart: !isDeed,
    evidence: [quoteLine(log, line)],
  }));
}
