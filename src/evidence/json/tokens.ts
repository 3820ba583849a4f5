/** Whether `text` is a JSON object, list or string. A byte-order mark may lead it. */
export function isJson(text: string): boolean {
  const trimmed = text.trim();
  if (!["{}", "[]", '""'].includes(`${trimmed[0]}${trimmed.at(-1)}`)) return false;
  try {
    JSON.parse(trimmed);
    return true;
  } catch {
    return false;
  }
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
