/** A browser may deny storage, above all to a file. What would be kept then lasts until a reload. */
export function withStorage<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}
