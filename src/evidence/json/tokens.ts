/** `JSON.parse` is faster, but may take fifty times the size of a text in memory. */
const MAX_PARSED_CHARS = 500_000;

/** Whether `text` is a JSON object, list or string. A byte-order mark may lead it. */
export function isJson(text: string): boolean {
  const trimmed = text.trim();
  if (!["{}", "[]", '""'].includes(`${trimmed[0]}${trimmed.at(-1)}`)) return false;
  try {
    if (trimmed.length > MAX_PARSED_CHARS) return followsGrammar(trimmed);
    JSON.parse(trimmed);
    return true;
  } catch {
    return false;
  }
}

const TOKEN = /[ \t\r\n]*(?:["{}[\],:]|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)/y;

/** Checks JSON and builds nothing. Throws at a string that is not valid. */
function followsGrammar(json: string): boolean {
  const closers: string[] = [];
  let expected: "value" | "key" | ":" | "," = "value";
  let mayClose = false;
  for (let at = 0; at < json.length; ) {
    TOKEN.lastIndex = at;
    if (!TOKEN.test(json)) return false;
    const start = TOKEN.lastIndex - 1;
    const mark = json.charAt(start);
    at = (mark === '"' ? closingQuote(json, start) : start) + 1;
    if (mark === '"') JSON.parse(json.slice(start, at));

    const opens = mark === "{" || mark === "[";
    if (mark === "}" || mark === "]") {
      if (!mayClose || closers.pop() !== mark) return false;
      expected = ",";
    } else if (mark === "," || mark === ":") {
      if (mark !== expected || closers.length === 0) return false;
      expected = mark === "," && closers.at(-1) === "}" ? "key" : "value";
    } else if (expected === "key" && mark === '"') expected = ":";
    else if (expected !== "value") return false;
    else if (opens) {
      closers.push(mark === "{" ? "}" : "]");
      expected = mark === "{" ? "key" : "value";
    } else expected = ",";
    mayClose = opens || expected === ",";
  }
  return closers.length === 0;
}

/**
 * Visits each bracket, string and other scalar of valid JSON as it is spelled. Unlike `JSON.parse`,
 * this keeps 64-bit ids whole and tells where each token is.
 */
export function scanJson(json: string, visit: (token: string, at: number, isKey: boolean) => void): void {
  const next = /["{}[\]]|[-+.\w]+/g;
  const colon = /\s*:/y;
  for (let match = next.exec(json); match; match = next.exec(json)) {
    if (match[0] !== '"') {
      visit(match[0], match.index, false);
      continue;
    }
    next.lastIndex = colon.lastIndex = closingQuote(json, match.index) + 1;
    visit(json.slice(match.index, next.lastIndex), match.index, colon.test(json));
  }
}

function closingQuote(json: string, opening: number): number {
  let at = opening + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at;
}
