import { createAgent } from "oncall-harness";
import { z } from "zod";
import { PERMISSIONS, restart, restarting, Scripted } from "./parts.js";

export const agent = createAgent({
  model: new Scripted("fixer", restarting("prod-db", "db")),
  tools: [restart],
  stateSchema: z.object({ team: z.string().default("shop") }),
  permissions: PERMISSIONS,
});
