import { fits, followsItsName, type Secrecy, secrecyOf } from "../credentials.js";
import { scanJson } from "../json/tokens.js";
import { nextHint } from "./hint.js";
import type { Report } from "./span.js";

interface Scalar {
  token: string;
  at: number;
}

/** An open list or object. */
interface Level {
  isList: boolean;
  /** The secrecy of the name that a list is stored under, or that an object's `name` gives to its `value`. */
  secrecy: Secrecy | undefined;
  /** An object's `value`, while its `name` may still follow. */
  unnamed?: Scalar;
}

const NAME_KEY = /^"(?:parameter_?|option_?|header_?)?(?:name|key)"$/i;
const VALUE_KEY = /^"(?:parameter_?|string_?|header_?)?values?"$/i;

/** Goes token by token, so that no mask can eat a quote. `findInText` gets each string as the text it stands for. */
export function findInJson(json: string, report: Report, findInText: (text: string, report: Report) => void): void {
  const levels: Level[] = [];
  let level: Level = { isList: true, secrecy: undefined };
  let key = "";
  let keySecrecy: Secrecy | undefined;
  let previous = "";
  let hint = nextHint(json, 0);

  function hide({ token, at }: Scalar): void {
    if (token.startsWith('"')) report({ from: at + 1, to: at + token.length - 1 });
    else report({ from: at, to: at + token.length, quote: '"' });
  }

  scanJson(json, (token, at, isKey) => {
    const inherited = level.secrecy && (level.isList || VALUE_KEY.test(key)) ? level.secrecy : undefined;
    const secrecy = keySecrecy ?? inherited;
    const neighbour = previous;
    keySecrecy = undefined;
    previous = "";
    if (token === "[" || token === "{") {
      levels.push(level);
      level = { isList: token === "[", secrecy };
      return;
    }
    if (token === "]" || token === "}") {
      level = levels.pop() ?? level;
      return;
    }

    if (hint >= 0 && hint < at) hint = nextHint(json, at);
    const text = hint >= 0 && hint < at + token.length ? decode(token) : "";
    if (text) findInText(text, inToken({ token, at }, report));
    if (isKey) {
      key = token;
      keySecrecy = text ? secrecyOf(text) : undefined;
    } else if ((secrecy && fits(secrecy, decode(token))) || (neighbour && followsItsName(neighbour, decode(token)))) {
      hide({ token, at });
    } else if (level.isList) previous = text;
    else if (VALUE_KEY.test(key)) level.unnamed = { token, at };
    else if (text && NAME_KEY.test(key)) {
      level.secrecy ??= secrecyOf(text);
      if (level.secrecy && level.unnamed && fits(level.secrecy, decode(level.unnamed.token))) hide(level.unnamed);
    }
  });
}

const decode = (token: string): string =>
  !token.startsWith('"') ? token : token.includes("\\") ? JSON.parse(token) : token.slice(1, -1);

/** Reports the spans of a string's text by their place in its token, where an escape is longer than what it stands for. */
function inToken({ token, at }: Scalar, report: Report): Report {
  let places: Uint32Array | undefined;
  function placeOf(index: number): number {
    if (!places) {
      places = new Uint32Array(token.length);
      for (let place = 1, count = 0; place < token.length; count++) {
        places[count] = place;
        place += token[place] !== "\\" ? 1 : token[place + 1] === "u" ? 6 : 2;
      }
    }
    return at + (places[index] ?? 0);
  }
  return ({ from, to, quote }) =>
    report({ from: placeOf(from), to: placeOf(to), quote: quote && JSON.stringify(quote).slice(1, -1) });
}
