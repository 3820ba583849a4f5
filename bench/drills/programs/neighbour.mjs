// Has nothing to do with the shop, and complains all the time, more than anything that is really broken.
import { createServer } from "node:http";
import { openLog } from "./log.mjs";

const { port, logFile, logFormat } = JSON.parse(process.argv[2]);
const log = openLog(logFile, logFormat);
const LINES = [
  ["error", "feed ID was not fetched: connect ECONNREFUSED 192.0.2.7:443"],
  ["info", "feed ID is unchanged"],
  ["error", "thumbnail ID failed: unsupported image format"],
  ["warn", "feed ID timed out after 5000ms"],
  ["info", "feed ID has 3 new items"],
  ["error", "cannot write the preview of ID: permission denied"],
];
let count = 0;

setInterval(() => {
  const [level, message] = LINES[count++ % LINES.length];
  log(level, message.replace("ID", count));
}, 40);
createServer((_, response) => response.end(`feed_errors_total ${count}\n`)).listen(port, "127.0.0.1");
