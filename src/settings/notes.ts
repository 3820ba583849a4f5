import { z } from "zod";
import { scalarSchema } from "./fields.js";

const text = z.string().trim().min(1).max(8_000);

/** Alert labels, each with a glob or a list of globs for its value. */
export const labelMatchSchema = z
  .record(z.string(), z.union([scalarSchema, z.array(scalarSchema).min(1)], "expected a value or a list of values"))
  .refine((match) => Object.keys(match).length > 0, "expected at least one label");

const note = { text, match: labelMatchSchema.optional(), aliases: z.array(z.string().trim().min(1)).optional() };
const expand = (value: unknown) => (typeof value === "string" ? { text: value } : value);

/** The config's `notes` key. A team's or a service's note may be its text alone. */
export const notesSchema = z
  .strictObject({
    organisation: text.optional(),
    teams: z.record(z.string(), z.preprocess(expand, z.strictObject(note))).optional(),
    services: z
      .record(z.string(), z.preprocess(expand, z.strictObject({ ...note, team: z.string().optional() })))
      .optional(),
  })
  .superRefine(({ teams = {}, services = {} }, context) => {
    for (const [name, { team }] of Object.entries(services)) {
      if (team === undefined || Object.hasOwn(teams, team)) continue;
      const message = `"${team}" is not in notes.teams, which has: ${Object.keys(teams).join(", ") || "none"}`;
      context.addIssue({ code: "custom", path: ["services", name, "team"], message });
    }
  });

export type Notes = z.output<typeof notesSchema>;
export type LabelMatch = z.output<typeof labelMatchSchema>;
