import { STANDINGS } from "../../src/journal/standing.js";
import type { FilterChoices } from "../../src/service/api/schemas.js";
import { goToRoute, replaceRoute } from "../client/address.js";
import type { Api } from "../client/api.js";
import { type Filters, isNarrowed } from "../state/filters.js";
import { capitalize } from "../state/format.js";
import { routeOf } from "../state/route.js";
import { useLoaded } from "./hooks.js";
import { isTime, Moment, toMinute } from "./moment.js";

type Options = [value: string, label: string][];

const STANDING_OPTIONS: Options = Object.entries(STANDINGS).map(([name, { label }]) => [name, label]);
const AGES: Options = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];
const BETWEEN = "between";
const DAY_MS = 86_400_000;

const nameSource = (source: string) => (/^(api|cli|mcp)$/.test(source) ? source.toUpperCase() : capitalize(source));

/** Not those of the last render, which a quick typist is ahead of. */
const current = () => routeOf(location.hash).filters;
const narrow = (change: Filters, go = goToRoute) => go({ filters: { ...current(), cursor: undefined, ...change } });

/** The address holds the filters, and nothing else does. The choices are loaded again when `newest` changes. */
export function FilterBar({ api, filters, newest }: { api: Api; filters: Filters; newest: string | undefined }) {
  const { value: choices } = useLoaded((signal) => api.get<FilterChoices>("filters", signal), [newest]);
  const { search = "", since, until } = filters;
  const select = (name: "standing" | "service" | "source", label: string, options: Options) => (
    <Select label={label} value={filters[name]} options={options} onChange={(value) => narrow({ [name]: value })} />
  );
  const isBetween = until !== undefined || isTime(since);
  const chooseTime = (value: string) =>
    narrow({ since: value === BETWEEN ? toMinute(Date.now() - DAY_MS) : value, until: undefined });

  return (
    <search class="filters">
      <input
        type="search"
        aria-label="Search threads"
        placeholder="Search alerts, questions and reports"
        maxLength={200}
        value={search}
        // Back leads to the list before the search, and not through each letter of it.
        onInput={({ currentTarget }) =>
          narrow({ search: currentTarget.value }, current()?.search ? replaceRoute : goToRoute)
        }
      />
      {select("standing", "State", STANDING_OPTIONS)}
      {select("service", "Service", choices?.services.map((name) => [name, name]) ?? [])}
      {select("source", "Source", choices?.sources.map((name) => [name, nameSource(name)]) ?? [])}
      <Select
        label="Time"
        value={isBetween ? BETWEEN : since}
        options={[...AGES, [BETWEEN, "Between…"]]}
        onChange={chooseTime}
      />
      {isBetween && (
        <div class="fields">
          <Moment label="From" value={since} onChange={(since) => narrow({ since }, replaceRoute)} />
          <Moment label="To" value={until} onChange={(until) => narrow({ until }, replaceRoute)} />
        </div>
      )}
      {isNarrowed(filters) && <a href="#/">Clear filters</a>}
    </search>
  );
}

interface SelectProps {
  options: Options;
  label: string;
  value: string | undefined;
  onChange(value: string): void;
}

/** A value from the address that is not on offer is shown too. */
function Select({ label, value = "", options, onChange }: SelectProps) {
  const all: Options = [["", `Any ${label.toLowerCase()}`], ...options];
  if (!all.some(([known]) => known === value)) all.push([value, value]);
  return (
    <select
      aria-label={label}
      class={value ? "chosen" : ""}
      value={value}
      onChange={({ currentTarget }) => onChange(currentTarget.value)}
    >
      {all.map(([name, text]) => (
        <option key={name} value={name}>
          {text}
        </option>
      ))}
    </select>
  );
}
