// A shop that prices 20 carts a second with the rate table in its deploy repository, and logs and counts each.
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";

const [port, ratesFile, logFile] = process.argv.slice(2);
const CURRENCIES = ["EUR", "USD", "CHF"];
const counts = { 200: 0, 500: 0 };
const log = (line) => appendFileSync(logFile, `${new Date().toISOString()} ${line}\n`);

setInterval(() => {
  const currency = CURRENCIES[(counts[200] + counts[500]) % CURRENCIES.length];
  try {
    const rate = JSON.parse(readFileSync(ratesFile, "utf8"))[currency];
    log(`INFO priced a cart at ${rate.toFixed(2)}`);
    counts[200]++;
  } catch (error) {
    log(`ERROR cannot price a cart in ${currency}: ${error}`);
    counts[500]++;
  }
}, 50);

createServer((_request, response) => {
  const lines = Object.entries(counts).map(([status, count]) => `http_requests_total{status="${status}"} ${count}\n`);
  response.writeHead(200, { "content-type": "text/plain; version=0.0.4" });
  response.end(`# TYPE http_requests_total counter\n${lines.join("")}`);
}).listen(Number(port), "127.0.0.1");
