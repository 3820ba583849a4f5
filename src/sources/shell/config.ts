import { z } from "zod";
import { shellGlobProblem } from "../../governance/rules/shell-glob.js";
import { valuesSchema } from "../../models/secrets.js";
import { timeoutSchema } from "../shared/backend.js";
import { SANDBOXES } from "./sandbox.js";

const NO_SECRET = "cannot hold a secret or a reference to one, since any command can print it";

const path = z.string().min(1);

const pattern = z
  .string()
  .trim()
  .min(1)
  .superRefine((text, context) => {
    const problem = /^Bash\(/.test(text) ? 'must be the command alone, such as "df *"' : shellGlobProblem(text);
    if (problem) context.addIssue(problem);
  });

export const shellSchema = z
  .strictObject({
    sandbox: z.enum(SANDBOXES).optional(),
    workspace: path.optional(),
    hide: z.array(path).optional(),
    /** Globs for the commands that the operator vouches for as read-only. */
    readOnly: z.array(pattern).optional(),
    env: z
      .record(z.string(), z.union([z.string(), z.number(), z.boolean()], NO_SECRET).transform(String))
      .refine((values) => valuesSchema.safeParse(values).success, NO_SECRET)
      .optional(),
    timeoutMs: timeoutSchema,
  })
  .refine(({ sandbox, workspace }) => sandbox !== "workspace-write" || workspace, "must name its workspace, a folder")
  .refine(({ sandbox, hide }) => sandbox !== "none" || !hide, "cannot hide files without a sandbox");
