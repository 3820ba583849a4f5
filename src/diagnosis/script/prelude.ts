/**
 * Runs inside QuickJS, and gives the one function that the worker calls: it takes a message and returns the script's state,
 * both as JSON. No function of the host is put into the script's world, so it has nothing to reach out with.
 */
export const PRELUDE = `(() => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  const printed = [];
  let calls = [];
  let count = 0;
  let end;

  const plain = (_key, value) =>
    value instanceof Map ? Object.fromEntries(value)
    : value instanceof Set ? [...value]
    : value instanceof Promise ? "(a promise that was not awaited)"
    : typeof value === "bigint" ? String(value)
    : value;
  const show = (value) => (typeof value === "string" ? value : stringify(value, plain));
  const print = (...values) => void printed.push(values.map(show).join(" "));
  const call = (name) => (args = {}) =>
    new Promise((resolve) => {
      calls.push({ id: count, name, args: parse(stringify(args)) });
      waiting.set(count++, resolve);
    });
  globalThis.console = { log: print, info: print, warn: print, error: print };
  globalThis.tools = new Proxy({}, { get: (_, name) => (typeof name === "string" && name !== "then" ? call(name) : undefined) });

  const fail = (error) => {
    const line = /<input>:(\\d+)/.exec(error?.stack)?.[1];
    // With no room left for an error, QuickJS throws null.
    end = { error: String(error ?? "out of memory") + (line > 2 ? " (line " + (line - 2) + ")" : "") };
  };
  const AsyncFunction = (async () => {}).constructor;
  const start = async (code) => {
    const value = show(await new AsyncFunction(code)());
    end = { output: [...printed, ...(value === undefined ? [] : [value])].join("\\n") };
  };

  return (json) => {
    if (json === undefined) return stringify({ calls: calls.splice(0), end });
    const { code, id, value } = parse(json);
    if (code !== undefined) return void start(code).catch(fail);
    waiting.get(id)(value);
    waiting.delete(id);
  };
})()`;
