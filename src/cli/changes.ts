import { type Analysis, analyse } from "../analysis/analyse.js";
import { type Change, whenOf } from "../analysis/changes.js";
import { optionsOf } from "../diagnosis/configured.js";
import { createDiagnoser } from "../diagnosis/diagnoser.js";
import type { DiagnoserOptions } from "../diagnosis/options.js";
import type { BlindSpot } from "../diagnosis/report/report.js";
import { sourceTextsOf } from "../diagnosis/source-texts.js";
import { lastRunOf } from "../diagnosis/state.js";
import { spell, spellWindow, type Window, windowOf } from "../diagnosis/window.js";
import { countOf, stripControls } from "../evidence/text.js";
import type { Journal } from "../journal/journal.js";
import { memoryLog, type ThreadStore } from "../journal/store.js";
import { type Middleware, runOf } from "../runtime/middleware.js";
import { oneLine } from "../tools/display.js";
import { messageOf } from "../util/errors.js";
import { type ClusterFlags, withCluster } from "./diagnose/cluster.js";
import { readSources } from "./diagnose/input.js";
import { EXIT } from "./exit-codes.js";
import { withInterrupts } from "./interrupts.js";
import type { FromFlags, StoreFlags } from "./options.js";
import { print, printJson } from "./output.js";
import { openStore, settingsOf } from "./setup.js";

export interface ChangesFlags extends StoreFlags, FromFlags, ClusterFlags {
  since: string;
  until?: string;
  diff?: boolean;
}

interface Listing {
  window: Window;
  /** The newest first. */
  changes: Change[];
  /** Those that could have shown a change. */
  sources: string[];
  blindSpots: BlindSpot[];
}

/** Prints the changes, and returns the exit code. */
export async function runChanges(flags: ChangesFlags): Promise<number> {
  const window = windowOf(flags) as Window;
  const settings = withCluster(settingsOf(flags), flags);
  const options = { ...optionsOf(settings), sources: await readSources(flags, settings.sources) };
  const unopened: BlindSpot[] = [];
  const journal = await openStore(settings).catch((error) => {
    unopened.push({ source: "journal", reason: `Reported changes were not read. ${messageOf(error)}` });
  });
  const found = await withInterrupts((signal) =>
    listChanges({ ...options, signal, ...(journal && { journal: eventsOnly(journal) }) }, window),
  ).finally(() => journal?.close());

  const listing = { ...found, blindSpots: [...unopened, ...found.blindSpots] };
  if (flags.json) printJson(toJson(listing));
  else print(format(listing, flags));
  const isUnsure = listing.sources.length === 0 || listing.blindSpots.length > 0;
  return listing.changes.length === 0 && isUnsure ? EXIT.inconclusive : 0;
}

/** A listing is no incident, so it leaves no thread in the journal. */
const eventsOnly = (journal: Journal): ThreadStore => ({
  hold: async (threadId) => memoryLog(threadId),
  peek: async (threadId) => memoryLog(threadId),
  writesStopped: () => journal.writesStopped(),
  changeEvents: (query) => journal.changeEvents(query),
});

/** Takes a first look, so every source that can show a change is asked, under the config's rules. No model is called. */
async function listChanges({ model, signal, ...options }: DiagnoserOptions, window: Window): Promise<Listing> {
  let seen: Pick<Analysis, "changes" | "changeSources"> = { changes: [] };
  const collect: Middleware = {
    name: "changes",
    async afterAgent(_state, runtime) {
      const { thread } = runOf(runtime);
      const { entries, roles, incident } = lastRunOf(thread);
      const texts = await sourceTextsOf(thread, entries, roles);
      seen = analyse(texts, { ...window, services: incident.services, maxChanges: Infinity });
    },
  };
  const diagnoser = await createDiagnoser({ ...options, signal, middleware: [collect], onEvent() {} });
  const times = { since: new Date(window.since), until: new Date(window.until) };
  const { blindSpots } = await diagnoser.diagnose({ ...times, signal }).finally(diagnoser.close);

  const { changes, changeSources = [] } = seen;
  // The analysis also looks at the time just before a window, and a cluster is read as it is now.
  const until = window.isOpen ? Infinity : window.until;
  const inWindow = changes.filter(({ time = window.since }) => time >= window.since && time <= until);
  return {
    window,
    changes: inWindow.sort((a, b) => (b.time ?? 0) - (a.time ?? 0)),
    sources: changeSources,
    blindSpots,
  };
}

const toJson = ({ window: { since, until }, changes, sources, blindSpots }: Listing) => ({
  window: { since: new Date(since), until: new Date(until) },
  changes: changes.map((change) => {
    const { entity, summary, diff, evidence } = change;
    return {
      at: whenOf(change),
      entity,
      summary,
      diff,
      evidence: evidence.map(({ source, line, text }) => ({ source, line, text })),
    };
  }),
  sources,
  blindSpots,
});

function format({ window, changes, sources, blindSpots }: Listing, flags: ChangesFlags): string[] {
  const width = changes.reduce((widest, { entity = "-" }) => Math.max(widest, oneLine(entity).length), 0);
  const rows = changes.flatMap(({ time, age = "at an unknown time", entity = "-", summary, diff }) => [
    `${time === undefined ? age : spell(time)}  ${oneLine(entity).padEnd(width)}  ${oneLine(summary)}`,
    ...(flags.diff && diff ? stripControls(diff).split("\n") : []).map((line) => `    ${line}`),
  ]);
  const none = sources.length > 0 ? "No change was found" : "Changes could not be seen";
  const fix =
    "No source holds commits or rollouts. Give --namespace, set changes.git in the config, or report deploys to POST /webhooks/changes.";
  const spots = blindSpots.map(({ source, reason }) => `${source}: ${reason}`);
  const list = (title: string, items: string[]) =>
    items.length > 0 ? ["", title, ...items.map((item) => `  ${oneLine(item)}`)] : [];
  return [
    `${changes.length > 0 ? countOf(changes.length, "change") : none} from ${spellWindow(window)}.`,
    ...(rows.length > 0 ? ["", ...rows] : []),
    ...(sources.length > 0 ? list("Sources that could have shown a change", sources) : ["", fix]),
    ...list("Blind spots", spots),
  ];
}
