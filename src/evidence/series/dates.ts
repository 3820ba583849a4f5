import { parseTime } from "../time.js";

export const YEAR_LAST = /^(\d{1,2})([./-])(\d{1,2})\2(\d{4})\b,?/;
export const TIME_OF_DAY = /^\d\d?:\d\d\S*(?: [AP]M)?$/i;
export const DATE_ADVICE = "Write times as YYYY-MM-DD HH:MM:SS.";

/** The times of one column. Only the whole of it can tell whether 03/04/2026 has the day first, so `see` all cells first. */
export class DateColumn {
  readonly #timeZone: string | undefined;
  #isDayFirst = false;
  #isMonthFirst = false;
  #unclear = "";

  constructor(timeZone?: string) {
    this.#timeZone = timeZone;
  }

  see(cell: string): void {
    const [date, first, mark, second] = YEAR_LAST.exec(cell) ?? [];
    if (!date) return;
    this.#isDayFirst ||= Number(first) > 12 || mark === ".";
    this.#isMonthFirst ||= Number(second) > 12;
    if (Number(first) !== Number(second)) this.#unclear ||= date;
  }

  get problem(): string | undefined {
    if (!this.#unclear || this.#isDayFirst !== this.#isMonthFirst) return undefined;
    return `The date ${this.#unclear} may have the day or the month first. ${DATE_ADVICE}`;
  }

  read(cell: string): number | undefined {
    const toIso = (_: string, first: string, __: string, second: string, year: string) =>
      [year, ...(this.#isDayFirst ? [second, first] : [first, second]).map((part) => part.padStart(2, "0"))].join("-");
    return parseTime(cell.replace(YEAR_LAST, toIso), undefined, this.#timeZone);
  }
}
