import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import type { Report } from "../../../src/diagnosis.js";
import { kubernetesServer } from "../../../src/sources/kubernetes/server.js";
import { connectServers } from "../../../src/tools/mcp/connect.js";
import { runCli, scratchFolder } from "../../support/cli.js";
import { startKubernetes } from "../support/kubernetes.js";
import { findProgram, freePort, LOOPBACK } from "../support/programs.js";
import { CRASHING, createNamespace, NODE } from "../support/shop-cluster.js";

// The API server, etcd, the controllers and kubectl are real. The kubelet is a stand-in, so no container runs.

const PASSWORD = "a-value-of-the-secret";
const PATH = [dirname(findProgram("kube-apiserver")), process.env.PATH].join(delimiter);
let cluster: Awaited<ReturnType<typeof startKubernetes>>;

const variables = (mode: string, token: string) => [
  { name: "CACHE_MODE", value: mode },
  { name: "API_TOKEN", value: token },
];

beforeAll(async () => {
  cluster = await startKubernetes();
  await cluster.startControllers(NODE);
  const now = new Date().toISOString();

  const shop = await createNamespace(cluster, "shop");
  const annotations = { "copy-of-a-tool": PASSWORD };
  await cluster.api("POST", `${shop.core}/secrets`, {
    metadata: { name: "db", annotations },
    stringData: { a: PASSWORD },
  });
  await shop.deploy("deployments", "web");
  await shop.deploy("deployments", "checkout", { env: variables("lazy", "first-made-up-token") });
  const next = { image: "checkout:2", env: variables("eager", "second-made-up-token") };
  const pod = await shop.rollOut("deployments", "checkout", next, CRASHING);
  cluster.logs.set(`${pod} previous`, `${now} FATAL unknown cache mode "eager"\n`);

  const calm = await createNamespace(cluster, "calm");
  cluster.logs.set(await calm.deploy("deployments", "web"), `${now} INFO listening on :8080\n`);
});
afterAll(() => cluster?.stop());

const oncall = (args: string[], files: Record<string, object> = {}, env: NodeJS.ProcessEnv = {}) =>
  runCli(args, {
    cwd: scratchFolder(Object.fromEntries(Object.entries(files).map(([name, one]) => [name, JSON.stringify(one)]))),
    env: { PATH, KUBECONFIG: cluster.kubeconfig, ...env },
  });

async function diagnose(args: string[], files?: Record<string, object>, env?: NodeJS.ProcessEnv): Promise<Report> {
  const { stdout, stderr } = await oncall(["diagnose", "--json", ...args], files, env);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

describe.each([
  ["kubectl", { kubernetes: {} }],
  ["the preset", { mcpServers: { k8s: { preset: "kubernetes", command: findProgram("kubernetes-mcp-server") } } }],
])("the first look through %s", (_, config) => {
  it("reads the alert's namespace, and finds the crash, its log line and the rollout behind it", async () => {
    const alert = { alerts: [{ status: "firing", labels: { alertname: "OrdersFail", namespace: "shop" } }] };
    const report = await diagnose(["--alert", "alert.json"], { "oncall.yaml": config, "alert.json": alert });
    expect(report.blindSpots).toEqual([]);
    expect(report.suspects.map(({ name }) => name)).toEqual(["checkout"]);
    expect(JSON.stringify(report.suspects[0])).toContain("unknown cache mode");
    expect(report.changes[0]).toMatchObject({
      entity: "checkout",
      diff: "image checkout:1 → checkout:2\nCACHE_MODE lazy → eager",
    });
    expect(report.changes[0]?.evidence.map(({ verified }) => verified)).toEqual([true, true, true]);
    expect(JSON.stringify(report)).not.toContain("made-up-token");
  });

  it("calls a healthy namespace clear, and a misspelt one not", async () => {
    expect(await diagnose(["-n", "calm"], { "oncall.yaml": config })).toMatchObject({ status: "clear" });
    expect(await diagnose(["-n", "clam"], { "oncall.yaml": config })).toMatchObject({
      status: "inconclusive",
      blindSpots: [{ source: "namespace clam", reason: expect.stringContaining("--namespace") }],
    });
  });
});

describe("revisions", () => {
  it("are listed by oncall changes, with their fields and only within its window", async () => {
    const { stdout } = await oncall(["changes", "-n", "shop", "--diff"]);
    expect(stdout).toMatch(
      /checkout +rolled out revision 2.*\n {4}image checkout:1 → checkout:2\n {4}CACHE_MODE lazy → eager/,
    );
    expect((await oncall(["changes", "-n", "shop", "--until", "1h"])).stdout).toMatch(/^No change was found/);
  });

  it.each(["deployments", "statefulsets"])("of %s show a rollout, and then its rollback", async (plural) => {
    const space = await createNamespace(cluster, plural);
    const limit = (memory: string) => ({ resources: { limits: { memory } } });
    await space.deploy(plural, "db", limit("1Gi"));
    await space.rollOut(plural, "db", limit("64Mi"));
    const summaries = async () => (await diagnose(["-n", plural])).changes.map(({ summary }) => summary);
    expect(await summaries()).toEqual(["rolled out revision 2: resources.limits.memory 1Gi → 64Mi"]);
    // Kubernetes keeps whole seconds, and only by its times does a stateful set's revision show that it was used before.
    await sleep(2_000);
    await space.rollOut(plural, "db", limit("1Gi"));
    expect(await summaries()).toEqual(["rolled back, as revision 3: resources.limits.memory 64Mi → 1Gi"]);
  });
});

describe("the tools", () => {
  async function open() {
    const server = kubernetesServer({ kubeconfig: cluster.kubeconfig }, { PATH, HOME: scratchFolder() });
    const { tools, close } = await connectServers({ builtIn: [server] });
    onTestFinished(close);
    return (args: object) =>
      tools.find(({ name }) => name === "kubernetes_get")?.invoke({ namespace: "shop", ...args });
  }

  it.each(["secrets", "Secret", "secrets.v1.", "pods,secrets"])("show only the keys of %s", async (kind) => {
    const text = await (await open())({ kind, format: "yaml" });
    expect(text).toMatch(/kind: Secret[\s\S]*\n {2}a: /);
    expect(text).not.toContain(PASSWORD);
    expect(text).not.toContain(btoa(PASSWORD));
  });

  it("take no flag for a name or a kind", async () => {
    const get = await open();
    await expect(get({ kind: "pods", names: ["--all-namespaces"] })).rejects.toThrow();
    await expect(get({ kind: "--raw=/api" })).rejects.toThrow();
    await expect(get({ kind: "podz" })).rejects.toThrow(/resource type "podz"/);
  });

  it("only get and list, under an account that could write", async () => {
    await diagnose(["-n", "shop"]);
    const requests = cluster.audit().filter(({ userAgent }) => userAgent?.startsWith("kubectl"));
    expect(new Set(requests.map(({ verb }) => verb))).toEqual(new Set(["get", "list"]));
  });
});

describe("a cluster that cannot be read", () => {
  const reasonsIn = ({ status, blindSpots }: Report) => [status, ...blindSpots.map(({ reason }) => reason)].join("\n");

  it("gives the RBAC rules that are missing, and reads what is allowed", async () => {
    expect(reasonsIn(await diagnose(["--context", "guest"]))).toMatch(
      /^inconclusive[\s\S]*Give "guest" a Role in the namespace shop with: .*resources: \[deployments/,
    );
    const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop";
    const metadata = { name: "pods" };
    await cluster.api("POST", `${rbac}/roles`, {
      metadata,
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get", "list"] }],
    });
    await cluster.api("POST", `${rbac}/rolebindings`, {
      metadata,
      roleRef: { kind: "Role", name: "pods" },
      subjects: [{ kind: "User", name: "guest" }],
    });
    const report = await diagnose(["--context", "guest"]);
    expect(report.suspects[0]?.name).toBe("checkout");
    expect(reasonsIn(report)).toContain("resources: [pods/log]");
  });

  it("says what is wrong with the kubeconfig, or that kubectl is missing", async () => {
    expect(reasonsIn(await diagnose(["--context", "prod"]))).toContain('no context "prod"');
    expect(reasonsIn(await diagnose(["--kubeconfig", "absent"]))).toContain("There is no kubeconfig at");
    expect(reasonsIn(await diagnose(["-n", "shop"], {}, { PATH: scratchFolder() }))).toContain("not on the PATH");
  });

  it("is a blind spot when it is down", async () => {
    const server = `https://${LOOPBACK}:${await freePort()}`;
    const moved = readFileSync(cluster.kubeconfig, "utf8").replace(/https:[^"]+/, server);
    const report = await diagnose(["--kubeconfig", join(scratchFolder({ moved }), "moved")]);
    expect(reasonsIn(report)).toMatch(/^inconclusive[\s\S]*refused/);
  });
});

it("oncall doctor says of each namespace whether it can be read", async () => {
  const { stdout } = await oncall(["doctor"], { "oncall.yaml": { kubernetes: { namespaces: ["shop", "clam"] } } });
  expect(stdout).toMatch(/ok .*the namespace shop can be read/);
  expect(stdout).toMatch(/warn .*the namespace clam has no pods/);
});
