import { createDiagnoser } from "../../diagnosis/diagnoser.js";
import type { Findings } from "../../diagnosis/first-look/findings.js";
import { lastRunOf } from "../../diagnosis/state.js";
import type { Middleware } from "../../runtime/middleware.js";
import { runOf } from "../../runtime/middleware.js";
import type { Settings } from "../../settings/load.js";
import { liveConfigOf } from "../../sources/index.js";
import type { CheckResult } from "../../sources/source.js";

const MAX_LISTED = 40;
const MAX_ALIASES = 4;

/** Takes a first look at the built-in sources, and shows which entities it finds and which names it takes for one. */
export async function listEntities(settings: Settings): Promise<CheckResult[]> {
  const { sources, permissions, services, hidden } = settings;
  let entities: Findings["entities"];
  const collect: Middleware = {
    name: "entities",
    afterAgent(_state, runtime) {
      entities = lastRunOf(runOf(runtime).thread).firstLook?.findings.entities;
    },
  };
  const options = {
    ...liveConfigOf(settings),
    sources,
    permissions,
    services,
    hidden,
    middleware: [collect],
    onEvent() {},
  };
  // A source or a rule that cannot work has a check of its own.
  const diagnoser = await createDiagnoser(options).catch(() => undefined);
  await diagnoser?.diagnose().finally(diagnoser.close);
  if (!entities?.length) return [];

  const listed = entities.slice(0, MAX_LISTED).map(({ name, aliases }) => {
    const shown = aliases.length > MAX_ALIASES ? [...aliases.slice(0, MAX_ALIASES), "…"] : aliases;
    return aliases.length > 0 ? `${name} (also ${shown.join(", ")})` : name;
  });
  const more = entities.length > listed.length ? ` and ${entities.length - listed.length} more` : "";
  return [["ok", `${listed.join(", ")}${more}. If two of these are one, name the other under services.NAME.aliases.`]];
}
