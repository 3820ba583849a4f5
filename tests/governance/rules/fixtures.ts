import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { createPolicy } from "../../../src/governance/policy.js";
import { withMeta, withOrigin } from "../../../src/tools/meta.js";
import { effectOf, profileOf } from "../../../src/tools/profile.js";

const make = (name, shape) => tool(async () => "", { name, description: name, schema: z.object(shape) });

export const local = (name, shape, meta = {}) => profileOf(withMeta(make(name, shape), meta));

export function remote(server, name, shape, { exposed = `${server}__${name}`, hints = {}, trusted = false } = {}) {
  const inputSchema = z.toJSONSchema(z.object(shape));
  const catalog = { current: [], down: [] };
  return profileOf(withOrigin(make(exposed, shape), { server, name, inputSchema, hints, trusted, catalog }));
}

export const bash = local("Bash", { command: z.string(), cwd: z.string().optional() });
export const restart = local("restart", {
  container: z.union([z.string(), z.array(z.string())]),
  force: z.boolean().optional(),
  replicas: z.number().optional(),
  signal: z.enum(["TERM", "KILL"]).optional(),
});
export const read = local("read_file", { path: z.string() }, { readOnly: true });

export const decide = (rules, profile, args) =>
  createPolicy(rules, { NODE_ENV: "development" }).decide({ profile, args, effect: effectOf(profile, args) });

/** Whether the rules match, as restricting rules and as admitting ones. The two lists of each kind must agree. */
export function matches(texts, profile, args) {
  const list = [texts].flat();
  const verdict = (rules) => decide(rules, profile, args).verdict;
  const restricts = verdict({ deny: list }) === "deny";
  const admits = verdict({ allow: list }) === "run";
  if (restricts !== (verdict({ ask: list }) === "ask")) throw new Error("deny and ask disagree");
  if (admits !== (decide({ preapproved: list }, profile, args).rule !== undefined)) {
    throw new Error("allow and preapproved disagree");
  }
  return { restricts, admits };
}
