/** What narrows the list, and which page of it is shown. Each has this name in the address and in the API. */
const NAMES = ["search", "standing", "service", "source", "since", "until", "cursor"] as const;

export type Filters = Partial<Record<(typeof NAMES)[number], string | undefined>>;

export const queryOf = (filters: Filters = {}): string =>
  String(new URLSearchParams(NAMES.flatMap((name) => (filters[name] ? [[name, filters[name]]] : []))));

/** Undefined when the query has none. */
export function filtersOf(query: string | undefined): Filters | undefined {
  const given = new URLSearchParams(query);
  const pairs = NAMES.flatMap((name) => (given.get(name) ? [[name, given.get(name)]] : []));
  return pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
}

export const isNarrowed = ({ cursor, ...filters }: Filters): boolean => queryOf(filters) !== "";
