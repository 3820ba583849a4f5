// Prints each public name of a built checkout on a line: node tests/release/surface.mjs CHECKOUT
// For a new release, add its lines to released.txt.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { API, SymbolFlags } from "typescript/sync";
import { z } from "zod";

const checkout = resolve(process.argv[2]);
const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const main = join(checkout, manifest.bin.oncall);
const load = (path) => import(pathToFileURL(resolve(checkout, path)).href);
const entryPoints = Object.entries(manifest.exports)
  .map(([path, target]) => [path, target.import ?? target])
  .filter(([, { types }]) => types)
  .map(([path, { default: file }]) => ({ name: join(manifest.name, path), file }));

async function* values() {
  for (const { name, file } of entryPoints) {
    for (const value of Object.keys(await load(file))) yield `value ${name} ${value}`;
  }
}

/** Each export with its public members. It reads the sources, because the tests' build has no declarations. */
function* types() {
  const sourceOf = (file) => join(checkout, file.replace("dist/", "src/").replace(/js$/, "ts"));
  const api = new API({ cwd: checkout });
  const roots = entryPoints.map(({ file }) => sourceOf(file));
  const program = api.createProgram(roots, { strict: true, skipLibCheck: true, types: ["node"] });
  const { checker } = program.getProject();
  for (const { name, file } of entryPoints) {
    for (const alias of checker.getExportsOfModule(checker.getSymbolOfSourceFile(sourceOf(file)))) {
      yield `export ${name} ${alias.name}`;
      const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      if (!(symbol.flags & SymbolFlags.Type)) continue;
      const type = checker.getDeclaredTypeOfSymbol(symbol);
      for (const variant of type.isUnionType() ? type.getTypes() : [type]) {
        const members = variant.isStringLiteralType()
          ? [JSON.stringify(variant.value)]
          : checker.getPropertiesOfType(variant).map((member) => member.name);
        for (const member of members) if (!/^[#_]/.test(member)) yield `member ${name} ${alias.name} ${member}`;
      }
    }
  }
  api.close();
}

/** The command builds its tree and asks commander to parse, which is where the tree is taken. */
async function* commands() {
  const { Command } = createRequire(main)("commander");
  let program;
  Command.prototype.parseAsync = async function () {
    program = this;
  };
  // The bundle has its own copy of commander, so this takes the module that it is made from.
  await (await load("dist/cli/program.js")).run();
  function* walk(command, path) {
    yield `command ${path}`;
    for (const index of command.registeredArguments.keys()) yield `argument ${path} ${index + 1}`;
    for (const { short, long, argChoices = [] } of command.options) {
      for (const flag of [short, long]) if (flag) yield `flag ${path} ${flag}`;
      for (const choice of argChoices) yield `flag ${path} ${long}=${choice}`;
    }
    for (const child of command.commands) {
      for (const name of [child.name(), ...child.aliases()]) yield* walk(child, `${path} ${name}`);
    }
  }
  yield* walk(program, program.name());
}

/** The keys of a JSON schema at every depth, and the values of its enums. */
function* keysOf(schema, path) {
  if (!(schema instanceof Object)) return;
  for (const value of schema.enum ?? []) yield `${path}=${value}`;
  for (const [key, child] of Object.entries(schema.properties ?? {})) {
    yield `${path}.${key}`;
    yield* keysOf(child, `${path}.${key}`);
  }
  for (const child of [schema.additionalProperties, schema.items]) yield* keysOf(child, `${path}.*`);
  for (const child of [schema.anyOf, schema.oneOf, schema.allOf].flat()) yield* keysOf(child, path);
}

async function* configKeys() {
  const { configSchema } = await load("dist/settings/schema.js");
  yield* keysOf(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), "config");
}

const UNDOCUMENTED = ["GET /", "GET /healthz", "GET /readyz", "GET /metrics", "POST /chat/slack", "POST /chat/feishu"];

/** Asks the running service. Both chats are configured, for their routes, and talk to a server that says nothing. */
async function* routes() {
  const silent = createServer();
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${silent.address().port}/`;
  const token = "the-token-that-lists-the-routes";
  const secret = { env: "ONCALL_TOKEN" };
  const chat = {
    slack: { botToken: secret, signingSecret: secret, channel: "C0123", apiUrl: address },
    feishu: { appId: `cli_${"0".repeat(16)}`, appSecret: secret, encryptKey: secret, channel: "oc_0", domain: address },
  };
  const cwd = mkdtempSync(join(tmpdir(), "oncall-surface-"));
  writeFileSync(
    join(cwd, "oncall.yaml"),
    JSON.stringify({ journal: "oncall.db", chat, service: { logLevel: "error" } }),
  );
  const child = fork(main, ["serve", "--port", "0"], {
    cwd,
    env: { ONCALL_TOKEN: token },
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  try {
    const [url] = /http\S+/.exec(await Promise.race([once(child.stdout, "data"), once(child, "exit")]));
    const call = (method, path) => fetch(url + path, { method, headers: { authorization: `Bearer ${token}` } });
    for (const route of UNDOCUMENTED) if ((await call(...route.split(" "))).status !== 404) yield `route ${route}`;

    const { paths, components } = await (await call("GET", "/api/openapi.json")).json();
    yield "route GET /api/openapi.json";
    const inline = (_key, value) => (value?.$ref ? expand(components.schemas[value.$ref.split("/").at(-1)]) : value);
    const expand = (part) => JSON.parse(JSON.stringify(part), inline);
    const bodyOf = (part) => part?.content?.["application/json"]?.schema;
    for (const [path, methods] of Object.entries(expand(paths))) {
      for (const [method, { parameters = [], requestBody, responses }] of Object.entries(methods)) {
        const route = `route ${method.toUpperCase()} ${path}`;
        yield route;
        for (const { in: place, name } of parameters) if (place !== "path") yield `${route} ${place}.${name}`;
        yield* keysOf(bodyOf(requestBody), `${route} body`);
        for (const [status, reply] of Object.entries(responses)) {
          if (status < 300) yield* keysOf(bodyOf(reply), `${route} ${status}`);
        }
      }
    }
  } finally {
    child.kill("SIGKILL");
    silent.close().closeAllConnections();
    rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}

const names = new Set();
await Promise.all(
  [routes, values, types, commands, configKeys].map(async (list) => {
    for await (const name of list()) names.add(name);
  }),
);
console.log([...names].sort().join("\n"));
