import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { answersHttp, findProgram, freePort, LOOPBACK, startProgram } from "./programs.js";

/** A real API server and its etcd on loopback. With no node and no controller, objects stay as they are written. */
export async function startKubernetes() {
  const folder = mkdtempSync(join(tmpdir(), "kubernetes-"));
  const at = (name: string) => join(folder, name);
  const [store, peer] = [`http://${LOOPBACK}:${await freePort()}`, `http://${LOOPBACK}:${await freePort()}`];
  const port = await freePort();
  const server = `https://${LOOPBACK}:${port}`;
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  writeFileSync(at("signing.key"), privateKey.export({ type: "pkcs1", format: "pem" }));
  writeFileSync(at("tokens.csv"), `${token},admin,1,system:masters\n`);

  async function api(method: string, path: string, body?: object) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { authorization: `Bearer ${token}`, "content-type": type };
    const sent = request(server + path, { method, headers, ca: readFileSync(at("apiserver.crt")) });
    const [response] = await once(sent.end(body && JSON.stringify(body)), "response");
    const reply = await text(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: HTTP ${response.statusCode} ${reply}`);
    return reply;
  }

  const flags = (values: object) => Object.entries(values).map(([name, value]) => `--${name}=${value}`);
  const etcd = await startProgram(
    findProgram("etcd"),
    flags({
      "data-dir": at("etcd"),
      "listen-client-urls": store,
      "advertise-client-urls": store,
      "listen-peer-urls": peer,
      "initial-advertise-peer-urls": peer,
      "initial-cluster": `default=${peer}`,
    }),
    { ready: answersHttp(`${store}/health`) },
  );
  const apiServer = await startProgram(
    findProgram("kube-apiserver"),
    flags({
      "etcd-servers": store,
      "bind-address": LOOPBACK,
      "advertise-address": LOOPBACK,
      "endpoint-reconciler-type": "none",
      "secure-port": port,
      "cert-dir": folder,
      "token-auth-file": at("tokens.csv"),
      "service-cluster-ip-range": "10.96.0.0/24",
      "service-account-issuer": server,
      "service-account-key-file": at("signing.key"),
      "service-account-signing-key-file": at("signing.key"),
      "disable-admission-plugins": "ServiceAccount",
    }),
    { ready: () => api("GET", "/readyz"), timeoutMs: 100_000 },
  ).catch(async (error) => {
    await etcd.stop();
    throw error;
  });

  const kubeconfig = {
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "admin" } }],
    clusters: [{ name: "test", cluster: { server, "certificate-authority": at("apiserver.crt") } }],
    users: [{ name: "admin", user: { token } }],
  };
  writeFileSync(at("kubeconfig"), JSON.stringify({ apiVersion: "v1", kind: "Config", ...kubeconfig }));
  return {
    /** Its user may do anything. */
    kubeconfig: at("kubeconfig"),
    api,
    async stop() {
      await apiServer.stop("SIGKILL");
      await etcd.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
