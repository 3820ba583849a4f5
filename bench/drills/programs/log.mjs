import { appendFileSync } from "node:fs";

const FORMATS = {
  plain: (time, level, message) => `${time} ${level.toUpperCase()} ${message}`,
  json: (time, level, message) => JSON.stringify({ time, level, msg: message }),
  logfmt: (time, level, message) => `time=${time} level=${level} msg=${JSON.stringify(message)}`,
};

export const openLog = (file, format) => (level, message) =>
  appendFileSync(file, `${FORMATS[format](new Date().toISOString(), level, message)}\n`);
