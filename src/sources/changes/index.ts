import { z } from "zod";
import { splitLines } from "../../evidence/text.js";
import { type CheckResult, call, defineSource } from "../source.js";
import { MAX_COMMITS, nameFolders } from "./config.js";
import { withLeadUp } from "./times.js";

const schema = z.strictObject({
  /** Repositories, or folders of them. */
  git: z.preprocess(
    (value) => (typeof value === "string" ? [value] : value),
    z.array(z.string().min(1), "must be a list of folders, such as [./deploy]").min(1, "must name a folder"),
  ),
});

const namesOf = (paths: readonly string[]) => [...nameFolders(paths).keys()];

export const changes = defineSource({
  schema,
  server: async ({ git }, env, bounds) => (await import("./server.js")).gitServer(git, env, bounds?.permissions),
  resolvePaths: ({ git }, absolute) => ({ git: git.map((path) => absolute(path)) }),
  liveTools: ["git_log", "git_show"],
  lookupTools: ["git_log", "git_show"],

  firstLook: ({ git }, incident) => ({
    calls: namesOf(git).map((repository) =>
      call("git_log", { repository, ...withLeadUp(incident), limit: MAX_COMMITS }),
    ),
  }),

  probes: ({ git }) => namesOf(git).map((repository) => ({ ...call("git_log", { repository }), judge: judgeLog })),
});

/** The log's first line gives the newest commit, which shows a clone that nobody pulls. Its problems follow in brackets. */
function judgeLog(output: string): CheckResult {
  const [heading = "", ...rest] = splitLines(output.split("\n\n", 1)[0] ?? "");
  const problems = rest.map((line) => line.slice(1, -1)).filter((problem) => !problem.startsWith("Only the newest"));
  return [problems.length > 0 ? "warn" : "ok", [heading, ...problems].join(" ")];
}
