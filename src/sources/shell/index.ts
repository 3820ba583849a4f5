import { splitLines } from "../../evidence/text.js";
import { excessOf } from "../../governance/rules/shell-reach.js";
import { type CheckResult, call, defineSource } from "../source.js";
import { shellSchema } from "./config.js";

export const shell = defineSource({
  schema: shellSchema,
  server: async (config, env, bounds) => (await import("./server.js")).shellServer(config, env, bounds),
  liveTools: [],
  firstLook: () => ({ calls: [] }),
  probes: () => [{ ...call("Bash", { command: "true" }), judge }],

  resolvePaths: (config, absolute) => ({
    ...config,
    workspace: config.workspace && absolute(config.workspace),
    hide: config.hide?.map(absolute),
  }),

  warnings: ({ readOnly = [] }) =>
    readOnly.flatMap((pattern) => {
      const excess = excessOf(pattern);
      const risk = "Such a command runs unasked, also in mode read_only. Spell the command out, or remove the pattern.";
      return excess ? `The shell.readOnly pattern ${JSON.stringify(pattern)} ${excess}. ${risk}` : [];
    }),
});

const judge = (output: string): CheckResult =>
  output === "(no output)"
    ? ["ok", "The shell runs commands."]
    : ["FAIL", `The shell cannot run bash: ${splitLines(output)[0]}`];
