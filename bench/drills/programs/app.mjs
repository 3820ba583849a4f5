// Takes orders. Each needs the cache, the database and the volume. It logs a failure in its library's own words.
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import pg from "pg";
import { openLog } from "./log.mjs";

const { port, logFile, logFormat, cachePort, database, volume } = JSON.parse(process.argv[2]);
const log = openLog(logFile, logFormat);
const answered = { 200: 0, 500: 0 };
let orders = 0;

async function saveBasket(id) {
  const socket = connect(cachePort, "127.0.0.1").setEncoding("utf8");
  socket.write(`SET basket:${id} paid\r\n`);
  const [reply] = await once(socket, "data").finally(() => socket.destroy());
  if (reply.startsWith("-")) throw new Error(reply.slice(1).trim());
}

async function saveOrder(id) {
  const client = new pg.Client({ ...database, statement_timeout: 2_500 });
  await client.connect();
  await client.query("INSERT INTO orders VALUES ($1)", [id]).finally(() => client.end());
}

async function takeOrder(id) {
  const start = Date.now();
  try {
    await saveBasket(id);
    await saveOrder(id);
    await writeFile(join(volume, `${id}.txt`), `Receipt ${id}\n`);
    log("info", `order ${id} accepted in ${Date.now() - start}ms`);
    return 200;
  } catch (error) {
    log("error", `order ${id} failed: ${error.message}`);
    return 500;
  }
}

createServer(async (request, response) => {
  if (request.url === "/metrics") {
    const lines = Object.entries(answered).map(([code, count]) => `http_requests_total{code="${code}"} ${count}\n`);
    return response.end(lines.join(""));
  }
  const status = await takeOrder(++orders);
  answered[status]++;
  response.writeHead(status).end(status === 200 ? "Thank you.\n" : "Something went wrong.\n");
}).listen(port, "127.0.0.1", () => log("info", "started"));
