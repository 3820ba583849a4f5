/** The value of a JSON text, or undefined when it is none. The trim also drops a byte order mark. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

/** Whether `value` is of no class. Under Jest, what Node's own functions return has another `Object.prototype` than ours. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
