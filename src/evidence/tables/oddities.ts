import { groupBy } from "../../util/collections.js";
import { median } from "../numbers.js";
import { troubleIn } from "../severity.js";
import type { Row, Table } from "./parse.js";

const QUANTITY = /^(\d+(?:\.\d+)?(?:[eE][+-]?\d+)?) ?([A-Za-z%]{0,3})$/;
const LEAST_ROWS = 10;
/** How many times the median a number must be to stand out. */
const FAR_ABOVE = 10;

/** What sets a row apart in column `at`, whatever its heading: a rare value where most rows agree, or a huge number. */
export function findOddities({ rows }: Table, at: number): Map<Row, string> {
  if (rows.length < LEAST_ROWS) return new Map();
  const values = [...groupBy(rows, ({ cells }) => cells[at] ?? "")];
  const rare = values.filter(([, own]) => own.length <= Math.max(1, rows.length / 100));
  const hasAgreement = rare.flatMap(([, own]) => own).length <= rows.length / 10;
  const troubled = values.filter(([cell]) => cell.includes(" ") && troubleIn(cell) > 1);
  const odd = [...(hasAgreement ? rare : []), ...troubled];
  const oddities = new Map(odd.flatMap(([cell, own]) => own.map((row) => [row, cell.replace(/\d+/g, "n")] as const)));

  const measured = rows.flatMap((row) => {
    const [, digits, unit] = QUANTITY.exec(row.cells[at]?.replace(/[,\s](?=\d{3})/g, "") ?? "") ?? [];
    return digits ? { row, unit, amount: Number(digits) } : [];
  });
  for (const own of groupBy(measured, ({ unit }) => unit).values()) {
    const usual = median(own.map(({ amount }) => amount));
    for (const { row, amount } of own) {
      if (usual > 0 && amount > FAR_ABOVE * usual) oddities.set(row, `1e${Math.floor(Math.log10(amount))}`);
    }
  }
  return oddities;
}
