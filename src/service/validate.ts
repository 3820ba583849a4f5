import { incidentOf } from "../diagnosis/requests.js";
import { findByName } from "../diagnosis/runbooks/find.js";
import { loadRunbooks } from "../diagnosis/runbooks/load.js";
import { truncate } from "../evidence/text.js";
import { priceOf } from "../governance/ledger.js";
import { checkLimits } from "../governance/limits.js";
import { splitSpec } from "../models/spec.js";
import type { Settings } from "../settings/load.js";
import { messageOf, UserFixableError } from "../util/errors.js";
import { askOf } from "./schedules/schedules.js";
import type { Ask } from "./store/locked-thread.js";

/** Throws at the start for settings that would fail a later run. Returns the validator for incoming requests. */
export async function validateSettings({
  model = "",
  service,
  schedules = {},
  prices,
  runbooks,
}: Settings): Promise<(ask: Ask) => void> {
  const name = splitSpec(model).model;
  const isPriced = name ? priceOf([name], prices) : Object.keys(prices).length > 0;
  if (service?.maxCostUsdPerDay !== undefined && !isPriced) {
    throw new UserFixableError(
      `service.maxCostUsdPerDay needs prices. Add those of ${name || "the model"}, or use maxTokensPerDay.`,
    );
  }
  const { all } = await loadRunbooks(runbooks);
  function validate(ask: Ask): void {
    incidentOf(ask);
    checkLimits(ask.limits, prices);
    if (!ask.runbook || findByName(all, ask.runbook)) return;
    const names = truncate(all.map(({ name }) => name).join(", "), 300);
    throw new UserFixableError(`There is no runbook "${truncate(ask.runbook, 80)}". There are: ${names}.`);
  }
  for (const [name, schedule] of Object.entries(schedules)) {
    try {
      validate(schedule.handover ? { since: schedule.handover } : askOf(schedule));
    } catch (error) {
      throw new UserFixableError(`schedules.${name}: ${messageOf(error)}`);
    }
  }
  return validate;
}
