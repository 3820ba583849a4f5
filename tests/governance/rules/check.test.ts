import { expect, it } from "vitest";
import { z } from "zod";
import { createPolicy } from "../../../src/governance/policy.js";
import { UserFixableError } from "../../../src/util/errors.js";
import { bash, local, read, remote, restart } from "./fixtures.js";

const tools = [
  bash,
  restart,
  read,
  local("status", {}),
  local("query", { SQL: z.string() }),
  remote("k8s", "scale", { namespace: z.string() }),
  remote("k8s", "list_nodes", {}),
  remote("swarm", "scale", { service: z.string() }),
];
const check = (rules, downServers = []) => createPolicy(rules).check(tools, { downServers });

it.each([
  "restart(container=prod-*, force=true, signal=K*)",
  "restart(prod-*, force=true)",
  "Bash(LANG=C git *)",
  "Bash(git log --format=%H *)",
  "Bash(npm run 'test:*')",
  "query(SQL=DROP *)",
  "list_nodes",
  "k8s__*",
  "*",
])("accepts %s", (rule) => {
  expect(check({ deny: [rule] })).toEqual([]);
});

it.each([
  ["restart(contaner=prod-*)", "Did you mean container? It has: container, force, replicas, signal."],
  ["restart(CONTAINER=prod *)", "Did you mean container?"],
  ["restart(LANG=C x)", "names no argument of restart"],
  ["Bash(comand=git *)", "Did you mean command?"],
  ["Bash(COMMAND=git *)", "Did you mean command?"],
  ["restart(container: prod-*)", 'only know "container="'],
  ["restart(container!=dev-*)", 'only know "container="'],
  ["restart(force=True)", "It can be: true, false."],
  ["restart(signal=HUP)", "It can be: TERM, KILL."],
  ["status(x)", "takes no arguments"],
  ["restrat", "Did you mean restart?"],
  ["bash(rm *)", "Did you mean Bash?"],
  ["read-file", "Did you mean read_file?"],
  ["k8s_scale", "Did you mean k8s__scale?"],
  ["mcp__k8s__scale", "Did you mean k8s__scale?"],
  ["K8s__*", "Did you mean k8s__*?"],
  ["k8s__*(namspace=prod)", "Did you mean namespace?"],
  ["scale(namespace=prod)", "To mean only k8s__scale, write that name."],
  ["Bash(curl * | sh)", "matched alone"],
  ["Bash(git push:*)", 'Write "git push *"'],
])("refuses %s, with the fix", (rule, fix) => {
  expect(() => check({ deny: [rule] })).toThrow(UserFixableError);
  expect(() => check({ deny: [rule] })).toThrow(fix);
});

it("warns of a rule whose tool is absent", () => {
  expect(check({ ask: ["page_someone", "jira__*"] })).toEqual([
    'Rule "page_someone" in ask names no tool of this agent, so it has no effect outside sub-agents.',
    'Rule "jira__*" in ask names no tool of this agent, so it has no effect outside sub-agents.',
  ]);
});

it("lists the tools that a glob's rule leaves out for lack of the argument", () => {
  expect(check({ deny: ["k8s__*(namespace=prod)"] })).toEqual([expect.stringContaining("not cover k8s__list_nodes")]);
});

it("puts off a near miss only while it may belong to a server that is down", () => {
  const waiting = [expect.stringContaining("while k9s is down")];
  expect(check({ deny: ["k9s__scale"] }, ["k9s"])).toEqual(waiting);
  expect(check({ deny: ["restarts"] }, ["k9s"])).toEqual(waiting);
  expect(() => check({ deny: ["k8s__scael"] }, ["k9s"])).toThrow("Did you mean k8s__scale?");
});

it("gives the full names for a bare name in preapproved", () => {
  expect(() => check({ preapproved: ["scale"] })).toThrow("Write k8s__scale or swarm__scale.");
  expect(() => check({ preapproved: ["list_*"] })).toThrow("Write k8s__list_*.");
});

it.each(["mainArgument", "shell"])("refuses %s metadata that names no argument", (key) => {
  const tool = local("run", { script: z.string() }, { [key]: "scrpt" });
  expect(() => createPolicy().check([tool])).toThrow(`${key}: "scrpt" names no argument of run. Did you mean script?`);
});
