import type { Settings } from "../settings/load.js";
import { clustersOf, resolveServers } from "../settings/servers.js";
import { liveConfigOf } from "../sources/index.js";
import type { InternalOptions } from "./internal.js";
import type { DiagnoserOptions } from "./options.js";

/** The diagnoser that a config describes. A secret that is missing throws now. */
export function optionsOf(settings: Settings): InternalOptions {
  const { permissions, runbooks, notes, services, ignore, sources } = settings;
  // With both the source and the preset, a cluster would be read twice.
  const clusters = settings.kubernetes ? [] : clustersOf(settings.mcpServers);
  const servers = {
    ...liveConfigOf(settings),
    mcpServers: resolveServers(settings.mcpServers),
    clusters,
    hidden: settings.hidden,
  };
  return { ...modelOptionsOf(settings), ...servers, permissions, runbooks, notes, services, ignore, sources };
}

/** The model and what bounds it. The providers' code is loaded only when a model is named. */
export function modelOptionsOf({ model, providers, limits, prices }: Settings): DiagnoserOptions {
  const resolveModel = async (name: string) => (await import("../models/create.js")).createModel(name, { providers });
  return { model, resolveModel, limits, prices };
}
