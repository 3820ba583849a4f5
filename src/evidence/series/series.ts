export interface Point {
  /** Epoch milliseconds. */
  time: number;
  value: number;
  /** The 1-based line of a CSV row. */
  line?: number;
}

export interface Series {
  /** A column's heading, or `metric{label="value"}`. */
  name: string;
  labels: Record<string, string>;
  /**
   * In order of time. A missing or non-finite value has no point. Those of a CSV are made at each reading, since all
   * of a file's at once would take a hundred times its size.
   */
  readonly points: Point[];
  /** The 1-based line that names it, in a CSV. */
  line?: number;
}
