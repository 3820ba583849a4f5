import { z } from "zod";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { ENTRY_FORM, parseEntry } from "../../tools/servers/host/listed.js";
import { hostServer } from "../../tools/servers/host.js";
import { timeoutSchema } from "./backend.js";

export const hostSchema = z.strictObject({
  hosts: z.array(z.string().trim().refine(parseEntry, `must be ${ENTRY_FORM}`)).optional(),
  timeoutMs: timeoutSchema,
});

export const hostFromConfig = (config: z.output<typeof hostSchema>): BuiltInServer => hostServer(config);
