/** What the values of a series are in, once they have been brought to one unit. */
export type CellUnit = "%" | "ms" | "B";

/** A cell as it is written: "1,5 GiB" has the digits "1,5" and the suffix "GiB". */
export interface Quantity {
  digits: string;
  suffix: string;
}

const DIGITS = /^[-+]?(?:\d(?:[\d.,]|[\s'’](?=\d{3}))*|[.,]\d+)(?:e[-+]?\d+)?/i;
const SCALE = /^(?:Mil|Bil|Tri|[kKMGT]i?)(?: |$)|^[kmgtKMGT]i?(?=[Bb](?:$|\/|ps|it|yte))/;
const POWERS: Readonly<Record<string, number>> = { k: 1, m: 2, g: 3, t: 4, mil: 2, bil: 3, tri: 4 };
/** As Go prints a duration: 1m35.2s. */
const COMPOUND = /^(?:(\d+)h ?)?(\d+)m ?([\d.]+)s$/;

const MILLIS = new Map(
  Object.entries({
    "ns nsec": 1e-6,
    "us µs μs usec microseconds 微秒": 1e-3,
    "ms msec milliseconds 毫秒": 1,
    "s sec secs second seconds 秒": 1e3,
    "min mins minute minutes 分钟": 6e4,
    "h hr hour hours 小时": 36e5,
    "d day days": 864e5,
  }).flatMap(([names, millis]) => names.split(" ").map((name) => [name, millis] as const)),
);

/** Undefined for a cell that is no number. A unit that is not known must stand apart, so that "5xx" stays a name. */
export function splitQuantity(cell: string): Quantity | undefined {
  const digits = DIGITS.exec(cell)?.[0];
  if (!digits) return undefined;
  if (digits.length === cell.length) return { digits, suffix: "" };
  const [, hours = 0, minutes, seconds] = COMPOUND.exec(cell) ?? [];
  if (seconds) return { digits: String(Number(hours) * 3_600 + Number(minutes) * 60 + Number(seconds)), suffix: "s" };
  const rest = cell.slice(digits.length);
  const suffix = rest.trimStart();
  const { base } = scaleOf(suffix, false);
  const isUnit = ["", "%", "ms", "b"].includes(base) || (/^[\p{L}°/]{1,16}$/u.test(base) && /^\s|[ /°]/.test(rest));
  return isUnit ? { digits, suffix } : undefined;
}

function scaleOf(suffix: string, isTime: boolean): { factor: number; base: string } {
  // Among durations "m" means minutes. Elsewhere it means a thousandth, as in Kubernetes' 250m of CPU.
  if (suffix === "m") return isTime ? { factor: 6e4, base: "ms" } : { factor: 1e-3, base: "" };
  const millis = MILLIS.get(suffix.toLowerCase());
  if (millis) return { factor: millis, base: "ms" };
  const [written = ""] = SCALE.exec(suffix) ?? [];
  const prefix = written.trim().toLowerCase();
  const isBinary = prefix.endsWith("i") && prefix.length === 2;
  const base = suffix.slice(written.length).toLowerCase();
  return {
    factor: (isBinary ? 1_024 : 1_000) ** (POWERS[isBinary ? prefix.charAt(0) : prefix] ?? 0),
    base: base === "bytes" || (isBinary && !base) ? "b" : base === "percent" ? "%" : base,
  };
}

/**
 * A dashboard picks a unit for each cell, so one series may hold "950 ms" and "1.2 s". This gives the factor that brings
 * each suffix to one unit, or undefined if they measure different things.
 */
export function unify(suffixes: readonly string[]): { unit?: CellUnit; factors: Map<string, number> } | undefined {
  const isTime = suffixes.some((suffix) => MILLIS.has(suffix.toLowerCase()));
  const scales = suffixes.map((suffix) => ({ suffix, ...scaleOf(suffix, isTime) }));
  const [base, other] = new Set(scales.flatMap(({ base }) => base || []));
  if (other) return undefined;
  const unit = base === "b" ? "B" : base === "%" || base === "ms" ? base : undefined;
  return { unit, factors: new Map(scales.map(({ suffix, factor }) => [suffix, factor])) };
}

/** What a number shows of its column's decimal mark. 1,234 and 1.234 may each be a fraction or a thousand. */
export type Form = "whole" | "comma" | "dot" | "comma or thousands" | "dot or thousands";

export function formOf(digits: string): Form {
  const [comma, dot] = [digits.lastIndexOf(","), digits.lastIndexOf(".")];
  if (comma === dot) return "whole";
  if (comma > dot) return /^[-+]?[1-9]\d{0,2}(?:,\d{3})+$/.test(digits) ? "comma or thousands" : "comma";
  return /^[-+]?[1-9]\d{0,2}(?:\.\d{3})+$/.test(digits) ? "dot or thousands" : "dot";
}

/** Whether a column whose numbers have these forms has a decimal comma. Beside whole numbers, three digits are thousands. */
export function hasDecimalComma(forms: ReadonlySet<Form>, separator: string): boolean {
  if (forms.has("comma") || forms.has("dot")) return !forms.has("dot");
  if (forms.has("comma or thousands")) return separator !== "," && !forms.has("whole");
  return separator === ";" && forms.has("whole");
}

export function readNumber(digits: string, isDecimalComma: boolean): number {
  const plain = isDecimalComma ? Number.NaN : Number(digits);
  if (!Number.isNaN(plain)) return plain;
  const isComma = isDecimalComma || (digits.includes(",") && formOf(digits) === "comma");
  return Number.parseFloat(isComma ? digits.replace(/[\s'’.]/g, "").replace(",", ".") : digits.replace(/[\s'’,]/g, ""));
}
