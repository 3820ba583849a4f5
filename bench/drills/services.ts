import { execFile } from "node:child_process";
import { chownSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import pg from "pg";
import { acceptsConnections, findProgram, LOOPBACK, startProgram } from "../../tests/live/support/programs.js";

export const exec = promisify(execFile);

/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65_534, gid: 65_534 };

/** Where a service keeps its own files, where it logs, and where it listens. */
export interface Place {
  folder: string;
  logs: string;
  name: string;
  port: number;
}

export const databaseAt = (port: number) => ({ host: LOOPBACK, port, user: "shop", database: "postgres" });

export async function connectDatabase(port: number, user = "shop"): Promise<pg.Client> {
  const client = new pg.Client({ ...databaseAt(port), user });
  // The server's end, when a drill is over.
  client.on("error", () => {});
  await client.connect();
  return client;
}

export async function startPostgres({ folder, logs, name, port }: Place) {
  const data = join(folder, "postgres");
  mkdirSync(data);
  chownSync(data, NOBODY.uid, NOBODY.gid);
  const asNobody = { ...NOBODY, cwd: data, env: { LC_ALL: "C", TZ: "UTC" } };
  await exec(findProgram("initdb"), ["-D", data, "-U", "admin", "-A", "trust", "--no-sync"], asNobody);
  const settings = {
    port,
    listen_addresses: LOOPBACK,
    unix_socket_directories: "",
    max_connections: 30,
    fsync: "off",
    logging_collector: "on",
    log_directory: logs,
    log_filename: `${name}.log`,
  };
  const flags = Object.entries(settings).map(([key, value]) => `--${key}=${value}`);
  const createTables = async () => {
    const admin = await connectDatabase(port, "admin");
    const sql = "CREATE ROLE shop LOGIN; CREATE TABLE orders (id int); ALTER TABLE orders OWNER TO shop";
    return admin.query(sql).finally(() => admin.end());
  };
  const server = await startProgram(findProgram("postgres"), ["-D", data, ...flags], {
    ...asNobody,
    ready: createTables,
  });
  // With SIGTERM it would wait for its clients.
  return { ...server, stop: () => server.stop("SIGINT") };
}

export function startRedis({ folder, logs, name, port }: Place) {
  const settings = {
    port,
    bind: LOOPBACK,
    dir: folder,
    save: "",
    logfile: join(logs, `${name}.log`),
    maxmemory: "8mb",
  };
  const flags = Object.entries(settings).flatMap(([key, value]) => [`--${key}`, String(value)]);
  return startProgram(findProgram("redis-server"), flags, { env: { TZ: "UTC" }, ready: acceptsConnections(port) });
}

export function startNginx({ folder, logs, name, port }: Place, upstream: number, tls: { cert: string; key: string }) {
  const errorLog = join(logs, `${name}-error.log`);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${folder}/${kind};`,
  );
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; pid ${folder}/nginx.pid; error_log ${errorLog};
     events {}
     http {
       ${temporary.join(" ")}
       access_log ${join(logs, `${name}-access.log`)};
       server {
         listen ${LOOPBACK}:${port} ssl; ssl_certificate ${tls.cert}; ssl_certificate_key ${tls.key};
         location / { proxy_pass http://${LOOPBACK}:${upstream}; }
       }
     }`,
  );
  const flags = ["-e", errorLog, "-c", join(folder, "nginx.conf")];
  return startProgram(findProgram("nginx"), flags, { env: { TZ: "UTC" }, ready: acceptsConnections(port) });
}

/** One of the scripts in programs/. */
export function startScript(script: string, { logs, name, port }: Place, settings: object) {
  const path = fileURLToPath(new URL(`programs/${script}.mjs`, import.meta.url));
  const argument = JSON.stringify({ port, logFile: join(logs, `${name}.log`), ...settings });
  return startProgram(process.execPath, [path, argument], { ready: acceptsConnections(port) });
}
