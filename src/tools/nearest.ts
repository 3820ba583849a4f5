/** The candidate that `name` is most likely a slip for: letter case, `-` against `_`, or a letter or two. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  const wanted = fold(name);
  let tooFar = wanted.length < 3 ? 1 : wanted.length < 10 ? 2 : 3;
  let best: string | undefined;
  for (const candidate of candidates) {
    if (candidate === name) return candidate;
    const folded = fold(candidate);
    if (Math.abs(folded.length - wanted.length) >= tooFar) continue;
    const distance = editDistance(wanted, folded);
    if (distance < tooFar) [best, tooFar] = [candidate, distance];
  }
  return best;
}

const fold = (name: string) => name.toLowerCase().replace(/[-_. ]/g, "");

/** Swapping two neighbours counts as one edit. */
function editDistance(a: string, b: string): number {
  const at = (row: number[], index: number) => row[index] ?? Number.POSITIVE_INFINITY;
  let older: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replaced = at(last, j) + (a[i] === b[j] ? 0 : 1);
      const swapped = a[i] === b[j - 1] && a[i - 1] === b[j] ? at(older, j - 1) + 1 : replaced;
      row.push(Math.min(replaced, swapped, at(row, j) + 1, at(last, j + 1) + 1));
    }
    [older, last] = [last, row];
  }
  return at(last, b.length);
}
